"""Runs configs over seeds and values, each run in a workdir of its own."""

import dataclasses
import gc
import hashlib
import itertools
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import jax

from erc_jax.config import to_settings
from erc_jax.errors import UserError
from erc_jax.model import complete
from erc_jax.settings import Settings
from erc_jax.training import run
from erc_jax.workdir import Workdir

_log = logging.getLogger(__name__)
MOST_RUNS = 1000


@dataclasses.dataclass(frozen=True)
class Group:
    """Runs that differ only in their seeds."""

    config: str
    values: dict[str, str]
    runs: dict[Path, Settings]


def plan(
    folder: Path, configs: Sequence[str], values: Mapping[str, Sequence[str]], changes: Mapping[str, str]
) -> list[Group]:
    """A group for each config and combination of `values`, whose key `seed` gives the seeds. All are checked."""
    if both := sorted(values.keys() & changes.keys()):
        raise UserError(f"{both[0]} is both swept and set; keep one")
    varied = {key: each for key, each in values.items() if key != "seed"}
    seeds = [{"seed": seed} for seed in values.get("seed", ())] or [{}]
    combinations = list(itertools.islice(itertools.product(configs, *varied.values()), MOST_RUNS + 1))
    if len(combinations) * len(seeds) > MOST_RUNS:
        raise UserError(f"a sweep has at most {MOST_RUNS} runs")
    groups = []
    for config, *chosen in combinations:
        own, (file, colon, options) = dict(zip(varied, chosen, strict=True)), config.partition(":")
        settings = [complete(to_settings(config, {**changes, **own, **seed})) for seed in seeds]
        title = Path(file).stem + colon + options
        place = folder / _folder_name(title, own)
        groups.append(Group(title, own, {place / f"seed-{each.seed}": each for each in settings}))
    if len({path for group in groups for path in group.runs}) < len(groups) * len(seeds):
        raise UserError("the sweep has the same config's name, value or seed twice")
    return groups


def _folder_name(config: str, values: Mapping[str, str]) -> str:
    name = ",".join([config.replace(":", "-"), *(f"{key}={value}" for key, value in values.items())])
    safe = re.sub(r"[^\w.,=+-]", "_", name, flags=re.ASCII)[:150]
    return name if safe == name else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def train_all(groups: Sequence[Group], part: str = "") -> dict[Path, str]:
    """Finishes every run that it can, and returns why the others failed. The `part` I/N is every Nth, from the Ith."""
    if not (share := re.fullmatch(r"(\d+)/(\d+)", part or "0/1")) or int(share[1]) >= int(share[2]):
        raise UserError(f"--part is {part!r}; give I/N, with I from 0 to N - 1")
    failures = {}
    runs = [each for group in groups for each in group.runs.items()][int(share[1]) :: int(share[2])]
    for number, (path, settings) in enumerate(runs, 1):
        _log.info("Run %d of %d: %s", number, len(runs), path)
        try:
            _train(settings, path)
        except UserError as error:
            failures[path] = str(error)
            _log.info("It failed: %s", error)
        jax.clear_caches()
        gc.collect()
    return failures


def _train(settings: Settings, path: Path) -> None:
    try:
        run.train(settings, path)
    except run.AnotherRunError:
        shelf = path.parent / "superseded"
        shelf.mkdir(exist_ok=True)
        old = next(each for i in itertools.count(1) if not (each := shelf / f"{path.name}.{i}").exists())
        _log.info("Its settings or data have changed. The old run is now %s.", path.rename(old))
        run.train(settings, path)
    Workdir(path).drop_stage_weights()
