"""Real processes that are killed, and checkpoints that are damaged or can't be written."""

import errno
import json
import os
import random
import shutil
import time

import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest

import erc_jax
from erc_jax import trees
from erc_jax.workdir import Workdir
from tests.cluster import finish, start, start_two, wait_for
from tests.training.test_run import at_step, interrupt, parameters

KILLS = int(os.environ.get("ERC_JAX_TEST_KILLS", 4))


def newest(folder):
    return max((int(path.name) for path in Workdir(folder).steps("checkpoints")), default=0)


def test_kills_and_a_sigterm_end_in_the_unbroken_runs_parameters(changes, tmp_path):
    changes = changes | {"train.epochs": 4 + KILLS, "train.checkpoint_every": 2, "train.learning_rate": 1e-3}
    finish([start("custom", tmp_path / "whole", changes)])
    folder, generator, during_a_save = tmp_path / "broken", random.Random(0), 0
    process = start("custom", folder, changes)
    assert wait_for(lambda: newest(folder), process)
    process.terminate()
    assert "Training resumes" in finish([process], 143)[0][1]
    for kill in range(KILLS):
        process, before = start("custom", folder, changes), newest(folder)
        if kill % 4 == 3:  # While it starts.
            time.sleep(generator.uniform(0, 3))
        else:
            assert wait_for(lambda before=before: newest(folder) > before, process)
            time.sleep(generator.uniform(0, 0.1))
            assert kill % 2 or wait_for(lambda: list(folder.glob("checkpoints/.draft*")), process)
        process.kill()
        finish([process], -9)
        during_a_save += bool(list(folder.glob("checkpoints/.draft*")))
    finish([start("custom", folder, changes)])
    assert during_a_save
    assert Workdir(folder).history() == Workdir(tmp_path / "whole").history()
    assert (parameters(folder) == parameters(tmp_path / "whole")).all()


def test_two_hosts_survive_a_kill_and_agree_with_one(changes, tmp_path):
    changes = changes | {
        "train.batch_size": 2,
        "train.epochs": 4,
        "train.checkpoint_every": 2,
        "train.learning_rate": 1e-3,
    }
    expected, split = erc_jax.train("cled", tmp_path / "one", changes), changes | {"mesh.fsdp": 2}
    first, second = start_two("cled", tmp_path / "two", split)
    try:
        assert wait_for(lambda: newest(tmp_path / "two"), first, second)
    finally:
        second.kill()
    finish([first, second], None, seconds=120)
    shutil.copytree(tmp_path / "two", tmp_path / "resumed")
    (out, err), (silent, _) = finish(start_two("cled", tmp_path / "two", split))
    assert "Resuming from step" in err
    assert "weighted_f1" not in silent
    for found in (json.loads(out[out.index("{") :]), erc_jax.train("cled", tmp_path / "resumed", changes)):
        assert found["test"] == pytest.approx(expected["test"], abs=1e-3)
    for name in ("two", "resumed"):
        losses = [[entry["loss"] for entry in Workdir(tmp_path / each).history()] for each in (name, "one")]
        np.testing.assert_allclose(*losses, rtol=1e-4)


def test_two_hosts_share_the_listening(listener, speech, tmp_path):
    finish(start_two("evidential", tmp_path / "run", speech, ERC_JAX_CACHE=str(tmp_path / "cache")))
    assert Workdir(tmp_path / "run").metrics()["test"] == pytest.approx(Workdir(listener).metrics()["test"], abs=1e-3)


def test_a_damaged_checkpoint_or_a_full_disk_costs_no_earlier_one(
    trained, changes, tmp_path, monkeypatch, refusal, caplog
):
    changes = changes | {"train.checkpoint_every": 5}
    with monkeypatch.context() as patch:
        at_step(patch, 13, interrupt)
        with pytest.raises(KeyboardInterrupt):
            erc_jax.train("custom", tmp_path, changes)
    weights = trees.restore(tmp_path / "checkpoints/10")["params"]["encoders_main"]["transformer"]
    some = weights["position_embeddings"][5].tobytes()
    for path in (tmp_path / "checkpoints/10").rglob("d/*"):
        path.write_bytes(path.read_bytes().replace(some, some[::-1]))

    def full(self, folder, tree):
        (folder / "part").mkdir(parents=True)
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(ocp.Checkpointer, "save", full)
        assert "is the disk full?" in refusal(erc_jax.train, "custom", tmp_path, changes)
    assert "checkpoints/10: the checkpoint is damaged" in caplog.text
    erc_jax.train("custom", tmp_path, changes)
    assert (parameters(tmp_path) == parameters(trained)).all()


def test_running_out_of_memory_names_a_setting_and_the_rerun_is_accepted(changes, tmp_path, monkeypatch, refusal):
    changes = changes | {"train.checkpoint_every": 2, "train.max_steps": 4}
    with monkeypatch.context() as patch:

        def exhaust(_):
            raise jax.errors.JaxRuntimeError("RESOURCE_EXHAUSTED: Out of memory allocating 1 bytes.")

        at_step(patch, 3, exhaust)
        assert "train.rematerialise=true" in refusal(erc_jax.train, "custom", tmp_path, changes)
    at_step(monkeypatch, 0, interrupt)
    assert "test" in erc_jax.train("custom", tmp_path, changes | {"train.rematerialise": True})
