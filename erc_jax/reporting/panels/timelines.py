"""Conversations turn by turn: the truth beside the prediction, and where the model attended."""

import dataclasses
from typing import Any

from markupsafe import Markup

from erc_jax.data.conversation import AXES
from erc_jax.reporting.charts import Series, chart, ticks
from erc_jax.reporting.formats import clip, finite
from erc_jax.reporting.page import Panel, fill
from erc_jax.reporting.palette import swatches
from erc_jax.reporting.run import Prediction, Run, target
from erc_jax.reporting.selection import evenly_spaced

MAX_CONVERSATIONS = 12
MAX_TURNS = 40
_LEAD_IN_TURNS = 3


@dataclasses.dataclass(frozen=True)
class Attention:
    """One turn's weights.

    Attributes:
      heights: For each turn on show, its weight in percent of the largest.
      strongest: The turn with the largest weight, which may not be on show.
      weight: That weight.
    """

    heights: list[int]
    strongest: int
    weight: float


def timelines(run: Run) -> Panel | None:
    candidates = [turns for turns in run.conversations if len(turns) > 1]
    if not candidates:
        return None
    cards = [_card(run, turns) for turns in evenly_spaced(candidates, MAX_CONVERSATIONS)]
    seen = {turn.get(key) for card in cards for turn in card["turns"] for key in ("label", "emotion")}
    body = fill(
        "timelines.html",
        run=run,
        cards=cards,
        total=len(candidates),
        attends=any(any(card["attention"]) for card in cards),
        legend=[label for label in run.classes if label in seen],
        swatches=swatches(run.classes),
    )
    return Panel("timelines", "Conversations", body)


def _card(run: Run, turns: list[Prediction]) -> dict[str, Any]:
    window = _window(turns)
    shown = turns[window]
    labelled = [turn for turn in turns if turn.get("label") is not None]
    return {
        "turns": shown,
        "length": len(turns),
        "labelled": len(labelled),
        "correct": sum(turn["label"] == turn["emotion"] for turn in labelled),
        "attention": [_attention(turn, window) for turn in shown],
        "charts": [_score_chart(shown, score) for score in run.scores]
        + [_paths(shown, axis) for axis in AXES if run.anchors and run.labels],
    }


def _window(turns: list[Prediction]) -> slice:
    """The turns on show: the opening, unless it is all context, and then the first that have a truth."""
    first = next((index for index, turn in enumerate(turns) if turn.get("label") is not None or turn.get("targets")), 0)
    start = 0 if first < MAX_TURNS else min(first - _LEAD_IN_TURNS, len(turns) - MAX_TURNS)
    return slice(start, start + MAX_TURNS)


def _attention(turn: Prediction, window: slice) -> Attention | None:
    weights = [weight if finite(weight) else 0.0 for weight in turn.get("attention") or ()]
    largest = max(weights, default=0.0)
    if largest <= 0:
        return None
    return Attention([round(100 * weight / largest) for weight in weights[window]], weights.index(largest), largest)


def _paths(turns: list[Prediction], axis: str) -> Markup:
    """Each speaker's way along one axis."""
    colours = swatches(list(dict.fromkeys(turn["speaker"] for turn in turns)))
    series = [
        Series(
            [(turn["turn"], turn[axis]) for turn in turns if turn["speaker"] == name],
            name=clip(name, 14),
            colour=own.colour,
        )
        for name, own in colours.items()
    ]
    across, up = ticks((turn["turn"] for turn in turns), min_step=1), ticks([0, 1, *(turn[axis] for turn in turns)])
    return chart(axis, series, "turn", x_ticks=across, y_ticks=up, height=160)


def _score_chart(turns: list[Prediction], score: str) -> Markup:
    series = [
        Series([(turn["turn"], target(turn, score)) for turn in turns], "solid", "true"),
        Series([(turn["turn"], turn[score]) for turn in turns], "dashed", "predicted"),
    ]
    return chart(clip(score), series, "turn", x_ticks=ticks((turn["turn"] for turn in turns), min_step=1), height=160)
