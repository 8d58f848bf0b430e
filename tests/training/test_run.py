"""Selection, resuming, reruns and failures."""

import json
import os
import shutil
import subprocess
import sys

import jax
import numpy as np
import pytest
from tensorboardX.proto.event_pb2 import Event

import erc_jax
from erc_jax import trees
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.training.trainer import Trainer
from erc_jax.workdir import Workdir
from tests import tiny


def parameters(workdir):
    return np.concatenate([leaf.ravel() for leaf in jax.tree.leaves(trees.restore(Workdir(workdir).best()))])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def at_step(monkeypatch, when, act):
    step = Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self, state, n: step(self, act(state) if n == when else state, n))


def interrupt(_):
    raise KeyboardInterrupt


def test_it_learns_and_keeps_the_best_on_dev(trained):
    workdir = Workdir(trained)
    scores = [entry["dev"]["weighted_f1"] for entry in workdir.history()]
    assert len(scores) == 6
    assert workdir.best().name == str(workdir.history()[np.argmax(scores)]["step"])
    assert workdir.steps("best") == [workdir.best()]
    assert workdir.metrics()["dev"]["weighted_f1"] == max(scores)
    assert workdir.metrics()["test"]["weighted_f1"] > 0.8


def test_tensorboard_has_the_scalars(trained):
    [file] = (trained / "tensorboard").iterdir()
    data, found = file.read_bytes(), []
    while data:
        size = int.from_bytes(data[:8], "little")
        event, data = Event.FromString(data[12 : 12 + size]), data[16 + size :]
        found += [(value.tag, event.step) for value in event.summary.value]
    steps = [entry["step"] for entry in Workdir(trained).history()]
    assert [step for tag, step in found if tag == "dev/weighted_f1"] == steps
    assert [step for tag, step in found if tag == "train/loss"] == list(range(1, steps[-1] + 1))


def test_a_resumed_run_is_the_same_run(trained, changes, tmp_path, monkeypatch):
    changes = changes | {"train.checkpoint_every": 5}
    with monkeypatch.context() as patch:
        at_step(patch, 13, interrupt)
        with pytest.raises(KeyboardInterrupt):
            erc_jax.train("custom", tmp_path, changes)
    assert [path.name for path in Workdir(tmp_path).steps("checkpoints")] == ["5", "10"]
    at_step(monkeypatch, 9, interrupt)  # Shows that it does not begin again.
    assert erc_jax.train("custom", tmp_path, changes) == Workdir(trained).metrics()
    assert Workdir(tmp_path).history() == Workdir(trained).history()
    assert (parameters(tmp_path) == parameters(trained)).all()


def test_a_loss_that_is_not_finite_stops_the_run(changes, tmp_path, monkeypatch, refusal):
    at_step(monkeypatch, 4, lambda state: state._replace(params=jax.tree.map(lambda x: x * np.nan, state.params)))
    message = refusal(erc_jax.train, "custom", tmp_path, changes | {"train.checkpoint_every": 1})
    assert "the loss is not finite at step 5" in message
    kept = Workdir(tmp_path).steps("checkpoints")[-1]
    assert kept.name == "4"
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(trees.restore(kept)))
    assert not (tmp_path / "metrics.json").exists()


def test_a_rerun_trains_nothing_and_names_what_differs(trained, changes, tmp_path, monkeypatch, refusal):
    workdir = shutil.copytree(trained, tmp_path / "run")
    before = contents(workdir)
    at_step(monkeypatch, 0, interrupt)
    assert erc_jax.train("custom", workdir, changes) == Workdir(trained).metrics()
    assert "seed was 0 and is now 1" in refusal(erc_jax.train, "custom", workdir, changes | {"seed": 1})
    other = tiny.write_table(tmp_path / "test.csv", tiny.conversations(6, 9))
    assert "data.test has changed" in refusal(erc_jax.train, "custom", workdir, changes | {"data.test": other})
    assert contents(workdir) == before
    moved = shutil.copy(changes["data.train"], tmp_path / "moved.csv")
    assert erc_jax.train("custom", workdir, changes | {"data.train": str(moved)}) == Workdir(trained).metrics()


