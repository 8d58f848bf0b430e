"""The targets in a user's file: reading them as the settings say, and checking them against a model's."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.files import error_at
from erc_jax.data.tables import read_table
from erc_jax.errors import UserError
from erc_jax.settings import DataSettings

ZERO_SHOT = "zero_shot"


def changed(conversations: Sequence[Conversation], change: Callable[[Turn], Turn]) -> list[Conversation]:
    return [Conversation(each.id, tuple(map(change, each.turns))) for each in conversations]


def read_targets(path: str | Path, settings: DataSettings, votes: bool) -> list[Conversation]:
    """A labelled file. Given a `scale`, its columns of scores are read too, and brought to the range 0 to 1."""
    extras = [name for name, on in (("votes", votes), ("several", settings.several), ("scores", settings.scale)) if on]
    conversations = read_table(path, labelled=True, extras=extras)
    if not settings.scale:
        return conversations
    low, high = map(float, settings.scale.split(","))

    def scaled(turn: Turn) -> Turn:
        for name, value in (turn.scores or {}).items():
            if not low <= value <= high or low == high:
                cause = (
                    f"the {name} is {value:g}, outside {low:g} to {high:g}; give the file's scale, as data.scale=1,5"
                )
                raise error_at(Path(path), turn.line, cause)
        return dataclasses.replace(
            turn, scores={k: (x - low) / (high - low) for k, x in (turn.scores or {}).items()} or None
        )

    return changed(conversations, scaled)


def has_several(conversations: Sequence[Conversation]) -> bool:
    """Whether some turn has several labels, or is marked as having none."""
    return any(turn.labels is not None and len(turn.labels) != 1 for each in conversations for turn in each.turns)


def check_targets(
    conversations: Sequence[Conversation], path: Path, labels: Sequence[str], scores: Sequence[str], several: bool
) -> list[Conversation]:
    """Refuses a file that can't be scored against these targets. Unless `several`, each turn gets its one `label`."""
    turns = [turn for conversation in conversations for turn in conversation.turns]
    if scores:
        if not any(set(scores) <= set(turn.scores or ()) for turn in turns):
            raise UserError(f"{path}: no turn has the scores {', '.join(scores)}")
        return list(conversations)
    if not labels:
        raise UserError(f"{path}: no turn has a score; add the columns valence, arousal and dominance")
    if unknown := [(turn.line, label) for turn in turns for label in turn.emotions if label not in labels]:
        line, label = min(unknown)
        raise error_at(path, line, f"unknown label {label!r}; the training data has {', '.join(labels)}")
    if not any(turn.emotions for turn in turns):
        raise UserError(f"{path}: no turn has a label")

    def single(turn: Turn) -> Turn:
        if turn.labels and len(turn.labels) > 1:
            raise error_at(path, turn.line, "several labels, but every turn of the training data has one")
        return dataclasses.replace(turn, label=turn.labels[0], labels=None) if turn.labels else turn

    return list(conversations) if several else changed(conversations, single)
