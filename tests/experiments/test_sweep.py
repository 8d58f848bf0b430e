"""Sweeps and comparisons, from the command line."""

import csv
import json
import shutil
import statistics

import pytest

from erc_jax.main import main
from erc_jax.training.trainer import Trainer
from erc_jax.workdir import Workdir
from tests import tiny

GOOD, IDLE = "custom,train.learning_rate=1e-2", "custom,train.learning_rate=1e-9"


@pytest.fixture(scope="module")
def command(changes):
    rest = {key: value for key, value in changes.items() if key != "train.learning_rate"}
    return [
        "--mode=sweep",
        "--config=custom",
        "--sweep.seed=0,1",
        "--sweep.train.learning_rate=1e-2,1e-9",
        *tiny.flags(rest),
    ]


@pytest.fixture(scope="module")
def swept(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    assert main([*command, f"--workdir={folder}"]) == 0
    return folder


def scores(folder):
    return [Workdir(folder / f"seed-{seed}").metrics()["test"]["weighted_f1"] for seed in (0, 1)]


def test_the_tables_have_each_groups_mean_and_deviation(swept):
    with open(swept / "sweep.csv") as file:
        rows = list(csv.DictReader(file))
    for row, group, line in zip(rows, (GOOD, IDLE), (swept / "sweep.md").read_text().splitlines()[2:], strict=True):
        mean, deviation = statistics.mean(scores(swept / group)), statistics.stdev(scores(swept / group))
        assert float(row["test weighted_f1 mean"]) == pytest.approx(mean)
        assert float(row["test weighted_f1 deviation"]) == pytest.approx(deviation)
        assert line.endswith(f"| {100 * mean:.1f} ± {100 * deviation:.1f} |")
    assert len((swept / "sweep-runs.csv").read_text().splitlines()) == 5
    assert not list(swept.rglob("checkpoints"))


def test_finished_runs_are_skipped(swept, command, monkeypatch, capsys):
    monkeypatch.delattr(Trainer, "step")
    assert main([*command, f"--workdir={swept}"]) == 0
    assert capsys.readouterr().out == (swept / "sweep.md").read_text() + "\n" + (swept / "sweep.csv").read_text()


def test_a_changed_run_is_set_aside_and_a_failed_one_named(swept, command, tmp_path, capsys):
    folder = shutil.copytree(swept, tmp_path / "sweep")
    more = ["--sweep.seed=0", "--sweep.train.learning_rate=1e-2,1e30", "--config.train.max_steps=3"]
    assert main([*command, *more, f"--workdir={folder}"]) == 2
    out, err = capsys.readouterr()
    assert "1 of the runs failed" in err
    assert "1e-2" in out
    assert "1e30" not in out
    assert Workdir(folder / GOOD / "superseded/seed-0.1").metrics() == Workdir(swept / GOOD / "seed-0").metrics()
    assert Workdir(folder / GOOD / "seed-0").history()[-1]["step"] == 3


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--sweep.train.speed=1,2", "unknown key config.train.speed"),
        ("--sweep.seed=0,0", "twice"),
        ("--sweep.train.epochs=1,2", "both swept and set"),
        ("--sweep.train.learning_rate=1e-2,fast", "'fast'"),
    ],
)
def test_every_run_is_checked_before_the_first(flag, cause, command, tmp_path, refused):
    assert cause in refused(*command, flag, f"--workdir={tmp_path / 'sweep'}")
    assert not (tmp_path / "sweep").exists()


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict"), [(GOOD, IDLE, "better"), (IDLE, GOOD, "worse"), (IDLE, IDLE, "within noise")]
)
def test_comparing_groups(ours, theirs, verdict, swept, capsys):
    assert main(["--mode=compare", f"--workdir={swept / ours}", f"--against={swept / theirs}"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["difference"] == pytest.approx(
        statistics.mean(scores(swept / ours)) - statistics.mean(scores(swept / theirs))
    )
    assert found["verdict"] == verdict


def test_runs_on_other_data_are_not_paired(swept, tmp_path, refused):
    other = shutil.copytree(swept / GOOD / "seed-0", tmp_path / "other")
    Workdir(other).write_held_out("test", tiny.conversations(6, 9))
    assert "different test data" in refused("--mode=compare", f"--workdir={swept / GOOD}", f"--against={other}")
