"""Whether the model knows when it doesn't know: reliability, and what is gained by rejecting the doubtful turns."""

import numpy as np

from erc_jax.metrics import reliability
from erc_jax.metrics.votes import negative_log_likelihoods
from erc_jax.reporting.charts import Point, Series, chart, ticks
from erc_jax.reporting.formats import finite
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.run import Prediction, Run

_SHARES_KEPT = np.linspace(0.1, 1, 19)


def reliability_diagram(run: Run) -> Panel | None:
    if not (turns := [turn for turn in run.labelled if finite(turn["confidence"])]):
        return None
    sizes, stated, right = reliability(np.array([turn["confidence"] for turn in turns]), _right(turns))
    series = [Series([(0, 0), (1, 1)], "guide"), Series(list(zip(stated.tolist(), right.tolist(), strict=True)))]
    figure = chart("Accuracy", series, "confidence", x_ticks=ticks([0, 1]), y_ticks=ticks([0, 1]), height=300)
    rows = list(zip(stated.tolist(), right.tolist(), sizes.tolist(), strict=True))
    return Panel("reliability", "Reliability", fill("reliability.html", figure=figure, rows=rows), half=True)


def reject_curves(run: Run) -> Panel | None:
    if not run.labelled or "ambiguity" not in run.labelled[0]:
        return None
    curves = {"Accuracy (%)": [Series(_kept(run.labelled, 100 * _right(run.labelled)))]}
    for name, style, tied in (("one winner", "solid", False), ("tied", "dashed", True)):
        if turns := [turn for turn in run.voted if (turn["label"] is None) == tied]:
            votes, shares = (
                [[x[key].get(y, 0) for y in run.labels] for x in turns] for key in ("votes", "probabilities")
            )
            points = _kept(turns, negative_log_likelihoods(np.array(votes), np.array(shares)))
            curves.setdefault("NLL of the votes", []).append(Series(points, style, name))  # type: ignore[arg-type]
    figures = [chart(title, series, "share of turns kept", x_ticks=ticks([0, 1])) for title, series in curves.items()]
    return Panel("reject", "Reject curves", fill("reject.html", figures=figures), half=True)


def _right(turns: list[Prediction]) -> np.ndarray:
    return np.array([turn["label"] == turn["emotion"] for turn in turns])


def _kept(turns: list[Prediction], values: np.ndarray) -> list[Point]:
    """The mean value among each share of the turns, taking the least ambiguous first."""
    values = values[np.argsort([turn["ambiguity"] for turn in turns], kind="stable")]
    counts = np.unique(np.ceil(_SHARES_KEPT * len(turns) - 1e-9).astype(int)).tolist()
    return [(count / len(turns), float(values[:count].mean())) for count in counts]
