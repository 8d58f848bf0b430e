"""What the report knows about a run."""

import dataclasses
import functools
from typing import Any

Prediction = dict[str, Any]


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run and its predictions for one split.

    Attributes:
      name: The page's title.
      settings: The config, as nested JSON.
      labels: The emotions. Empty for regression.
      scores: The names of the real-valued targets. Empty for classification.
      select: The dev metric that chose the checkpoint.
      reads_later_turns: Whether a prediction may depend on what was said after the turn.
      metrics: Values by split (`dev`, and `test` if it was scored), then by metric.
      history: By stage, in order, one `{"step", "epoch", "loss", "dev": {metric: value}}` for each dev evaluation.
      split: The split that `conversations` holds, `test` or `dev`.
      conversations: One prediction a turn, with `conversation`, `turn`, `speaker`, `text` and optionally
        `attention`, a weight for each turn of the conversation. Classification adds `emotion`, `probabilities`,
        `confidence` and the true `label`. Regression adds a key for each score and the true `targets` by name.
        The truth is None for a turn that is context only. A `vector` is what the prediction was made from.
        A turn may also have the raters' `votes`, its `clip`, and several true `labels` and predicted `emotions`.
      neutral: The neutral class, if there is one.
      transitions: For CLED, how often each of `labels` (column) follows each (row) in the training split.
      anchors: For a model that gives the three axes, its labels' coordinates.
      zero_shot: Its predictions for another corpus, which has rated `targets`.
    """

    name: str
    settings: dict[str, Any]
    labels: tuple[str, ...]
    scores: tuple[str, ...]
    select: str
    reads_later_turns: bool
    metrics: dict[str, dict[str, float]]
    history: dict[str, list[dict[str, Any]]]
    split: str
    conversations: list[list[Prediction]]
    neutral: str | None = None
    transitions: list[list[float]] | None = None
    anchors: dict[str, tuple[float, float, float]] = dataclasses.field(default_factory=dict)
    zero_shot: list[list[Prediction]] = dataclasses.field(default_factory=list)

    @functools.cached_property
    def labelled(self) -> list[Prediction]:
        """The turns that have a true label, but for silent ones, which have no predicted one."""
        return [
            turn
            for turns in self.conversations
            for turn in turns
            if turn.get("label") is not None and turn["emotion"] is not None
        ]

    @functools.cached_property
    def voted(self) -> list[Prediction]:
        return [turn for turns in self.conversations for turn in turns if turn.get("votes")]

    @functools.cached_property
    def classes(self) -> tuple[str, ...]:
        """The model's labels, then any that only the split has."""
        return self.labels + tuple(sorted({turn["label"] for turn in self.labelled} - set(self.labels)))


def true_labels(turn: Prediction) -> tuple[str, ...]:
    return (turn["label"],) if turn.get("label") is not None else turn.get("labels") or ()


def target(turn: Prediction, score: str) -> float | None:
    """The true value of a score, if the turn has one."""
    return (turn.get("targets") or {}).get(score)
