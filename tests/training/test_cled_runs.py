"""Objectives with state: resuming, several devices, and data that lacks what they expect."""

import os
import subprocess
import sys

import numpy as np
import pytest

import erc_jax
from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.tables import read_table
from erc_jax.workdir import Workdir
from tests import tiny
from tests.objectives.test_own_objective import MODULE
from tests.training.test_run import at_step, interrupt, parameters


@pytest.fixture
def small(changes):
    own = {key: value for key, value in changes.items() if key.startswith(("data.", "encoder.name", "precision"))}
    rows = {"encoder.piece_tokens": 64, "encoder.row_tokens": 64}
    return own | rows | {"train.batch_size": 8, "train.epochs": 3, "train.checkpoint_every": 1}


def broken_and_whole(config, changes, folder, monkeypatch):
    """Two workdirs, of which the first was interrupted in its second epoch."""
    erc_jax.train(config, folder / "whole", changes)
    with monkeypatch.context() as patch:
        at_step(patch, Workdir(folder / "whole").history()[0]["step"] + 1, interrupt)
        with pytest.raises(KeyboardInterrupt):
            erc_jax.train(config, folder / "broken", changes)
    at_step(monkeypatch, 0, interrupt)
    erc_jax.train(config, folder / "broken", changes)
    return folder / "broken", folder / "whole"


def test_a_loss_from_outside_the_package_joins_compm_with_cled(small, tmp_path, write, monkeypatch):
    monkeypatch.syspath_prepend(write("own/my_objectives.py", MODULE).parent)
    own = {"objectives.pull.kind": "my_objectives:Pull", "objectives.pull.target": "-5"}
    broken, whole = broken_and_whole("cled:compm", small | own, tmp_path, monkeypatch)
    assert Workdir(broken).history() == Workdir(whole).history()
    assert (parameters(broken) == parameters(whole)).all()
    first = erc_jax.load(broken).predict(read_table(small["data.dev"]))[0][0]
    assert first["level"] < 0
    assert "emotion" in first


def test_pools_and_the_curriculum_survive_a_resumption(small, tmp_path, monkeypatch):
    own = {"objectives.emotion.pool": 8, "objectives.emotion.support": 2}
    broken, whole = broken_and_whole("cled:spcl", small | own, tmp_path, monkeypatch)
    assert Workdir(broken).history() == Workdir(whole).history()
    assert (parameters(broken) == parameters(whole)).all()


def test_the_contrast_set_is_the_whole_batch_on_several_devices(changes, tmp_path):
    changes = changes | {"train.batch_size": 3, "train.max_steps": 3}
    erc_jax.train("cled", tmp_path / "one", changes)
    flags = ["--config=cled", f"--workdir={tmp_path / 'three'}", *tiny.flags(changes)]
    devices = {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-m", "erc_jax.main", *flags], env=os.environ | devices, check=True)
    one, three = (Workdir(tmp_path / name).history()[0]["loss"] for name in ("one", "three"))
    assert three == pytest.approx(one, rel=1e-4)


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"train.accumulate": 2}, "train.accumulate would split them"),
        ({"objectives.cled.neutral": "calm"}, "no class 'calm'; set its `neutral` to one of anger, joy, neutral"),
        ({"objectives.cled.layers": "1+3"}, "has layer 3, but the encoder has 2"),
        ({"encoder.frozen": True, "train.batch_unit": "turns"}, "nothing that makes them is trained"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(more, cause, changes, tmp_path, refusal):
    assert cause in refusal(erc_jax.train, "cled", tmp_path / "run", changes | more)
    assert not (tmp_path / "run").exists()


def test_no_neutral_class_and_no_positive_pair(changes, tmp_path):
    train = tiny.write_table(tmp_path / "own.csv", [Conversation(x, (Turn("a", x, x),)) for x in ("joy", "anger")])
    own = {"data.train": train, "data.dev": train, "data.test": "", "objectives.cled.neutral": "", "train.epochs": 2}
    erc_jax.train("cled:no_virtual", tmp_path / "run", changes | own)
    assert np.isfinite(parameters(tmp_path / "run")).all()
