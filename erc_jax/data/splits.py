"""Seeded random subsets of whole conversations."""

import collections
import hashlib
import logging
import random
from collections.abc import Iterable, Sequence

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.tables.columns import keyword
from erc_jax.errors import UserError

_log = logging.getLogger(__name__)


def hold_out(
    conversations: Sequence[Conversation], fraction: float, seed: int
) -> tuple[list[Conversation], list[Conversation]]:
    """Returns (train, dev), both in the original order.

    Dev takes `fraction` of the conversations that have a target, at least one, but never the last of a class.
    """
    if not 0 < fraction < 1:
        raise UserError(f"The fraction to hold out for dev must be above 0 and below 1, not {fraction}")
    scored = sum(bool(_targets(conversation)) for conversation in conversations)
    spare = _spare(conversations, seed)
    held = set([i for i in spare if _targets(conversations[i])][: max(1, round(fraction * scored))])
    if not held:
        raise UserError(
            "No labelled conversation can be held out for dev without taking a class out of train; "
            "give a dev file as data.dev, or add conversations"
        )
    return _without(conversations, held), [conversations[i] for i in sorted(held)]


def hold_out_speakers(
    conversations: Sequence[Conversation], fraction: float, seed: int
) -> tuple[list[Conversation], list[Conversation]]:
    """The same, but lone clips are held out by speaker, or else by file, so that dev has no voice that train has."""
    if not all(len(each.turns) == 1 and each.turns[0].audio for each in conversations):
        return hold_out(conversations, fraction, seed)
    turns = [each.turns[0] for each in conversations]
    files = [turn.audio.path for turn in turns if turn.audio]
    for names in ([keyword(turn.speaker) or file for turn, file in zip(turns, files, strict=True)], files):
        groups: dict[str, list[Turn]] = {}
        for name, turn in zip(names, turns, strict=True):
            groups.setdefault(name, []).append(turn)
        try:
            _, dev = hold_out([Conversation(name, tuple(own)) for name, own in groups.items()], fraction, seed)
        except UserError:
            _log.warning(
                "No %s can be held out whole, so dev has voices that train has.",
                "file" if names is files else "speaker",
            )
            continue
        chosen = {each.id for each in dev}
        held = [i for i, name in enumerate(names) if name in chosen]
        return _without(conversations, set(held)), [conversations[i] for i in held]
    return hold_out(conversations, fraction, seed)


def fixed_dev(conversations: Sequence[Conversation]) -> dict[str, list[Conversation]]:
    """Returns `train` and `dev` for a corpus published without a dev set: 90:10, the same in every run."""
    train, dev = hold_out(conversations, fraction=0.1, seed=0)
    return {"train": train, "dev": dev}


def deal(names: set[str], train: float, dev: float) -> dict[str, str]:
    """Each name's split, for a corpus published without any: random, in these shares, and the same everywhere."""
    order = sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())
    ends = round(train * len(order)), round((train + dev) * len(order))
    return {name: "train" if i < ends[0] else "dev" if i < ends[1] else "test" for i, name in enumerate(order)}


def take_fraction(conversations: Sequence[Conversation], fraction: float, seed: int) -> list[Conversation]:
    """Returns `fraction` of the conversations in their original order, or more where a class would be lost.

    With one seed, a smaller fraction is a subset of a larger one, so a learning curve varies only the amount of data.
    """
    if not 0 < fraction <= 1:
        raise UserError(f"The fraction of the training data must be above 0 and at most 1, not {fraction}")
    surplus = len(conversations) - max(1, round(fraction * len(conversations)))
    return _without(conversations, set(_spare(conversations, seed)[:surplus]))


def labels_of(conversations: Iterable[Conversation]) -> tuple[str, ...]:
    """Returns the labels that occur or are voted for, sorted."""
    return tuple(sorted({label for each in conversations for turn in each.turns for label in turn.emotions}))


def _targets(conversation: Conversation) -> set[str]:
    """Returns the classes and the names of the scores that a conversation teaches."""
    turns = conversation.turns
    return {turn.label or "" for turn in turns if turn.label or turn.votes} | {
        name for turn in turns for name in (*(turn.scores or ()), *(turn.labels or ()))
    }


def _spare(conversations: Sequence[Conversation], seed: int) -> list[int]:
    """Returns, in random order, indices that can all be removed with every target still present."""
    targets = [_targets(conversation) for conversation in conversations]
    left = collections.Counter(target for taught in targets for target in taught)
    # Only `random()` is promised to give the same numbers in every version of Python; `shuffle` is not.
    generator = random.Random(seed)
    spare = []
    for i in sorted(range(len(targets)), key=lambda _: generator.random()):
        if all(left[target] > 1 for target in targets[i]):
            left.subtract(targets[i])
            spare.append(i)
    return spare


def _without(conversations: Sequence[Conversation], removed: set[int]) -> list[Conversation]:
    return [conversation for i, conversation in enumerate(conversations) if i not in removed]
