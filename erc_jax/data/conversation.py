"""The types that every reader produces and every view consumes."""

import dataclasses
from collections.abc import Mapping

import numpy as np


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
    """

    speaker: str
    text: str = ""
    label: str | None = None
    scores: Mapping[str, float] | None = None
    features: Mapping[str, np.ndarray] | None = None
    line: int = 0


@dataclasses.dataclass(frozen=True, slots=True)
class Conversation:
    """Turns in the order they were said. A lone sentence is a conversation of one turn.

    The id is only a name to show: it may be empty, and two conversations may share one.
    """

    id: str
    turns: tuple[Turn, ...]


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
