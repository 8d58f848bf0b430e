"""A sweep's results as Markdown and CSV."""

import csv
import io
import re
import statistics
from collections.abc import Sequence
from typing import Any

from sklearn.metrics import f1_score

from erc_jax.data.targets import ZERO_SHOT
from erc_jax.data.ties import ALL_TIES
from erc_jax.errors import UserError
from erc_jax.experiments.results import predictions
from erc_jax.experiments.sweep import Group
from erc_jax.reporting.formats import MISSING, is_percentage, metric_value
from erc_jax.workdir import Workdir

_SPLITS = ("dev", "test", ALL_TIES, ZERO_SHOT)


def _scores(workdir: Workdir) -> dict[tuple[str, str], float]:
    """By split and metric, with each class's F1 as `f1_LABEL`."""
    found: dict[tuple[str, str], float] = {}
    labels = workdir.manifest().task.labels
    for split, scores in workdir.metrics().items():
        found |= {(split, name): value for name, value in scores.items()}
        if labels and "micro_f1" in scores:
            own = predictions(workdir, split)
            each = f1_score(own["truth"], own["guess"], labels=range(len(labels)), average=None, zero_division=0)
            found |= {(split, f"f1_{label}"): float(value) for label, value in zip(labels, each, strict=True)}
    return found


class Table:
    """The finished runs of some groups, of which each has at least one."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self._rows: list[tuple[dict[str, str], dict[int, dict[tuple[str, str], float]]]] = []
        self._selected: list[str] = []
        for group in groups:
            manifest = Workdir(next(iter(group.runs))).manifest()
            facts = {"config": group.config, **group.values, "context": manifest.settings.context.kind}
            facts["reads later turns"] = "yes" if manifest.reads_later_turns else "no"
            self._rows.append((facts, {each.seed: _scores(Workdir(path)) for path, each in group.runs.items()}))
            self._selected += manifest.select.split("+")
        self._columns = list(dict.fromkeys(key for _, runs in self._rows for run in runs.values() for key in run))

    def markdown(self, metrics: Sequence[str] = ()) -> str:
        """Mean ± deviation of `metrics`, by default those that chose the checkpoints."""
        known = list(dict.fromkeys(name for _, name in self._columns))
        if unknown := [name for name in metrics if name not in known]:
            raise UserError(f"the runs have no metric {unknown[0]!r}; they have {', '.join(known)}")
        columns = [(split, name) for name in dict.fromkeys(metrics or self._selected) for split in _SPLITS]
        columns = [column for column in columns if column in self._columns]
        lines = [[*self._rows[0][0], "seeds", *map(" ".join, columns)]]
        for facts, runs in self._rows:
            cells = []
            for column in columns:
                like = "accuracy" if column[1].startswith("f1_") or is_percentage(column[1]) else column[1]
                cells.append(" ± ".join(metric_value(x, like) for x in _summary(runs, column) if x is not None))
            lines.append([*facts.values(), ", ".join(map(str, runs)), *(cell or MISSING for cell in cells)])
        head, *body = (f"| {' | '.join(map(_escape, line))} |" for line in lines)
        return "\n".join([head, "|-" * len(lines[0]) + "|", *body]) + "\n"

    def summary_csv(self) -> str:
        """A row for each group, with the mean and deviation of every metric, as fractions."""
        names = [f"{split} {name} {what}" for split, name in self._columns for what in ("mean", "deviation")]
        rows = [
            [*facts.values(), len(runs), *(x for column in self._columns for x in _summary(runs, column))]
            for facts, runs in self._rows
        ]
        return _csv([[*self._rows[0][0], "runs", *names], *rows])

    def runs_csv(self) -> str:
        """A row for each run."""
        rows = [
            [*facts.values(), seed, *map(run.get, self._columns)]
            for facts, runs in self._rows
            for seed, run in runs.items()
        ]
        return _csv([[*self._rows[0][0], "seed", *map(" ".join, self._columns)], *rows])


def _summary(runs: dict[int, dict[tuple[str, str], float]], column: tuple[str, str]) -> tuple[float | None, ...]:
    """The mean and the sample standard deviation, where there are enough runs."""
    values = [run[column] for run in runs.values() if column in run]
    return statistics.fmean(values) if values else None, statistics.stdev(values) if len(values) > 1 else None


def _escape(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _csv(rows: Sequence[Sequence[Any]]) -> str:
    def inert(cell: Any) -> Any:
        """A spreadsheet would run text that begins like a formula."""
        return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-](?![\d.]+$)", cell) else cell

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return text.getvalue()
