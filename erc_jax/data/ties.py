"""What becomes of the turns whose raters tie. docs/speech.md describes the four ways."""

import dataclasses
from collections.abc import Callable, Sequence

from erc_jax.data.conversation import Conversation, Corpus, Turn
from erc_jax.data.targets import changed

NO_MAJORITY = "no majority"
ALL_TIES = "test_all_ties"


def place_ties(corpus: Corpus, way: str) -> Corpus:
    """The test split is never changed, so every way is scored on the same turns."""
    splits, labels = dict(corpus.splits), corpus.labels
    if way == "learn" or not any(turn.tied for each in splits.values() for x in each for turn in x.turns):
        return corpus
    spare = {name: [each for each in splits[name] if _is_lone_tie(each)] for name in ("train", "dev")}
    if way == "class":
        train = _with_ties([*splits["train"], *spare["dev"]], lambda turn: dataclasses.replace(turn, label=NO_MAJORITY))
        splits["train"], labels = train, tuple(sorted({*labels, NO_MAJORITY}))
    else:
        splits["train"] = _without_ties(splits["train"])
    if way != "dev":
        splits["dev"] = _without_ties(splits["dev"])
    if way == "test" and "test" in splits and (unused := [*spare["train"], *spare["dev"]]):
        splits[ALL_TIES] = [*splits["test"], *unused]
    return dataclasses.replace(corpus, splits=splits, labels=labels)


def _is_lone_tie(conversation: Conversation) -> bool:
    return len(conversation.turns) == 1 and conversation.turns[0].tied


def _with_ties(conversations: Sequence[Conversation], change: Callable[[Turn], Turn]) -> list[Conversation]:
    return changed(conversations, lambda turn: change(turn) if turn.tied else turn)


def _without_ties(conversations: Sequence[Conversation]) -> list[Conversation]:
    """Within a conversation they stay as context."""
    kept = [each for each in conversations if not _is_lone_tie(each)]
    return _with_ties(kept, lambda turn: dataclasses.replace(turn, votes=None))
