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
SPCL_TURNS = 9  # How many its prompt shows.


@dataclasses.dataclass(frozen=True)
class Task:
    """What is predicted: one of `labels`, which have `label_counts` training turns, or the real numbers `scores`."""

    labels: tuple[str, ...] = ()
    label_counts: tuple[int, ...] = ()
    scores: tuple[str, ...] = ()
    several: bool = False  # Whether a turn has any number of the labels, and not exactly one.
    bounded: bool = False  # Whether the scores lie from 0 to 1.
    anchors: tuple[tuple[str, tuple[float, float, float]], ...] = ()  # Labels' valence, arousal and dominance.

    def find(self, label: str) -> int | None:
        """The number of the class with this name, in any letter case."""
        found = [i for i, each in enumerate(self.labels) if each.casefold() == label.casefold()]
        return min(found, key=lambda i: self.labels[i] != label, default=None)


class Turns(NamedTuple):
    """A batch's turns. A conversation lies whole and in order within one lane, beside others or padding."""

    conversation: Int[Array, "lanes steps"]  # -1 is padding.
    speaker: Int[Array, "lanes steps"]  # Numbered by first appearance in the conversation.
    label: Int[Array, "lanes steps"]
    scores: Float[Array, "lanes steps scores"]
    scored: Bool[Array, "lanes steps"]
    party: Bool[Array, "lanes steps parties"]  # The speaker, one-hot, for context models that count parties.
    next_label: Int[Array, "lanes steps"]  # Of the conversation's next turn, or -1.
    teacher: Float[Array, "lanes steps labels"]  # A teacher's probabilities. With no teacher the last axis is empty.
    votes: Float[Array, "lanes steps labels"]  # Of the turns to learn from, tied or not. Each bare label is one vote.
    number: Int[Array, "lanes steps"]  # In the table.


class TurnTable:
    """The turns of some conversations, numbered end to end. Views and batches refer to turns by these numbers.

    The conversations in `hindsight` come last. A prompt about one of their turns shows the later ones too.
    """

    def __init__(self, conversations: Sequence[Conversation], task: Task, hindsight: Sequence[Conversation] = ()):
        plain, conversations = len(conversations), [*conversations, *hindsight]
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
        self.voted = np.array([bool(turn.votes) for turn in self.turns], bool)
        self.votes = (self.label[:, None] == np.arange(len(classes))).astype(np.float32)
        for i in np.flatnonzero(self.voted):
            self.votes[i] = [(self.turns[i].votes or {}).get(label, 0) for label in task.labels]
        if task.several:
            self.has_target = np.array([turn.labels is not None or turn.label is not None for turn in self.turns], bool)
            for row, turn in zip(self.votes, self.turns, strict=True):
                row[:] = [label in turn.emotions for label in task.labels]
        self.tied = np.array([turn.tied for turn in self.turns], bool) & self.votes.any(1)
        number, last = np.arange(len(self.turns)), self.bounds[self.conversation + 1] - 1
        self.until = np.where(self.conversation < plain, number, last)  # The last turn that each one's prompt shows.
        self.next_label = np.where(number < last, np.roll(self.label, -1), -1)
        self.teacher = np.zeros((len(self.turns), 0), np.float32)

    def __len__(self) -> int:
        return len(self.turns)

    def whole(self, conversation: int) -> range:
        return range(self.bounds[conversation], self.bounds[conversation + 1])

    @property
    def spans(self) -> list[range]:
        """Each conversation's turns."""
        return [self.whole(i) for i in range(len(self.bounds) - 1)]

    def lay(self, grid: Int[np.ndarray, "lanes steps"], scored: np.ndarray, counts_parties: bool = False) -> Turns:
        """The table for a grid of turn numbers, with -1 as padding. Turns in `scored` count if they have targets."""
        real, chosen = grid >= 0, np.isin(grid, scored)
        speaker = np.where(real, self.speaker[grid], 0)
        parties = power_of_two(max(speaker.max() + 1, self._usual_parties)) if counts_parties else 0
        columns = (
            np.where(real, self.conversation[grid], -1),
            speaker,
            np.maximum(self.label[grid], 0),
            np.nan_to_num(self.scores[grid]),
            self.has_target[grid] & chosen,
            real[..., None] & (speaker[..., None] == np.arange(parties)),
            self.next_label[grid],
            self.teacher[grid],
            self.votes[grid] * chosen[..., None],
            grid.astype(np.int32),
        )
        return Turns._make(columns)


def with_hindsight(conversations: Sequence[Conversation], rate: float, seed: int) -> list[Conversation]:
    """SPCL's extra examples: from the fifth turn on, at this rate, the latest turns with one earlier turn's target."""
    generator, extra = np.random.default_rng(seed), []
    for each in conversations if rate else ():
        for last in range(4, len(each.turns)):
            if generator.random() < rate:
                shown = each.turns[max(last + 1 - SPCL_TURNS, 0) : last + 1]
                turns = [dataclasses.replace(turn, label=None, scores=None, votes=None, labels=None) for turn in shown]
                asked = int(generator.integers(len(shown) - 1))
                extra.append(Conversation(each.id, (*turns[:asked], shown[asked], *turns[asked + 1 :])))
    return extra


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
