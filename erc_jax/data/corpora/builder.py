"""What the TFDS builders of the corpora share. None of it needs TensorFlow."""

import abc
import contextlib
import hashlib
import io
import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from absl import logging

from erc_jax.data.conversation import Clip, Conversation, Corpus, Turn
from erc_jax.data.corpora import sources
from erc_jax.data.splits import labels_of
from erc_jax.errors import UserError

Splits = dict[str, list[Conversation]]
_FIELDS = ("speaker", "text", "label", "audio", "targets")


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """Does nothing, where TFDS would look the dataset up in Google Cloud Storage."""


class ConversationBuilder(tfds.core.GeneratorBasedBuilder):
    """A corpus with one record a conversation. A subclass names its files and parses them."""

    # Raise it when the same files would be read differently, so that old builds are not used.
    VERSION = tfds.core.Version("2.1.0")
    SOURCES: ClassVar[Sequence[sources.Source]] = ()
    SELECT = "weighted_f1"
    UNSCORED_LABEL: str | None = None

    def __init__(self, files: Mapping[str, Path], task: str, data_dir: Path) -> None:
        self.files, self.task = files, task
        super().__init__(data_dir=data_dir, file_format="array_record")

    @classmethod
    def locate(cls) -> dict[str, Path]:
        """Returns the source files by their names under `$ERC_JAX_DATA`."""
        return sources.fetch(cls.SOURCES)

    @classmethod
    def find_audio(cls, names: list[str]) -> dict[str, str]:
        """Returns the path of each clip that `parse` named. A build holds only the names, so the audio may move."""
        return {}

    @abc.abstractmethod
    def parse(self) -> Splits:
        """Reads `self.files` for `self.task`."""

    @classmethod
    def load(cls, task: str) -> Corpus:
        """Reads the corpus's build, making it first unless there is one from the same files."""
        files = cls.locate()
        checksums = sources.checksums(files)
        key = hashlib.sha256(json.dumps([cls.name, task, checksums], sort_keys=True).encode()).hexdigest()
        with sources.locked_cache(f"corpora/{key[:16]}") as folder, _quiet():
            # TFDS renames a build into place once it is whole, so these are what a killed process left.
            for unfinished in folder.glob("*/incomplete*"):
                shutil.rmtree(unfinished)
            builder = cls(files, task, folder)
            builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
            # One batched read each; iterating seeks for every record.
            records = {name: each.__getitems__(range(len(each))) for name, each in builder.as_data_source().items()}
        named = [name.decode() for record in chain(*records.values()) for name in record["turns"]["audio"] if name]
        paths = cls.find_audio(named)
        splits = {name: [_read(record, paths) for record in each] for name, each in records.items()}
        scores = {name for each in splits["train"] for turn in each.turns for name in turn.scores or ()}
        labels = labels_of(chain(*splits.values()))
        return Corpus(splits, labels, cls.SELECT, checksums, tuple(sorted(scores)), cls.UNSCORED_LABEL)

    def _info(self) -> tfds.core.DatasetInfo:
        turns = tfds.features.Sequence({field: tfds.features.Text() for field in _FIELDS})
        return _LocalInfo(
            builder=self,
            description=type(self).__doc__,
            features=tfds.features.FeaturesDict({"id": tfds.features.Text(), "turns": turns}),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: tfds.download.DownloadManager) -> dict[str, Any]:
        splits = self.parse()
        for name, conversations in splits.items():
            if not conversations:
                raise UserError(f"The files of {self.name} have no {name} conversations; replace them with whole ones")
        return {name: self._generate_examples(conversations) for name, conversations in splits.items()}

    def _generate_examples(self, conversations: Sequence[Conversation]) -> Iterator[tuple[int, dict[str, Any]]]:
        for position, conversation in enumerate(conversations):
            rows = (
                (
                    t.speaker,
                    t.text,
                    t.label or "",
                    t.audio.path if t.audio else "",
                    json.dumps([t.votes, t.labels, t.scores]),
                )
                for t in conversation.turns
            )
            turns = dict(zip(_FIELDS, map(list, zip(*rows, strict=True)), strict=True))
            yield position, {"id": conversation.id, "turns": turns}


def _read(record: Any, paths: Mapping[str, str]) -> Conversation:
    turns = []
    for row in zip(*(record["turns"][field] for field in _FIELDS), strict=True):
        speaker, text, label, name, targets = (cell.decode() for cell in row)
        votes, labels, scores = json.loads(targets)
        clip = Clip(os.path.abspath(paths[name]), name=os.path.basename(paths[name])) if name else None
        turns.append(
            Turn(
                speaker,
                text,
                label or None,
                scores,
                audio=clip,
                votes=votes,
                labels=None if labels is None else tuple(labels),
            )
        )
    return Conversation(record["id"].decode(), tuple(turns))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Hides TFDS's announcements, progress bars and logs: a build takes seconds, and stdout is for results."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity(logging.ERROR)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.set_verbosity(verbosity)
