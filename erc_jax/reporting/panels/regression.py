"""Predicted against true values of each real-valued target."""

from typing import Any

import numpy as np
from sklearn import metrics

from erc_jax.data.conversation import AXES
from erc_jax.reporting.charts import Series, chart, ticks
from erc_jax.reporting.formats import clip, finite
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.run import Run, target
from erc_jax.reporting.selection import evenly_spaced

MAX_POINTS = 1000


def predicted_against_true(run: Run) -> Panel | None:
    plots = [_plot(score, pairs) for score in (AXES if run.zero_shot else run.scores) if (pairs := _pairs(run, score))]
    if not plots:
        return None
    body = fill("regression.html", plots=plots, limit=MAX_POINTS)
    return Panel(
        "regression",
        "Predicted against rated, zero-shot" if run.zero_shot else "Predicted against true",
        body,
        half=len(plots) <= 2,
    )


def _pairs(run: Run, score: str) -> list[tuple[float, float]]:
    pairs = ((target(turn, score), turn[score]) for turns in run.zero_shot or run.conversations for turn in turns)
    return [(true, predicted) for true, predicted in pairs if finite(true) and finite(predicted)]


def _plot(score: str, pairs: list[tuple[float, float]]) -> dict[str, Any]:
    true, predicted = np.array(pairs, dtype=float).T
    shown = evenly_spaced(pairs, MAX_POINTS)
    scale = ticks(value for pair in shown for value in pair)
    series = [Series([(end, end) for end in (scale[0], scale[-1])], "guide"), Series(shown, "cloud")]
    return {
        "score": score,
        "chart": chart(f"Predicted {clip(score)}", series, "true", x_ticks=scale, y_ticks=scale, height=320),
        "turns": len(pairs),
        "mae": float(metrics.mean_absolute_error(true, predicted)),
        "pearson_r": float(np.corrcoef(true, predicted)[0, 1]) if np.ptp(true) and np.ptp(predicted) else None,
    }
