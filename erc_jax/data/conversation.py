"""The types that every reader produces and every view consumes."""

import dataclasses
from collections.abc import Mapping

import numpy as np

AXES = ("valence", "arousal", "dominance")


@dataclasses.dataclass(frozen=True, slots=True)
class Clip:
    """An audio file, or its stretch from `start` to `end` in seconds. `name` is the path as the user wrote it."""

    path: str
    start: float = 0.0
    end: float | None = None
    name: str = ""


@dataclasses.dataclass(frozen=True, slots=True)
class Turn:
    """What one speaker said. With no target it is context only.

    Attributes:
      speaker: Compared with the other speakers of the conversation, and otherwise unused.
      text: The words, possibly none.
      label: The emotion.
      scores: Real-valued targets by name, such as `valence`.
      features: Ready-made vectors by modality, such as `audio`.
      line: Where the turn stands in the user's file, counted from 1, or 0 if it came from no such file.
      audio: The sound of it.
      votes: How many raters chose each emotion. The readers make a sole winner the label, so a tie has none.
      labels: In place of `label`, in data where a turn may have several emotions or none.
    """

    speaker: str
    text: str = ""
    label: str | None = None
    scores: Mapping[str, float] | None = None
    features: Mapping[str, np.ndarray] | None = None
    line: int = 0
    audio: Clip | None = None
    votes: Mapping[str, int] | None = None
    labels: tuple[str, ...] | None = None

    @property
    def emotions(self) -> tuple[str, ...]:
        """All that it is labelled with or has votes for."""
        return (*([self.label] if self.label is not None else ()), *(self.labels or ()), *(self.votes or ()))

    @property
    def tied(self) -> bool:
        return bool(self.votes) and self.label is None


@dataclasses.dataclass(frozen=True, slots=True)
class Conversation:
    """Turns in the order they were said. A lone sentence is a conversation of one turn.

    The id is only a name to show: it may be empty, and two conversations may share one.
    """

    id: str
    turns: tuple[Turn, ...]


def winner(votes: Mapping[str, int]) -> str | None:
    """The emotion with strictly the most votes, if there is one."""
    leaders = [label for label, count in votes.items() if count == max(votes.values())]
    return leaders[0] if len(leaders) == 1 else None


@dataclasses.dataclass(frozen=True)
class Corpus:
    """Conversations to train and score on.

    Attributes:
      splits: `train`, `dev` and, if there is one, `test`.
      labels: The emotions, sorted. Empty if the targets are scores.
      select: The metric that chooses a checkpoint on dev.
      checksums: SHA-256 of the data, under names that do not change when the files move.
      scores: The names of the real-valued targets.
      unscored_label: A label that micro F1 leaves out, as DailyDialog's benchmark does with `neutral`.
    """

    splits: Mapping[str, list[Conversation]]
    labels: tuple[str, ...]
    select: str
    checksums: Mapping[str, str]
    scores: tuple[str, ...] = ()
    unscored_label: str | None = None
