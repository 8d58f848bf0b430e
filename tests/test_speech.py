"""Speech and votes, as a user meets them."""

import base64
import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import erc_jax
from erc_jax import trees
from erc_jax.data.tables import read_table
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.inference import listening
from erc_jax.main import main
from erc_jax.workdir import Workdir
from tests import sounds, tiny
from tests.test_main import predictions
from tests.training.test_run import interrupt


def check(config, changes, workdir):
    """Returns the scores, after checking that the restored model is the one that was judged in training."""
    scores = erc_jax.train(config, workdir, changes)
    assert scores["dev"] == pytest.approx(Workdir(workdir).chosen()["dev"], abs=1e-5)
    [first] = erc_jax.load(workdir).predict(read_table(changes["data.test"]))[0][:1]
    assert {"emotion", "confidence", "ambiguity", "ambiguous"} <= first.keys()
    return scores


def test_it_learns_the_labels_and_which_clips_are_tied(listener):
    scores = Workdir(listener).metrics()["test"]
    assert scores["accuracy"] > 0.75
    assert scores["auroc"] > 0.7


@pytest.mark.parametrize(
    "variants",
    [
        "edl",
        "r1,exponential",
        "exact",
        "mle",
        "mle_plus",
        "mle_star",
        "mc_dropout",
        "ensemble",
        "temperature",
        "r2,paper",
    ],
)
def test_every_method(variants, speech, tmp_path):
    more = {"train.balance": 1, "train.warmup_steps": 5} if "paper" in variants else {}
    scores = check(f"evidential:{variants}", speech | more, tmp_path)
    assert scores["test"]["accuracy"] > 0.6
    assert ("test_all_ties" in scores) == ("paper" in variants)


def test_fine_tuning_with_clips_drawn_twice(speech, tmp_path):
    more = {"train.batch_unit": "turns", "train.balance": 1, "train.max_steps": 30, "train.learning_rate": 1e-3}
    assert check("evidential:fine_tune", speech | more, tmp_path)["test"]["accuracy"] > 0.6
    assert not np.array_equal(
        *(
            each["front"]["kernel"]
            for each in (
                erc_jax.load(tmp_path).encoders["main"].params,
                StoredEncoder(tmp_path / "encoders/main").weights(),
            )
        )
    )


def test_votes_on_text(changes, tmp_path):
    rows = [
        {"conversation": each.id, "text": turn.text, "votes": {"joy": 2, "anger": 2} if i == 2 else {turn.label: 3}}
        for each in tiny.conversations(12, 0)
        for i, turn in enumerate(each.turns)
    ]
    (path := tmp_path / "votes.jsonl").write_text("\n".join(map(json.dumps, rows)))
    files = {f"data.{split}": str(path) for split in ("train", "dev", "test")}
    assert "nll_nma" in check("evidential:text", changes | files | {"train.max_steps": 2}, tmp_path / "run")["test"]


def test_a_pre_trained_workdir_serves_as_an_encoder(speech, tmp_path, refused):
    own = {"data.train": str(Path(speech["data.train"]).parent), "encoder.depth": 1, "train.batch_size": 4}
    own |= {"train.epochs": 4, "objectives.masked.codes": 16, "objectives.masked.mask_probability": 0.03}
    scores = erc_jax.train("best_rq", tmp_path / "first", own)
    assert scores["dev"]["loss"] < np.log(16) - 0.1
    assert "encoder.start_from" in refused("--mode=eval", f"--workdir={tmp_path / 'first'}")
    check("evidential", speech | {"encoder.start_from": str(tmp_path / "first")}, tmp_path / "second")
    trained = trees.restore(Workdir(tmp_path / "first").best())["encoders_main"]
    assert np.array_equal(
        erc_jax.load(tmp_path / "second").encoders["main"].params["front"]["bias"], trained["front"]["bias"]
    )


