"""The table of turns: who spoke, in which conversation, and the targets."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Bool, Float, Int

from erc_jax.data.conversation import Conversation
from erc_jax.errors import UserError
from erc_jax.views.packing import pack, power_of_two

# Context models attend over a whole conversation, at a cost that is the square of its length.
MOST_TURNS = 2048


@dataclasses.dataclass(frozen=True)
class Task:
    """What is predicted: one of `labels`, which have `label_counts` training turns, or the real numbers `scores`."""

    labels: tuple[str, ...] = ()
    label_counts: tuple[int, ...] = ()
    scores: tuple[str, ...] = ()


class Turns(NamedTuple):
    """A batch's turns. A conversation lies whole and in order within one lane, beside others or padding."""

    conversation: Int[Array, "lanes steps"]  # -1 is padding.
    speaker: Int[Array, "lanes steps"]  # Numbered by first appearance in the conversation.
    label: Int[Array, "lanes steps"]
    scores: Float[Array, "lanes steps scores"]
    scored: Bool[Array, "lanes steps"]
    party: Bool[Array, "lanes steps parties"]  # The speaker, one-hot, for context models that count parties.


class TurnTable:
    """The turns of some conversations, numbered end to end. Views and batches refer to turns by these numbers."""

    def __init__(self, conversations: Sequence[Conversation], task: Task) -> None:
        self.turns = [turn for conversation in conversations for turn in conversation.turns]
        lengths = np.array([len(conversation.turns) for conversation in conversations], np.int64)
        self.bounds = np.concatenate([[0], np.cumsum(lengths)])
        self.conversation = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
        speakers: list[int] = []
        for conversation in conversations:
            numbers: dict[str, int] = {}
            speakers += [numbers.setdefault(turn.speaker, len(numbers)) for turn in conversation.turns]
        self.speaker = np.array(speakers, np.int32)
        self._usual_parties = min(max(speakers, default=0) + 1, 8)
        classes = {label: i for i, label in enumerate(task.labels)}
        self.label = np.array([classes.get(turn.label or "", -1) for turn in self.turns], np.int32)
        scores = [[(turn.scores or {}).get(name, np.nan) for name in task.scores] for turn in self.turns]
        self.scores = np.array(scores, np.float32).reshape(len(self.turns), len(task.scores))
        self.has_target = np.asarray(~np.isnan(self.scores).any(1) if task.scores else self.label >= 0)

    def __len__(self) -> int:
        return len(self.turns)

    def whole(self, conversation: int) -> range:
        return range(self.bounds[conversation], self.bounds[conversation + 1])

    def lay(self, grid: Int[np.ndarray, "lanes steps"], scored: np.ndarray, counts_parties: bool = False) -> Turns:
        """The table for a grid of turn numbers, with -1 as padding. Turns in `scored` count if they have targets."""
        real = grid >= 0
        speaker = np.where(real, self.speaker[grid], 0)
        parties = power_of_two(max(speaker.max() + 1, self._usual_parties)) if counts_parties else 0
        columns = (
            np.where(real, self.conversation[grid], -1),
            speaker,
            np.maximum(self.label[grid], 0),
            np.nan_to_num(self.scores[grid]),
            self.has_target[grid] & np.isin(grid, scored),
            real[..., None] & (speaker[..., None] == np.arange(parties)),
        )
        return Turns._make(columns)


def check_lengths(conversations: Sequence[Conversation]) -> None:
    """Refuses conversations too long for a model that holds each whole."""
    for each in conversations:
        if len(each.turns) > MOST_TURNS:
            raise UserError(
                f"conversation {each.id!r} has {len(each.turns)} turns, and this context model reads at most "
                f"{MOST_TURNS}; split it, or use the one-pass model, which has no limit"
            )


def pack_lanes(spans: Sequence[range], steps: int) -> list[list[int]]:
    """Lanes of turn numbers that hold each span whole."""
    bins = pack(np.array([(len(span), 0) for span in spans]), (steps, 0))
    return [[turn for item in items for turn in spans[item]] for items in bins]


def to_grid(lanes: Sequence[Sequence[int]], shape: tuple[int, int]) -> Int[np.ndarray, "lanes steps"]:
    grid = np.full(shape, -1)
    for row, lane in zip(grid, lanes, strict=False):
        row[: len(lane)] = lane
    return grid
