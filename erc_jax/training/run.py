"""A whole run: check everything, train the stages in order, and score the model that dev chose."""

import contextlib
import dataclasses
import functools
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

from erc_jax import devices, hosts, trees
from erc_jax.data.cache import cache_dir
from erc_jax.data.conversation import Corpus
from erc_jax.data.load import load_audio, load_data
from erc_jax.data.targets import ZERO_SHOT
from erc_jax.data.ties import ALL_TIES
from erc_jax.encoders.conformer_weights import check_asked
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.errors import UserError
from erc_jax.files import replacing
from erc_jax.inference.predictor import load
from erc_jax.model import complete, pretrains, reads_votes
from erc_jax.settings import Settings, SpeechSettings, TextSettings
from erc_jax.training.description import describe
from erc_jax.training.loop import fit
from erc_jax.training.trainer import Trainer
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
    hosts.join()
    workdir = Workdir(path, training=True)
    with devices.arranged(settings.mesh.fsdp), workdir.locked():
        workdir.check_ours()
        fresh = not workdir.has_progress
        try:
            stages = _prepare(settings, workdir)
        except BaseException:
            if fresh and hosts.leads():
                workdir.clear()
            raise
        try:
            while stages:
                _finish(stages.pop(0))
        except (jax.errors.JaxRuntimeError, MemoryError) as error:
            if not isinstance(error, MemoryError) and not re.search("RESOURCE_EXHAUSTED|Out of memory", str(error)):
                raise
            raise UserError(
                "out of memory; run again with train.rematerialise=true or a larger mesh.fsdp, or lower "
                "train.batch_size, which needs a new --workdir if this one has a checkpoint"
            ) from error
        return workdir.metrics()


@contextlib.contextmanager
def rehearsal(settings: Settings) -> Iterator[dict[str, Trainer]]:
    """Fetches and checks all that a run needs, and yields each stage's trainer, without a workdir to keep."""
    cache_dir().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_dir()) as folder, devices.arranged(settings.mesh.fsdp):
        yield {each.workdir.path.name: each.trainer for each in _prepare(settings, Workdir(Path(folder, "final")))}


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
        workdir.change(workdir.clear)
    workdir.change(lambda: workdir.write_manifest(manifest))
    if hosts.on_any(not (workdir.path / "manifest.json").exists()):
        raise UserError(f"{workdir} is not one folder to every host; use a shared file system, or a gs:// address")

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
            _make(workdir, folder, functools.partial(import_encoder, each, seed=settings.seed))
        stored[name] = StoredEncoder(folder)
    head, begun = None, workdir.steps("checkpoints") or workdir.steps("best")
    if not begun and (rated := next((each for each in settings.objectives.values() if each.kind == "rated"), None)):
        if not (name := (rated.model_extra or {})["start_from"] or getattr(settings.encoder, "start_from", "")):
            raise UserError("the rated objective goes on from a categorical run; give one as encoder.start_from")
        head = earlier(name, "start_from")
        if not (anchors := head.manifest().task.anchors):
            raise UserError(f"start_from names {head}, which was not trained with the emd objective")
        manifest = manifest.model_copy(update={"task": dataclasses.replace(manifest.task, anchors=anchors)})
        workdir.change(lambda: workdir.write_manifest(manifest))
    trainer, teacher = Trainer(manifest, stored, corpus.splits["train"]), None
    if trainer.taught_by and not workdir.teacher.exists():
        teacher = earlier(trainer.taught_by, "teacher")
        if (theirs := teacher.manifest().task.labels) != manifest.task.labels:
            raise UserError(f"the teacher {teacher} has other labels than this data: {', '.join(theirs) or 'none'}")
    return [*stages, _Stage(workdir, corpus, trainer, sources, teacher, head)]


def _make(workdir: Workdir, path: Path, write: Callable[[Path], object]) -> None:
    """Adds a file or folder to the workdir, whole or not at all."""

    def make() -> None:
        with replacing(path) as draft:
            write(draft)

    workdir.change(make)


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
        tuned = functools.partial(StoredEncoder(source.encoder("main")).copy_tuned, source.best())
        _make(workdir, workdir.encoder(name), tuned)
        trainer.stored[name] = StoredEncoder(workdir.encoder(name))
    if stage.teacher:
        _make(workdir, workdir.teacher, functools.partial(np.save, arr=trainer.ask(load(stage.teacher))))
    if trainer.taught_by:
        trainer.learn_from(np.load(workdir.teacher))
    if stage.head:
        trainer.inherit(trees.restore(stage.head.best()))
    fit(trainer, splits["dev"], workdir)
    scores = workdir.metrics()
    wanted = ["dev", "test", ALL_TIES, ZERO_SHOT] if trainer.settings.data.score_test else ["dev"]
    judged = {}
    if pretrains(trainer.settings):
        scores = {"dev": workdir.chosen()["dev"]}
    elif unscored := [split for split in wanted if split in splits and split not in scores]:
        predictor = load(workdir, known=trainer.frozen)
        judged = {split: predictor.judge(splits[split]) for split in unscored}

    def record() -> None:
        for split, (_, predictions) in judged.items():
            workdir.write_held_out(split, splits[split], bool(trainer.settings.speech_encoders))
            workdir.write_predictions(split, predictions)
        workdir.write_metrics(scores | {split: each[0] for split, each in judged.items()})
        shutil.rmtree(workdir.path / "checkpoints", ignore_errors=True)

    workdir.change(record)