def test_layer_means_are_computed_once_and_resumably(listener, speech, tmp_path, monkeypatch):
    monkeypatch.setenv("ERC_JAX_CACHE", str(tmp_path / "cache"))
    heard, encode = [], listening._encode

    def counting(module, params, rows):
        if len(heard) == 2:
            heard.append(0)
            interrupt(None)
        heard.append(int((rows.turn >= 0).sum()))
        return encode(module, params, rows)

    monkeypatch.setattr(listening, "_encode", counting)
    monkeypatch.setattr(listening, "_FRAMES_AT_ONCE", {"accelerator": 512})
    with pytest.raises(KeyboardInterrupt):
        erc_jax.train("evidential", tmp_path / "run", speech)
    erc_jax.train("evidential", tmp_path / "run", speech)
    erc_jax.train("evidential:mle", tmp_path / "other", speech)
    assert sum(heard) - heard[1] == 100  # Only the call that was in flight is made again.


def test_a_moved_workdir_scores_and_reports_without_its_clips(speech, tmp_path, monkeypatch, capsys):
    clips = shutil.copytree(Path(speech["data.train"]).parent, tmp_path / "clips")
    saved = erc_jax.train("evidential", tmp_path / "run", speech | {"data.test": str(clips / "test.csv")})
    shutil.rmtree(clips)
    moved = shutil.move(tmp_path / "run", tmp_path / "elsewhere")
    monkeypatch.setenv("ERC_JAX_CACHE", str(tmp_path / "empty"))
    assert main(["--mode=eval", f"--workdir={moved}"]) == 0
    assert json.loads(capsys.readouterr().out)["test"] == pytest.approx(saved["test"], abs=1e-4)
    assert main(["--mode=report", f"--workdir={moved}"]) == 0
    playable = re.findall(r'<audio controls src="data:audio/mpeg;base64,([^"]+)"', (moved / "report.html").read_text())
    assert len(playable) == 12
    assert 0.4 <= soundfile.info(io.BytesIO(base64.b64decode(playable[0]))).duration <= 0.9
    assert not list(tmp_path.glob("empty/vectors/*"))  # Only training keeps what it hears.


def test_long_short_and_silent_recordings(listener, tmp_path, capsys):
    long = np.concatenate([sounds.beep([300], 10), np.zeros(160000), sounds.beep([900], 20)])
    for name, samples in {"long": long, "short": sounds.beep([900], 0.003), "still": np.full(8000, 0.1)}.items():
        soundfile.write(tmp_path / f"{name}.flac", samples, 16000)
    found = predictions(capsys, listener, tmp_path)
    places = [("long.flac", i, i + 10) for i in (0, 10, 20, 30)] + [("short.flac", 0, 0.003), ("still.flac", 0, 0.5)]
    assert [(row["audio"], row["start"], row["end"]) for row in found] == places
    assert [row["silent"] for row in found] == [False, True, False, False, False, True]
    for row in found:
        assert sum(row["probabilities"].values()) == pytest.approx(1, abs=1e-5)
        assert (row["emotion"] is None) == (row["confidence"] == 0) == row["silent"]


def test_a_bad_test_file_stops_the_run_before_it_starts(speech, tmp_path, write, refused):
    write("stub.wav", "version https://git-lfs.github.com/spec/v1\n")
    changes = speech | {"data.test": write("test.csv", "audio,label\nstub.wav,joy\n")}
    line = refused("--config=evidential", f"--workdir={tmp_path / 'run'}", *tiny.flags(changes))
    assert "stub.wav: this is a Git LFS stub" in line
    assert not (tmp_path / "run").exists()


def test_the_wrong_kind_of_input_is_refused(listener, trained, speech, tables, tmp_path, refused):
    assert "no file in an `audio` column" in refused(
        "--mode=predict", f"--workdir={listener}", f"--input={tables['dev']}"
    )
    assert "no text" in refused("--mode=predict", f"--workdir={trained}", f"--input={speech['data.dev']}")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ({"encoder.frozen": False, "train.batch_size": 999, "train.balance": 1}, "use the variant fine_tune"),
        ({"encoder.depth": 3}, "depth is set to 3"),
        ({"encoder.front_end": "convolutional"}, "has stacked"),
        ({"encoder.name": "small", "encoder.heads": 5}, "multiple of heads"),
        ({"train.balance": 1, "context.kind": "memnet"}, "train.balance draws lone turns"),
    ],
)
def test_what_cannot_work_is_refused(more, cause, speech, tmp_path, refusal):
    assert cause in refusal(erc_jax.train, "evidential", tmp_path / "run", speech | more)
