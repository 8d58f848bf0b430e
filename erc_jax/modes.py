"""What each mode of the command line does. Heavy imports wait until the input has been checked."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import erc_jax
from erc_jax.data.conversation import AXES, Conversation
from erc_jax.data.lexicon import Lexicon
from erc_jax.data.tables import read_table
from erc_jax.data.targets import check_targets, read_targets
from erc_jax.data.text_features import TextFeatures
from erc_jax.errors import UserError
from erc_jax.files import replacing
from erc_jax.settings import DataSettings, validate


def train(workdir: str, config: str, changes: Mapping[str, str] | None = None) -> None:
    from erc_jax.config import to_settings

    settings = to_settings(config, changes)
    example = read_table(settings.data.example) if settings.data.example else []
    from erc_jax import hosts
    from erc_jax.training import run

    scores = run.train(settings, workdir)
    if not hosts.leads():
        return
    print(json.dumps(scores, indent=2), flush=True)
    if example and not hosts.several():
        from erc_jax.reporting.terminal import show_example

        print(show_example(erc_jax.load(workdir).predict(example), workdir, settings.data.example), file=sys.stderr)


def prepare(config: Sequence[str], changes: Mapping[str, str] | None = None) -> None:
    from erc_jax.config import to_settings
    from erc_jax.training.run import rehearsal

    for each in config:
        with rehearsal(to_settings(each, {**(changes or {}), "mesh.fsdp": 1})):
            print(f"{each} can now run with no network, if HF_HUB_OFFLINE=1 is set.")


def plan(config: str, changes: Mapping[str, str] | None = None, devices: int = 0) -> None:
    import jax

    from erc_jax.config import to_settings

    settings = to_settings(config, changes)
    if devices:
        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_num_cpu_devices", devices)
    from erc_jax.training.footprint import footprint
    from erc_jax.training.run import rehearsal

    with rehearsal(settings) as stages:
        print(json.dumps({name: footprint(trainer) for name, trainer in stages.items()}, indent=2))


def evaluate(workdir: str, input: str = "", features: str = "", scale: str = "", **options: Any) -> None:
    if (features or scale) and not input:
        raise UserError(f"--{'features' if features else 'scale'} goes with --input")
    from erc_jax.model import reads_votes
    from erc_jax.workdir import Workdir

    folder = Workdir(workdir)
    task, settings = folder.manifest().task, folder.manifest().settings
    scores: dict[str, Any]
    if input:
        dimensional = bool(task.anchors and task.labels)
        if scale and not task.bounded:
            raise UserError("--scale is for a model trained on rated valence, arousal and dominance")
        data = validate(DataSettings, settings.data.model_dump() | ({"scale": scale} if scale else {}), "data")
        if dimensional:  # Pearson's r needs no scale.
            conversations = read_table(input, labelled=True, extras=("several", "scores"))
        else:
            conversations = read_targets(input, data, reads_votes(settings))
        if not dimensional or any(turn.emotions for each in conversations for turn in each.turns):
            conversations = check_targets(conversations, Path(input), task.labels, task.scores, task.several)
        conversations, model = _with_features(conversations, features), erc_jax.load(workdir, **options)
        with _naming(input):
            scores = model.score(conversations)
    else:
        splits, model = folder.scored_splits(), erc_jax.load(workdir, **options)
        scores = {split: model.score(folder.held_out(split)) for split in splits}
    print(json.dumps(scores, indent=2))


def predict(workdir: str, input: str, output: str = "", features: str = "", lexicon: str = "", **options: Any) -> None:
    conversations, words = _with_features(read_table(input), features), Lexicon(lexicon) if lexicon else None
    if Path(output).suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet"):
        raise UserError(f"{output}: predictions are JSON Lines; name the file .jsonl")
    with _writing(output, workdir, input) as stream:
        model = erc_jax.load(workdir, **options)
        if words and not (model.manifest.task.anchors or model.manifest.task.bounded):
            raise UserError("--lexicon is for a model that gives valence, arousal and dominance; see the vad config")
        with _naming(input):
            found = model.predict(conversations)
        predictions = [row for each in found for row in each]
        if words:
            for row, nearest in zip(
                predictions, words.nearest([[row[x] for x in AXES] for row in predictions]), strict=True
            ):
                row["words"] = nearest
        lines = [each.turns[row["turn"]].line for each, rows in zip(conversations, found, strict=True) for row in rows]
        for i in sorted(range(len(lines)), key=lines.__getitem__):
            stream.write(json.dumps(predictions[i]) + "\n")


def report(workdir: str, output: str = "") -> None:
    from erc_jax.reporting.gather import gather
    from erc_jax.reporting.report import render
    from erc_jax.workdir import Workdir

    folder = Workdir(workdir)
    split = "test" if "test" in folder.scored_splits() else "dev"
    output = output or ("report.html" if "://" in workdir else str(folder.path / "report.html"))
    with _writing(output, workdir) as stream:
        stream.write(render(gather(folder, split)))
    print(output)


def sweep(
    workdir: str,
    config: Sequence[str],
    changes: Mapping[str, str] | None = None,
    values: Mapping[str, str] | None = None,
    metrics: str = "",
    part: str = "",
) -> None:
    from erc_jax.experiments import sweep
    from erc_jax.experiments.tables import Table

    folder = Path(workdir).expanduser()
    if "://" in workdir or os.environ.get("ERC_JAX_HOSTS"):
        raise UserError("a sweep needs a folder and one host; to share it among machines, give each a --part")
    if (folder / "manifest.json").exists():
        raise UserError(f"{folder} is one run's workdir; give the sweep a folder of its own")
    groups = sweep.plan(folder, config, {key: _listed(each) for key, each in (values or {}).items()}, changes or {})
    failures = sweep.train_all(groups, part)
    for group in groups:
        for path in failures:
            group.runs.pop(path, None)
    if not part and (finished := [group for group in groups if group.runs]):
        table = Table(finished)
        files = {"sweep.md": table.markdown(_listed(metrics) if metrics else ())}
        files |= {"sweep.csv": table.summary_csv(), "sweep-runs.csv": table.runs_csv()}
        for name, text in files.items():
            with replacing(folder / name) as draft:
                draft.write_text(text, encoding="utf-8")
        print(files["sweep.md"], files["sweep.csv"], sep="\n", end="")
    if failures:
        path, cause = next(iter(failures.items()))
        raise UserError(f"{len(failures)} of the runs failed and are in no table. The first is {path}: {cause}")


def compare(workdir: str, against: str, **options: str) -> None:
    from erc_jax.experiments import compare

    print(json.dumps(compare.compare(workdir, against, **options), indent=2))


def _with_features(conversations: list[Conversation], file: str) -> list[Conversation]:
    return TextFeatures(Path(file).expanduser()).add_to(conversations) if file else conversations


def _listed(words: str) -> list[str]:
    return [word.strip() for word in words.split(",")]


@contextlib.contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{file}, {error}") from None


@contextlib.contextmanager
def _writing(output: str, workdir: str, input: str = "") -> Iterator[TextIO]:
    """Opens `output` before the work is done, and replaces an old file only when it has succeeded."""
    from erc_jax.workdir import Workdir

    folder, path = Workdir(workdir), Path(output).expanduser()
    folder.manifest()
    if not output:
        yield sys.stdout
        return
    if path.is_dir():
        raise UserError(f"{output} is a folder; --output names a file")
    if input and path.exists() and path.samefile(Path(input).expanduser()):
        raise UserError(f"{output} is the input; choose another --output")
    if folder.owns(path):
        raise UserError(f"{output} is part of the workdir; choose another --output")
    # A pipe or a device is written in place.
    place = contextlib.nullcontext(path) if path.exists() and not path.is_file() else replacing(path)
    with place as draft, draft.open("w", encoding="utf-8") as stream:
        yield stream
