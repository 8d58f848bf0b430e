"""DialogueRNN's feature pickles. They are arrays already, so they are read in place, with no TFDS build."""

import abc
from collections.abc import Mapping
from itertools import chain
from typing import Any

import ftfy
import numpy as np

from erc_jax.data.conversation import Conversation, Corpus, Turn
from erc_jax.data.corpora import sources
from erc_jax.data.pickles import read_pickle
from erc_jax.data.splits import fixed_dev, labels_of
from erc_jax.data.values import FeatureShapes, as_score
from erc_jax.errors import UserError

_MODALITIES = ("text", "audio", "video")
_ARCHIVE = "DialogueRNN/DialogueRNN_features.zip in https://github.com/declare-lab/conv-emotion"


class _FeatureCorpus(abc.ABC):
    """Nine items: the ids of the `train` and `test` dialogues, and seven that map a dialogue to a value a turn."""

    ITEMS = ("ids", "speakers", "emotion", "text", "audio", "video", "sentences", "train", "test")
    # The labels that a task's numbers stand for. A task without any is a real score.
    CLASSES: Mapping[str, tuple[str, ...]] = {}
    LICENCE = ""

    def __init__(self, task: str) -> None:
        self.task = task
        self._shapes = FeatureShapes()

    @abc.abstractmethod
    def file_name(self) -> str:
        """Returns the pickle's path under `$ERC_JAX_DATA`."""

    @classmethod
    def load(cls, task: str) -> Corpus:
        """Reads and checks the corpus's pickle."""
        reader = cls(task)
        name = reader.file_name()
        if not (path := sources.find(name)):
            raise UserError(
                f"{name} is missing; {cls.LICENCE}take the file out of {_ARCHIVE}, then put it at {sources.place(name)}"
            )
        content = read_pickle(path)
        try:
            splits = reader._splits(content)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        select, scores = ("weighted_f1", ()) if cls.CLASSES else ("mae", (task,))
        return Corpus(splits, labels_of(chain(*splits.values())), select, sources.checksums({name: path}), scores)

    def _splits(self, content: object) -> dict[str, list[Conversation]]:
        if not isinstance(content, list | tuple) or len(content) != len(self.ITEMS):
            raise UserError(f"expected a list of nine items: {', '.join(self.ITEMS)}")
        items = dict(zip(self.ITEMS, content, strict=True))
        keys = [_dialogue_keys(split, items.pop(split)) for split in ("train", "test")]
        train, test = ([self._dialogue(key, items) for key in split] for split in keys)
        return {**fixed_dev(train), "test": test}

    def _dialogue(self, key: object, items: Mapping[str, Any]) -> Conversation:
        name = _text(key)
        values = {item: _as_list(each.get(key)) if isinstance(each, dict) else [] for item, each in items.items()}
        for item, column in values.items():
            if not column:
                raise UserError(f"dialogue {name!r} has no list of turns in the item {item!r}")
            if len(column) != len(values["ids"]):
                raise UserError(f"dialogue {name!r} has {len(values['ids'])} turns, but {len(column)} in {item!r}")
        turns = []
        for number, row in enumerate(zip(*values.values(), strict=True), 1):
            try:
                turns.append(self._turn(dict(zip(values, row, strict=True))))
            except UserError as error:
                raise UserError(f"dialogue {name!r}, turn {number}: {error}") from None
        return Conversation(name, tuple(turns))

    def _turn(self, row: Mapping[str, Any]) -> Turn:
        speaker, text = _speaker(row["speakers"]), _text(row["sentences"])
        features = self._shapes.check({name: row[name] for name in _MODALITIES if name in row})
        if not self.CLASSES:
            return Turn(speaker, text, scores={self.task: as_score(self.task, row["emotion"])}, features=features)
        number, classes = row[self.task], self.CLASSES[self.task]
        if not isinstance(number, int | float | np.number) or number not in range(len(classes)):
            raise UserError(f"the {self.task} must be a number from 0 to {len(classes) - 1}")
        return Turn(speaker, text, classes[int(number)], features=features)


class IemocapFeatures(_FeatureCorpus):
    """IEMOCAP's six-class benchmark with text, audio and video features."""

    CLASSES = {"emotion": ("happy", "sad", "neutral", "angry", "excited", "frustrated")}  # noqa: RUF012
    LICENCE = "ask for IEMOCAP's licence at https://sail.usc.edu/iemocap/ and "

    def file_name(self) -> str:
        return "IEMOCAP_features/IEMOCAP_features_raw.pkl"


class MeldFeatures(_FeatureCorpus):
    """MELD with text and audio features. Its training dialogues include the official dev set."""

    ITEMS = ("ids", "speakers", "emotion", "text", "audio", "sentences", "train", "test", "sentiment")
    CLASSES = {  # noqa: RUF012
        "emotion": ("neutral", "surprise", "fear", "sadness", "joy", "disgust", "anger"),
        "sentiment": ("neutral", "positive", "negative"),
    }

    def file_name(self) -> str:
        return "MELD_features/MELD_features_raw.pkl"


class Avec(_FeatureCorpus):
    """AVEC 2012, a part of SEMAINE, with one file for each attribute."""

    LICENCE = "ask for SEMAINE's licence at https://semaine-db.eu/ and "

    def file_name(self) -> str:
        return f"AVEC_features/AVEC_features_{('valence', 'arousal', 'expectancy', 'power').index(self.task) + 1}.pkl"


def _dialogue_keys(split: str, keys: object) -> list[Any]:
    # A set's order changes from process to process.
    listed = sorted(keys, key=lambda key: (len(str(key)), str(key))) if isinstance(keys, set | frozenset) else keys
    if not (found := _as_list(listed)) or not all(isinstance(key, str | bytes | int | np.integer) for key in found):
        raise UserError(f"the item {split!r} must list the ids of at least one dialogue")
    return found


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim) else []


def _speaker(value: object) -> str:
    if not (one_hot := _as_list(value)):
        return _text(value)
    if not all(isinstance(flag, int | float | np.number) for flag in one_hot) or one_hot.count(1) != 1:
        raise UserError("the speaker must be a name or a one-hot vector")
    return str(one_hot.index(1))


def _text(value: object) -> str:
    if isinstance(value, bytes):
        return ftfy.guess_bytes(value)[0].strip()
    if not isinstance(value, str | int | np.integer):
        raise UserError(f"expected text, not {type(value).__name__}")
    return str(value).strip()
