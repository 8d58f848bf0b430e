"""Seeded random subsets of whole conversations."""

import collections
import random
from collections.abc import Iterable, Sequence

from erc_jax.data.conversation import Conversation
from erc_jax.errors import UserError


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


def fixed_dev(conversations: Sequence[Conversation]) -> dict[str, list[Conversation]]:
    """Returns `train` and `dev` for a corpus published without a dev set: 90:10, the same in every run."""
    train, dev = hold_out(conversations, fraction=0.1, seed=0)
    return {"train": train, "dev": dev}


def take_fraction(conversations: Sequence[Conversation], fraction: float, seed: int) -> list[Conversation]:
    """Returns `fraction` of the conversations in their original order, or more where a class would be lost.

    With one seed, a smaller fraction is a subset of a larger one, so a learning curve varies only the amount of data.
    """
    if not 0 < fraction <= 1:
        raise UserError(f"The fraction of the training data must be above 0 and at most 1, not {fraction}")
    surplus = len(conversations) - max(1, round(fraction * len(conversations)))
    return _without(conversations, set(_spare(conversations, seed)[:surplus]))


def labels_of(conversations: Iterable[Conversation]) -> tuple[str, ...]:
    """Returns the labels that occur, sorted."""
    return tuple(sorted({turn.label for each in conversations for turn in each.turns if turn.label is not None}))


def _targets(conversation: Conversation) -> set[str]:
    """Returns the classes and the names of the scores that a conversation teaches."""
    return {*labels_of([conversation]), *(name for turn in conversation.turns for name in turn.scores or ())}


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
