"""What a run is: its settings, its task and its data's checksums."""

import dataclasses

import numpy as np

from erc_jax.data import audio
from erc_jax.data.conversation import Corpus
from erc_jax.data.lexicon import coordinates_of
from erc_jax.data.targets import has_several
from erc_jax.errors import UserError
from erc_jax.manifest import Manifest
from erc_jax.model import demands
from erc_jax.settings import Settings
from erc_jax.views.features import stack_features
from erc_jax.views.speech import check_readable, clips_of
from erc_jax.views.turns import Task, TurnTable, check_lengths


def describe(settings: Settings, corpus: Corpus) -> Manifest:
    """The manifest of a run, once it is clear that the model can read every split."""
    context, data, anchors = demands(settings), settings.data, {}
    if any(each.kind == "emd" for each in settings.objectives.values()):
        anchors = coordinates_of(corpus.labels, data.coordinates, data.lexicon)
    several, bounded = bool(corpus.labels) and has_several(corpus.splits["train"]), bool(corpus.scores and data.scale)
    task = Task(corpus.labels, (), corpus.scores, several, bounded, tuple(anchors.items()))
    tables = {split: TurnTable(conversations, task) for split, conversations in corpus.splits.items()}
    labels = tables["train"].label
    counts = (
        tables["train"].votes.sum(0, int) if several else np.bincount(labels[labels >= 0], minlength=len(task.labels))
    )
    shapes = {name: stack_features(tables["train"], each).shape[1:] for name, each in settings.feature_encoders.items()}
    checksums = dict(corpus.checksums)
    for split, table in tables.items():
        try:
            if settings.speech_encoders:
                checksums[f"the {split} audio"] = audio.check_all(clips_of(table.turns))
            else:
                check_readable(table.turns)
            if context.reach == "conversation":
                check_lengths(corpus.splits[split])
            for name, each in settings.feature_encoders.items():
                stack_features(table, each, shapes[name])
        except UserError as error:
            raise UserError(f"{getattr(settings.data, split, '') or settings.data.corpus or split}, {error}") from None
    return Manifest(
        settings=settings,
        task=dataclasses.replace(task, label_counts=tuple(counts.tolist())),
        select=settings.train.select or corpus.select,
        unscored_label=corpus.unscored_label,
        reads_later_turns=context.reads_later_turns,
        feature_shapes=shapes,
        checksums=checksums,
    )