def test_test_can_wait_until_the_choice_is_made(trained, changes, tmp_path):
    assert list(erc_jax.train("custom", tmp_path, changes | {"data.score_test": False})) == ["dev"]
    assert erc_jax.train("custom", tmp_path, changes) == Workdir(trained).metrics()


def test_patience_ends_a_run_that_has_stalled(changes, tmp_path):
    erc_jax.train(
        "custom", tmp_path, changes | {"train.patience": 2, "train.learning_rate": 1e-12, "train.bias_learning_rate": 0}
    )
    assert [entry["best"] for entry in Workdir(tmp_path).history()] == [True, False, False]


def test_two_runs_cannot_share_a_workdir(changes, tmp_path, refusal):
    with Workdir(tmp_path).locked():
        assert "in use by another run" in refusal(erc_jax.train, "custom", tmp_path, changes)


def test_weights_overwritten_through_a_link_are_noticed(changes, tmp_path, refusal):
    source = shutil.copytree(changes["encoder.name"], tmp_path / "encoder")
    erc_jax.train("custom", tmp_path / "run", changes | {"encoder.name": str(source)})
    assert (source / "model.safetensors").samefile(tmp_path / "run/encoders/main/model.safetensors")
    with open(source / "model.safetensors", "r+b") as file:
        file.seek(8 + int.from_bytes(file.read(8), "little"))
        file.write(bytes((source / "model.safetensors").stat().st_size - file.tell()))
    assert "weights have changed" in refusal(erc_jax.load, tmp_path / "run")


def test_a_frozen_encoder_runs_once_for_the_same_turns(trained, changes, tmp_path, monkeypatch):
    monkeypatch.setenv("ERC_JAX_CACHE", str(tmp_path / "cache"))
    calls, encode = [], TurnEncoder.__call__
    monkeypatch.setattr(TurnEncoder, "__call__", lambda *given: calls.append(given) or encode(*given))
    changes = changes | {"encoder.frozen": True, "train.batch_unit": "turns", "train.batch_size": 32}

    def encodings(name, more):
        calls.clear()
        erc_jax.train("custom", tmp_path / name, changes | more)
        return len(calls)

    assert encodings("first", {}) == 3
    monkeypatch.setenv("ERC_JAX_CACHE", str(shutil.copytree(tmp_path / "cache", tmp_path / "moved")))
    assert encodings("seed", {"seed": 1}) == 0
    assert encodings("data", {"data.dev": tiny.write_table(tmp_path / "dev.csv", tiny.conversations(6, 9))}) == 1
    assert encodings("view", {"encoder.window_turns": 2}) == 3
    assert encodings("weights", {"encoder.start_from": str(trained)}) == 3


def test_an_encoder_starts_from_another_workdir_and_then_stands_alone(trained, changes, tmp_path, refusal):
    source = shutil.copytree(trained, tmp_path / "source")
    more = {"encoder.start_from": str(source), "encoder.frozen": True, "train.batch_unit": "turns"}
    wider = changes | more | {"encoder.window_turns": 4}
    assert "window_turns is 3, not 4" in refusal(erc_jax.train, "custom", tmp_path / "run", wider)
    erc_jax.train("custom", tmp_path / "run", changes | more | {"train.max_steps": 1})
    shutil.rmtree(source)
    theirs, ours = (erc_jax.load(each).encoders["main"].params for each in (trained, tmp_path / "run"))
    assert jax.tree.all(jax.tree.map(np.array_equal, theirs, ours))


def test_several_devices_train_the_same_model(trained, changes, tmp_path):
    command = [sys.executable, "-m", "erc_jax.main", "--config=custom", f"--workdir={tmp_path}", *tiny.flags(changes)]
    done = subprocess.run(
        command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "100%" in done.stderr
    assert json.loads(done.stdout) == Workdir(tmp_path).metrics()
    losses = [[entry["loss"] for entry in Workdir(each).history()[:2]] for each in (tmp_path, trained)]
    np.testing.assert_allclose(*losses, rtol=1e-3)
    assert erc_jax.load(tmp_path).labels == ("anger", "joy", "neutral")
