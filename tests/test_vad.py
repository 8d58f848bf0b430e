"""Valence, arousal and dominance, as a user meets them."""

import itertools
import json

import numpy as np
import pytest
import scipy.stats
from sklearn import metrics

import erc_jax
from erc_jax import trees
from erc_jax.data.conversation import AXES
from erc_jax.data.lexicon import BUILT_IN
from erc_jax.data.tables import read_table
from erc_jax.main import main
from erc_jax.workdir import Workdir
from tests import tiny
from tests.test_main import predictions

TURNS = [turn for each in tiny.conversations(30, 3) for turn in each.turns]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Sentences with several labels, and sentences rated from 1 to 5."""
    folder, pairs = tmp_path_factory.mktemp("vad"), itertools.pairwise(TURNS)
    several = [f"{a.text} {tiny.CUES[b.label]},{a.label.title()}; {b.label}" for a, b in pairs]
    (folder / "several.csv").write_text("\n".join(["text,emotions", *several, "unlabelled,"]))
    rated = [",".join([turn.text, *(str(1 + 4 * x) for x in BUILT_IN[turn.label])]) for turn in TURNS]
    (folder / "rated.csv").write_text("\n".join(["text,V,A,D", *rated]))
    return {
        name: {f"data.{split}": str(folder / f"{name}.csv") for split in ("train", "dev", "test")}
        for name in ("several", "rated")
    }


@pytest.fixture(scope="module")
def categorical(changes, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("categorical")
    erc_jax.train("vad", workdir, changes)
    return workdir


def test_categories_give_scores_that_follow_rated_ones(categorical, files, capsys):
    path = files["rated"]["data.test"]
    found = predictions(capsys, categorical, path)
    assert main(["--mode=eval", f"--workdir={categorical}", f"--input={path}"]) == 0
    scores = json.loads(capsys.readouterr().out)
    for i, axis in enumerate(AXES):
        expected = scipy.stats.pearsonr([row[axis] for row in found], [BUILT_IN[x.label][i] for x in TURNS]).statistic
        assert scores[f"pearson_{axis[0]}"] == pytest.approx(expected, abs=1e-5)
        assert expected > 0.7
        assert all(0 <= row[axis] <= 1 for row in found)


def test_the_nearest_words_and_the_report(categorical, tables, write, capsys, tmp_path):
    lexicon = write("nrc.txt", "glad\t1\t0.8\t0.8\ncross\t0.1\t0.9\t0.6\ncalm\t0.5\t0.2\t0.4\n")
    chat = write("chat.csv", "text\ngreat\n")
    assert main(["--mode=predict", f"--workdir={categorical}", f"--input={chat}", f"--lexicon={lexicon}"]) == 0
    assert json.loads(capsys.readouterr().out)["words"][0] == "glad"
    assert main(["--mode=report", f"--workdir={categorical}", f"--output={tmp_path / 'r.html'}"]) == 0
    page = (tmp_path / "r.html").read_text()
    assert 'id="affect"' in page
    assert "dominance against turn" in page


@pytest.mark.parametrize("variant", ["", "unnormalised", "cross_entropy", "classifier"])
def test_several_labels(variant, changes, files, tmp_path, capsys):
    scores = erc_jax.train(f"vad:{variant}", tmp_path, changes | files["several"])["test"]
    found = predictions(capsys, tmp_path, files["several"]["data.test"])[:-1]
    truth = [each.turns[0].labels for each in read_table(files["several"]["data.test"], extras=["several"])[:-1]]
    marks = ([[x in own for x in tiny.CUES] for own in each] for each in (truth, [row["emotions"] for row in found]))
    assert scores["micro_f1"] == pytest.approx(metrics.f1_score(*marks, average="micro"))
    assert scores["micro_f1"] > 0.75
    assert (max(row.get("arousal", 0) for row in found) > 1) == (variant == "unnormalised")
    assert main(["--mode=report", f"--workdir={tmp_path}"]) == 0


def test_the_supervised_stage_goes_on_from_the_trained_head(categorical, changes, files, tmp_path, refusal):
    own = changes | files["rated"] | {"encoder.start_from": str(categorical), "train.learning_rate": 1e-3}
    assert "rated.csv, line 2: the valence is" in refusal(erc_jax.train, "vad:rated", tmp_path, own)
    scores = erc_jax.train("vad:rated", tmp_path, own | {"data.scale": "1,5", "data.fraction": 0.8})["test"]
    assert scores["pearson_v"] > 0.8
    assert scores["mae"] < 0.2
    heads = [
        trees.restore(Workdir(each).best())["objectives_vad"] for each in (categorical, tmp_path / "stages/weights")
    ]
    assert np.array_equal(heads[0]["axes"]["kernel"], heads[1]["axes"]["kernel"])
    assert erc_jax.train("vad:rated", tmp_path, own | {"data.scale": "1,5", "data.fraction": 0.8})["test"] == scores


def test_one_command_trains_all_three_stages(changes, files, tmp_path):
    first = {"stages.categories.data.corpus": "", "stages.categories.data.train": changes["data.train"]}
    erc_jax.train("vad:rated", tmp_path, changes | files["rated"] | first | {"data.scale": "1,5", "train.max_steps": 2})
    assert sorted(each.name for each in (tmp_path / "stages").iterdir()) == ["categories", "weights"]


def test_plain_regression_stays_on_the_scale(changes, files, tmp_path, capsys):
    erc_jax.train("vad:regression", tmp_path, changes | files["rated"] | {"data.scale": "1,5", "train.max_steps": 2})
    found = [row[axis] for row in predictions(capsys, tmp_path, changes["data.test"]) for axis in AXES]
    assert 0 <= min(found) < max(found) <= 1


def test_what_cannot_work_is_refused_at_the_start(changes, files, tmp_path, write, refusal):
    odd = dict.fromkeys(files["rated"], str(write("odd.csv", "text,label\na,awe\nb,joy\n")))
    assert "no coordinates for awe" in refusal(erc_jax.train, "vad", tmp_path / "run", changes | odd)
    contrasted = changes | files["several"] | {"objectives.cled.kind": "cled"}
    assert "needs one label a turn" in refusal(erc_jax.train, "vad", tmp_path / "run", contrasted)
    assert not (tmp_path / "run").exists()
