"""Every model and variant trains for a few steps, saves, restores and predicts."""

import json

import numpy as np
import pytest

import erc_jax
from erc_jax.config import to_settings
from erc_jax.data.tables import read_table
from erc_jax.main import main
from erc_jax.model import complete
from erc_jax.workdir import Workdir
from tests import tiny

BOTH_WAYS = ["", "bidirectional", "attention", "c_lstm", "c_lstm,attention", "paper"]
ONE_WAY = ["base", "listener", "base,no_party_state", "base,no_emotion_gru", "cnn", "memnet", "cmn"]
SCORES = ["base,general2", "base,simple", "base,dot", "base,concat"]


def with_features(path, count, seed, shape, scores=False):
    random, rows = np.random.default_rng(seed), []
    for each in tiny.conversations(count, seed):
        for turn in each.turns:
            features = {name: random.normal(size=shape).tolist() for name in ("text", "audio", "video")}
            target = {"scores": {"power": random.normal()}} if scores else {"label": turn.label}
            rows.append(
                {"conversation": each.id, "speaker": turn.speaker, "text": turn.text, "features": features} | target
            )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


def check(config, changes, workdir, field="emotion"):
    """Returns the manifest, after checking that the restored model is the one that was judged in training."""
    erc_jax.train(config, workdir, {"train.max_steps": 2, "precision": "float32"} | changes)
    model, dev = erc_jax.load(workdir), read_table(changes["data.dev"])
    judged = [entry["dev"] for entry in Workdir(workdir).history() if entry["best"]][-1]
    assert model.score(dev) == pytest.approx(judged, abs=1e-6)
    predictions = model.predict(dev)
    assert [len(each) for each in predictions] == [len(each.turns) for each in dev]
    assert field in predictions[0][0]
    return model.manifest


@pytest.fixture(scope="module")
def data(tables):
    return {"data.train": tables["train"], "data.dev": tables["dev"]}


@pytest.fixture(scope="module")
def cnn(data, tmp_path_factory):
    """Changes that start from one trained CNN, to save training it for each variant."""
    folder = tmp_path_factory.mktemp("cnn")
    changes = data | {"encoder.name": tiny.word_vectors(folder / "glove.txt")}
    check("dialogue_rnn:cnn", changes, folder / "run")
    return changes | {"encoder.start_from": str(folder / "run")}


@pytest.mark.parametrize("variants", BOTH_WAYS + ONE_WAY + SCORES)
def test_dialogue_rnn_and_its_baselines(variants, cnn, tmp_path):
    assert check(f"dialogue_rnn:{variants}", cnn, tmp_path).reads_later_turns == (variants in BOTH_WAYS)


@pytest.mark.parametrize("variants", ["base", "base,transformer"])
def test_one_command_trains_both_stages(variants, data, encoder, tmp_path):
    check(f"dialogue_rnn:{variants}", data | {"encoder.name": encoder}, tmp_path)
    first, second = (erc_jax.load(each).encoders["main"].params for each in (tmp_path / "stages/turns", tmp_path))
    assert str(first) == str(second)
    assert main(["--mode=report", f"--workdir={tmp_path}"]) == 0


def test_a_frozen_transformer_has_no_first_stage(data, encoder, tmp_path):
    check("dialogue_rnn:base,transformer,frozen", data | {"encoder.name": encoder}, tmp_path)
    assert not (tmp_path / "stages").exists()


def test_what_cannot_work_is_refused_before_the_first_stage(data, encoder, tmp_path, refusal):
    changes = data | {"encoder.name": encoder, "context.global_size": 7}
    assert "dot" in refusal(erc_jax.train, "dialogue_rnn:dot", tmp_path / "run", changes)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("variants", "shape"),
    [("base,features", (5,)), ("base,audio,video", (5,)), ("tfn,features,video", (3,)), ("mfn,video", (4, 3))],
)
def test_given_features(variants, shape, encoder, tmp_path, refused):
    changes = {
        f"data.{split}": with_features(tmp_path / f"{split}.jsonl", 6, i, shape)
        for i, split in enumerate(("train", "dev"))
    }
    check(
        f"dialogue_rnn:{variants}",
        changes | ({"encoder.name": encoder} if "audio" in variants else {}),
        tmp_path / "run",
    )
    wider = with_features(tmp_path / "wider.jsonl", 2, 0, (*shape[:-1], 9))
    line = refused("--mode=predict", f"--workdir={tmp_path / 'run'}", f"--input={wider}")
    assert "wider.jsonl, line 1" in line
    assert "features have shape" in line


def test_regression(tmp_path):
    changes = {
        f"data.{s}": with_features(tmp_path / f"{s}.jsonl", 6, i, (5,), True) for i, s in enumerate(("train", "dev"))
    }
    manifest = check(
        "dialogue_rnn:avec,power", changes | {"data.corpus": "", "data.task": ""}, tmp_path / "run", "power"
    )
    assert manifest.select == "mae"
    assert main(["--mode=report", f"--workdir={tmp_path / 'run'}"]) == 0


@pytest.mark.parametrize("variants", ["", "com", "pm", "frozen", "scratch", "knowledge", "paper"])
def test_compm(variants, data, encoder, tmp_path):
    changes = data | {
        "encoder.name": encoder,
        "encoder.piece_tokens": 64,
        "encoder.row_tokens": 64,
        "data.fraction": 0.8,
    }
    if variants == "knowledge":
        changes["more_encoders.memory.name"] = tiny.word_vectors(tmp_path / "numberbatch.txt", header=True)
    assert not check(f"compm:{variants}", changes, tmp_path / "run").reads_later_turns


@pytest.mark.parametrize("pair", ["roberta_bert", "roberta_gpt2", "bert_roberta"])
def test_compm_mixed_pairs(pair, data, encoder, tmp_path):
    folders = {"roberta": encoder, "bert": tiny.bert(tmp_path / "bert"), "gpt2": tiny.gpt2(tmp_path / "gpt2")}
    main_name, memory_name = (folders[family] for family in pair.split("_"))
    check(
        f"compm:{pair}", data | {"encoder.name": main_name, "more_encoders.memory.name": memory_name}, tmp_path / "run"
    )


def test_one_pass_without_context(data, encoder, tmp_path):
    assert check("one_pass:no_context", data | {"encoder.name": encoder}, tmp_path).settings.encoder.view == "turns"


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("compm:meld,paper", {"learning_rate": 1e-6, "batch_size": 1, "epochs": 10, "clip_norm": 10}),
        ("dialogue_rnn:iemocap,paper", {"learning_rate": 1e-4, "batch_size": 30, "epochs": 60, "optimizer": "adam"}),
        ("dialogue_rnn:meld,paper", {"learning_rate": 5e-4, "weight_decay": 1e-5, "epochs": 100, "clip_norm": 0}),
        ("dialogue_rnn:avec,paper", {"learning_rate": 1e-4, "weight_decay": 1e-4, "schedule": "constant"}),
    ],
)
def test_paper_variants_hold_the_published_settings(config, expected):
    assert complete(to_settings(config)).train.model_dump().items() >= expected.items()


@pytest.mark.parametrize(
    "config", ["one_pass:meld,sentiment", "compm:emorynlp,sentiment", "dialogue_rnn:meld,sentiment"]
)
def test_sentiment_variants(config):
    assert to_settings(config).data.task == "sentiment"


@pytest.mark.parametrize("config", ["compm:meld,com,pm", "dialogue_rnn:meld,cmn,listener", "dialogue_rnn:meld,frozen"])
def test_variants_that_do_not_combine(config, refusal):
    assert "variant" in refusal(to_settings, config)
