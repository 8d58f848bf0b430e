"""A whole run: check everything, train the stages in order, and score the model that dev chose."""

import dataclasses
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np

from erc_jax import trees
from erc_jax.data import audio
from erc_jax.data.conversation import Corpus
from erc_jax.data.lexicon import coordinates_of
from erc_jax.data.load import load_audio, load_data
from erc_jax.data.targets import ZERO_SHOT, has_several
from erc_jax.data.ties import ALL_TIES
from erc_jax.encoders.conformer_weights import check_asked
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.errors import UserError
from erc_jax.files import replacing
from erc_jax.inference.predictor import load
from erc_jax.manifest import Manifest
from erc_jax.model import complete, demands, pretrains, reads_votes
from erc_jax.settings import Settings, SpeechSettings, TextSettings
from erc_jax.training.loop import fit
from erc_jax.training.trainer import Trainer
from erc_jax.views.features import stack_features
from erc_jax.views.speech import check_readable, clips_of
from erc_jax.views.turns import Task, TurnTable, check_lengths
from erc_jax.workdir import Workdir


class AnotherRunError(UserError):
    """The workdir holds a run with other settings or data."""


@dataclasses.dataclass
class _Stage:
    workdir: Workdir
    corpus: Corpus
    trainer: Trainer
    sources: dict[str, Workdir]  # The runs that encoders start from, until they are copied into the workdir.
    teacher: Workdir | None  # Until its probabilities are.
    head: Workdir | None  # The run whose head a `rated` objective starts as, until training has begun.


def train(settings: Settings, path: str | Path) -> dict[str, dict[str, float]]:
    """Trains or resumes, and returns the scores in `metrics.json`."""
    workdir = Workdir(path)
    with workdir.locked():
        workdir.check_ours()
        fresh = not workdir.has_progress
        try:
            stages = _prepare(settings, workdir)
        except BaseException:
            if fresh:
                workdir.clear()
            raise
        while stages:
            _finish(stages.pop(0))
        return workdir.metrics()


def _prepare(settings: Settings, workdir: Workdir, outer: Callable[[str, str], Workdir] | None = None) -> list[_Stage]:
    """The stages to run, the last being `settings` itself. None has begun, so any mistake costs no compute.

    For an earlier stage, `outer` finds the stages beside it.
    """
    settings = complete(settings)
    if not pretrains(settings):
        corpus = load_data(settings.data, settings.seed, reads_votes(settings))
    elif isinstance(settings.encoder, SpeechSettings):
        corpus = load_audio(settings.data, settings.encoder.window_seconds, settings.seed)
    else:
        raise UserError("best_rq pre-trains a speech encoder, so encoder.kind must be conformer")
    manifest = describe(settings, corpus)
    if workdir.has_progress:
        saved = workdir.manifest()
        if differences := saved.differences(manifest):
            raise AnotherRunError(f"{workdir} holds another run: {'; '.join(differences)}. Choose a new --workdir")
        manifest = manifest.model_copy(update={"versions": saved.versions, "task": saved.task})
    else:
        workdir.clear()
    workdir.write_manifest(manifest)

    stages: list[_Stage] = []
    opened: set[str] = set()

    def earlier(name: str, key: str) -> Workdir:
        """The stage with this name, which is then to be run, or else the finished workdir there."""
        if outer:
            return outer(name, key)
        if name not in settings.stages:
            if not (source := Workdir(name)).metrics():
                source.manifest()
                raise UserError(f"{key} names {source}, whose training has not finished")
            return source
        source = workdir.stage(name)
        if all(stage.workdir.path != source.path for stage in stages):
            if name in opened:
                raise UserError(f"the stage {name} would start from itself")
            opened.add(name)
            stages.extend(_prepare(settings.stage(name), source, earlier))
        return source

    stored, sources = {}, {}
    for name, each in settings.networks.items():
        folder = workdir.encoder(name)
        if not folder.exists() and each.start_from:
            source = sources[name] = earlier(each.start_from, "start_from")
            _check_source(each, source)
            folder = source.encoder("main")
        elif not folder.exists():
            with replacing(folder) as draft:
                import_encoder(each, draft, settings.seed)
        stored[name] = StoredEncoder(folder)
    head, begun = None, workdir.steps("checkpoints") or workdir.steps("best")
    if not begun and (rated := next((each for each in settings.objectives.values() if each.kind == "rated"), None)):
        if not (name := (rated.model_extra or {})["start_from"] or getattr(settings.encoder, "start_from", "")):
            raise UserError("the rated objective goes on from a categorical run; give one as encoder.start_from")
        head = earlier(name, "start_from")
        if not (anchors := head.manifest().task.anchors):
            raise UserError(f"start_from names {head}, which was not trained with the emd objective")
        manifest = manifest.model_copy(update={"task": dataclasses.replace(manifest.task, anchors=anchors)})
        workdir.write_manifest(manifest)
    trainer, teacher = Trainer(manifest, stored, corpus.splits["train"]), None
    if trainer.taught_by and not workdir.teacher.exists():
        teacher = earlier(trainer.taught_by, "teacher")
        if (theirs := teacher.manifest().task.labels) != manifest.task.labels:
            raise UserError(f"the teacher {teacher} has other labels than this data: {', '.join(theirs) or 'none'}")
    return [*stages, _Stage(workdir, corpus, trainer, sources, teacher, head)]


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


def _check_source(settings: TextSettings | SpeechSettings, source: Workdir) -> None:
    theirs = source.manifest().settings.encoder
    if isinstance(settings, SpeechSettings) and settings.kind == theirs.kind:
        check_asked(settings, StoredEncoder(source.encoder("main")).architecture, str(source))
        return
    if (theirs.kind, theirs.name) != (settings.kind, settings.name):
        raise UserError(
            f"start_from names {source}, whose encoder is the {theirs.kind} {theirs.name}, "
            f"not the {settings.kind} {settings.name}"
        )
    windows = [each.window[0] for each in (theirs, settings) if isinstance(each, TextSettings) and each.window[0]]
    if len(set(windows)) > 1:
        raise UserError(f"start_from names {source}, whose window_turns is {windows[0]}, not {windows[1]}")


def _finish(stage: _Stage) -> None:
    workdir, trainer, splits = stage.workdir, stage.trainer, stage.corpus.splits
    for name, source in stage.sources.items():
        with replacing(workdir.encoder(name)) as draft:
            StoredEncoder(source.encoder("main")).copy_tuned(source.best(), draft)
        trainer.stored[name] = StoredEncoder(workdir.encoder(name))
    if stage.teacher:
        with replacing(workdir.teacher) as draft:
            np.save(draft, trainer.ask(load(stage.teacher.path)))
    if trainer.taught_by:
        trainer.learn_from(np.load(workdir.teacher))
    if stage.head:
        trainer.inherit(trees.restore(stage.head.best()))
    fit(trainer, splits["dev"], workdir)
    scores = workdir.metrics()
    wanted = ["dev", "test", ALL_TIES, ZERO_SHOT] if trainer.settings.data.score_test else ["dev"]
    if pretrains(trainer.settings):
        workdir.write_metrics({"dev": workdir.chosen()["dev"]})
    elif unscored := [split for split in wanted if split in splits and split not in scores]:
        predictor = load(workdir.path, known=trainer.frozen)
        for split in unscored:
            workdir.write_held_out(split, splits[split], bool(trainer.settings.speech_encoders))
            scores[split], predictions = predictor.judge(splits[split])
            workdir.write_predictions(split, predictions)
        workdir.write_metrics(scores)
    shutil.rmtree(workdir.path / "checkpoints", ignore_errors=True)
