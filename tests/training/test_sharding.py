"""The same model on one device, on eight, and with its parameters split."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import erc_jax
from erc_jax.config import to_settings
from tests import tiny
from tests.test_main import command
from tests.training.meshes import steps


def on_eight_devices(*calls):
    program = [sys.executable, "-m", "tests.training.meshes", json.dumps(calls)]
    done = subprocess.run(
        program, env=os.environ | {"JAX_NUM_CPU_DEVICES": "8", "JAX_PLATFORMS": "cpu"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    return json.loads(done.stdout)


def agree(found, expected):
    np.testing.assert_allclose(found["losses"], expected["losses"], rtol=1e-5)
    assert np.abs(expected["gradient"]).max() > 0.01  # So that 1e-5 is a real limit.
    np.testing.assert_allclose(found["gradient"], expected["gradient"], rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "config", ["one_pass", "cled:compm", "dialogue_rnn:transformer,frozen", "evidential", "best_rq", "vad"]
)
def test_the_mesh_does_not_change_gradients_or_losses(config, changes, speech):
    own = {key: value for key, value in changes.items() if key.startswith(("data.", "encoder.name", "precision"))}
    own |= {"encoder.piece_tokens": 32, "encoder.row_tokens": 64, "train.batch_size": 3}
    if config in ("evidential", "best_rq"):
        own = speech | {"train.batch_size": 5} | ({"objectives.masked.codes": 8} if config == "best_rq" else {})
    alone = steps(config, own, 1)
    parallel, split = on_eight_devices(("steps", config, own, 1), ("steps", config, own, 4))
    agree(parallel, alone)
    agree(split, alone)
    # Four does not divide some of DialogueRNN's sizes.
    assert parallel["share"] == 1 > (0.8 if "rnn" in config else 0.5) > split["share"]


@pytest.mark.parametrize("setting", [{"train.rematerialise": True}, {"attention": "fused"}], ids=str)
def test_other_ways_to_compute_the_same_step(setting, changes):
    agree(steps("one_pass", changes | setting, 1), steps("one_pass", changes, 1))


def test_full_size_steps_lower_for_accelerators_and_split_their_state(changes, speech, tmp_path):
    large = Path(shutil.copytree(changes["encoder.name"], tmp_path / "large"))
    sizes = {
        "hidden_size": 1024,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "intermediate_size": 4096,
        "vocab_size": 50265,
    }
    (large / "config.json").write_text(json.dumps(json.loads((large / "config.json").read_text()) | sizes))
    text = {"data.train": changes["data.train"], "encoder.name": str(large), "encoder.pretrained": False}
    found = on_eight_devices(
        ("lowered", "one_pass:pod", text), ("lowered", "best_rq:usm_300m", {"data.train": speech["data.train"]})
    )
    for each, least in zip(found, (354e6, 290e6), strict=True):
        assert each["parameters"] > least
        assert min(each["products"].values()) > 300
        assert each["share"] < 1 / 6


def test_a_mesh_that_does_not_fit_is_named(changes, tmp_path, refusal):
    assert "mesh.fsdp is 3" in refusal(erc_jax.train, "custom", tmp_path / "run", changes | {"mesh.fsdp": 3})
    assert not (tmp_path / "run").exists()


def test_the_plan_counts_what_the_model_has(changes):
    done = command(
        "--mode=plan", "--config=custom", "--devices=4", *tiny.flags(changes | {"mesh.fsdp": 2, "train.batch_size": 4})
    )
    plan = json.loads(done.stdout)["final"]
    layer, width = 8 * tiny.WIDTH**2 + 11 * tiny.WIDTH, tiny.WIDTH
    assert plan["trained_parameters"] == (count := 2 * layer + 517 * width + 2 * 2 * 4 * 2 + 3 * width + 3)
    assert plan["mesh"] == {"data": 2, "fsdp": 2}
    assert 0.5 < plan["bytes_a_device"]["parameters_and_optimiser"] / (12 * count) < 0.55
    assert plan["flops_a_step"] > 6 * layer * 4 * 64


@pytest.mark.parametrize(
    "config", ["one_pass:meld", "compm:meld", "cled:meld", "dialogue_rnn:meld", "vad:isear", "best_rq:crema_d"]
)
def test_pod_variants_have_work_for_sixteen_devices(config):
    usual, pod = to_settings(config).train, to_settings(f"{config},pod").train
    assert pod.batch_size >= 64
    assert pod.learning_rate == pytest.approx(usual.learning_rate * (pod.batch_size / usual.batch_size) ** 0.5)
