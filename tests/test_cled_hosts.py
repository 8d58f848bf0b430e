"""Every host trains, saves, restores and predicts, with and without CLED."""

import itertools
import json

import numpy as np
import pytest

import erc_jax
from erc_jax.config import to_settings
from erc_jax.data.tables import read_table
from erc_jax.main import main
from erc_jax.model import complete
from erc_jax.reporting.gather import gather
from erc_jax.reporting.report import render
from erc_jax.workdir import Workdir
from tests.test_configs import check
from tests.views.test_edits import needs_wordnet

HOSTS = ["one_pass", "context", "compm", "emo_not_one", "spcl", "emotion_flow", "skaig"]


@pytest.fixture(scope="module")
def data(tables, encoder):
    return {"data.train": tables["train"], "data.dev": tables["dev"], "encoder.name": encoder}


@pytest.mark.parametrize("plain", ["", "plain"])
@pytest.mark.parametrize("host", HOSTS)
def test_hosts(host, plain, data, tmp_path):
    manifest = check(f"cled:{host},{plain}", data, tmp_path)
    assert ("cled" in manifest.settings.objectives) != bool(plain)
    assert manifest.reads_later_turns == (host in ("emotion_flow", "skaig"))


@pytest.mark.parametrize(
    "variants", ["no_virtual", "no_neutral", "learned", "dropout", "swap", pytest.param("replace", marks=needs_wordnet)]
)
def test_ablations_and_augmentations(variants, data, tmp_path):
    check(f"cled:{variants}", data, tmp_path)


@pytest.mark.parametrize("host", ["spcl", "emotion_flow"])
def test_paper_variants_with_parts_of_their_own(host, data, tmp_path):
    check(f"cled:{host},paper", data, tmp_path)


@pytest.mark.parametrize(
    ("host", "rate", "batch"),
    [
        ("context", 1e-6, 8),
        ("compm", 1e-6, 1),
        ("emo_not_one", 1e-6, 1),
        ("spcl", 1e-5, 32),
        ("emotion_flow", 1e-5, 8),
        ("skaig", 8e-6, 8),
    ],
)
def test_paper_variants_hold_the_published_settings(host, rate, batch):
    settings = complete(to_settings(f"cled:meld,{host},paper"))
    assert (settings.train.learning_rate, settings.train.batch_size) == (rate, batch)
    assert "large" in settings.encoder.name
    assert settings.objectives["cled"].alpha == 0.8


def test_skaig_reads_comets_vectors_from_a_file(data, tmp_path, capsys):
    texts = [
        turn.text for split in ("train", "dev") for each in read_table(data[f"data.{split}"]) for turn in each.turns
    ]
    vectors = np.random.default_rng(0).normal(size=(4, len(texts), 3))
    names, file = ("xEffect", "xIntent", "xWant", "oWant"), tmp_path / "comet.npz"
    np.savez(file, text=texts, **dict(zip(names, vectors, strict=True)))
    scores = erc_jax.train(
        "cled:skaig,comet", tmp_path / "run", data | {"data.features": str(file), "train.max_steps": 2}
    )
    assert (
        main(["--mode=eval", f"--workdir={tmp_path / 'run'}", f"--input={data['data.dev']}", f"--features={file}"]) == 0
    )
    assert json.loads(capsys.readouterr().out) == pytest.approx(scores["dev"])


def test_the_report_shows_the_transitions_of_the_training_split(data, tmp_path):
    check("cled", data, tmp_path)
    labels = [[turn.label for turn in each.turns] for each in read_table(data["data.train"])]
    after = [b for each in labels for a, b in itertools.pairwise(each) if a == "anger"]
    run = gather(Workdir(tmp_path), "dev")
    assert run.transitions[0] == pytest.approx([after.count(label) / len(after) for label in run.labels])
    assert all(f'id="{name}"' in render(run) for name in ("silhouettes", "map", "transitions"))
