"""From the `data` settings to a corpus: a published one, users' files, or both."""

import dataclasses
import hashlib
from pathlib import Path

from erc_jax.data import audio
from erc_jax.data.conversation import Conversation, Corpus, Turn
from erc_jax.data.corpora import load_corpus
from erc_jax.data.files import read_bytes
from erc_jax.data.splits import hold_out_speakers, labels_of, take_fraction
from erc_jax.data.tables import read_table
from erc_jax.data.targets import ZERO_SHOT, check_targets, has_several, read_targets
from erc_jax.data.text_features import TextFeatures
from erc_jax.data.ties import place_ties
from erc_jax.errors import UserError
from erc_jax.settings import DataSettings


def load_data(settings: DataSettings, seed: int, votes: bool = False) -> Corpus:
    """`seed` chooses only the training fraction, so that every seed is judged on the same dev set.

    With `votes`, those in users' files are read.
    """
    if not settings.corpus and not settings.train:
        raise UserError("there is nothing to train on; give --config.data.train=FILE")
    if settings.task and not settings.corpus:
        raise UserError("data.task chooses among a published corpus's targets; your own file's are its label column")
    named = {"train": settings.train, "dev": settings.dev, "test": settings.test}
    files = {split: Path(name).expanduser() for split, name in named.items() if name}
    splits = {split: read_targets(path, settings, votes) for split, path in files.items()}
    checksums = {f"data.{split}": hashlib.sha256(read_bytes(path)).hexdigest() for split, path in files.items()}

    corpus = load_corpus(settings.corpus, settings.task) if settings.corpus else None
    if "train" in files:
        labels = () if settings.scale else labels_of(splits["train"])
        scores = () if labels else {name for each in splits["train"] for t in each.turns for name in t.scores or ()}
        if len(labels) == 1:
            raise UserError(f"{files['train']}: every label is {labels[0]!r}; training needs at least two emotions")
        own = Corpus({}, labels, "mae" if scores else "weighted_f1", {}, tuple(sorted(scores)))
        if corpus and (corpus.scores != own.scores or not set(corpus.labels) <= set(labels)):
            theirs = ", ".join(corpus.labels + corpus.scores)
            raise UserError(f"{files['train']} lacks targets of {settings.corpus} ({theirs}); use the custom config")
        corpus = dataclasses.replace(corpus, labels=labels) if corpus else own
    assert corpus is not None
    several = has_several(splits["train"] if "train" in files else corpus.splits["train"])
    for split, path in files.items():
        splits[split] = check_targets(splits[split], path, corpus.labels, corpus.scores, several)
    if settings.lexicon:
        checksums["data.lexicon"] = hashlib.sha256(read_bytes(Path(settings.lexicon).expanduser())).hexdigest()
    if settings.zero_shot and settings.score_test:
        splits[ZERO_SHOT] = load_corpus(settings.zero_shot).splits["test"]

    splits = {**corpus.splits, **splits}
    if settings.features:
        features = TextFeatures(path := Path(settings.features).expanduser())
        splits = {split: features.add_to(conversations) for split, conversations in splits.items()}
        checksums["data.features"] = hashlib.sha256(read_bytes(path)).hexdigest()
    if "dev" not in splits:
        splits["train"], splits["dev"] = hold_out_speakers(splits["train"], settings.dev_fraction, seed=0)
    corpus = dataclasses.replace(corpus, splits=splits, checksums={**corpus.checksums, **checksums})
    corpus = place_ties(corpus, settings.ties)
    return dataclasses.replace(
        corpus, splits={**corpus.splits, "train": take_fraction(corpus.splits["train"], settings.fraction, seed)}
    )


def load_audio(settings: DataSettings, seconds: float, seed: int) -> Corpus:
    """Clips to pre-train on, with no targets, as lone windows of at most `seconds`."""
    if not settings.corpus and not settings.train:
        raise UserError("there is nothing to train on; give --config.data.train=FOLDER")
    splits = dict(load_corpus(settings.corpus, settings.task).splits) if settings.corpus else {}
    splits |= {split: read_table(name) for split in ("train", "dev") if (name := getattr(settings, split))}
    found = {}
    for split in splits.keys() & {"train", "dev"}:
        if not (turns := [turn for each in splits[split] for turn in each.turns if turn.audio]):
            raise UserError(f"{getattr(settings, split) or settings.corpus} has no audio")
        audio.check_all(turn.audio for turn in turns if turn.audio)
        # The splitters keep every class in train, and leave alone what has none.
        found[split] = [
            Conversation("", (Turn(turn.speaker, label="audio", line=turn.line, audio=window),))
            for turn in turns
            if turn.audio
            for window in audio.windows(turn.audio, seconds)
        ]
    if "dev" not in found:
        found["train"], found["dev"] = hold_out_speakers(found["train"], settings.dev_fraction, seed=0)
    return Corpus(
        {"train": take_fraction(found["train"], settings.fraction, seed), "dev": found["dev"]}, (), "loss", {}
    )
