"""The command line, as a user meets it."""

import csv
import json
import os
import shutil
import socket
import subprocess
import sys

import pytest
from sklearn import metrics

from erc_jax.main import main
from tests import tiny


def command(*arguments, **environment):
    program = [sys.executable, "-m", "erc_jax.main", *arguments]
    return subprocess.run(program, env=os.environ | environment, capture_output=True, text=True)


def predictions(capsys, workdir, path):
    assert main(["--mode=predict", f"--workdir={workdir}", f"--input={path}"]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_a_moved_workdir_stands_alone(changes, tmp_path):
    sources = tmp_path / "sources"
    own = {"encoder.name": shutil.copytree(changes["encoder.name"], sources / "encoder"), "train.max_steps": 4}
    own |= {key: shutil.copy(changes[key], sources) for key in ("data.train", "data.dev", "data.test")}
    assert main(["--config=custom", f"--workdir={tmp_path / 'run'}", *tiny.flags(changes | own)]) == 0
    shutil.rmtree(sources)
    moved = shutil.move(tmp_path / "run", tmp_path / "another place")
    done = command("--mode=eval", f"--workdir={moved}", HF_HUB_OFFLINE="1", ERC_JAX_CACHE=str(tmp_path / "empty"))
    assert (done.returncode, done.stderr) == (0, "")
    saved = json.loads((moved / "metrics.json").read_text())
    assert json.loads(done.stdout) == saved
    assert 0 < saved["test"]["weighted_f1"] < 1


def test_predicting_imports_neither_training_nor_its_libraries(trained, tables):
    done = command("--mode=predict", f"--workdir={trained}", f"--input={tables['dev']}", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "erc_jax.inference.predictor" in imported
    assert not imported & {"erc_jax.training", "tensorflow_datasets", "transformers", "torch", "sklearn"}


def test_scikit_learn_scores_the_predictions_alike(trained, tmp_path, capsys):
    path = tiny.write_table(tmp_path / "long.csv", tiny.conversations(20, 5, most_words=40))
    guess = [turn["emotion"] for turn in predictions(capsys, trained, path)]
    with open(path) as file:
        truth = [row["label"] for row in csv.DictReader(file)]
    assert main(["--mode=eval", f"--workdir={trained}", f"--input={path}"]) == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["weighted_f1"] == metrics.f1_score(truth, guess, average="weighted") < 1
    assert scores["accuracy"] == metrics.accuracy_score(truth, guess)


def test_predictions_keep_the_files_order_and_its_texts(trained, write, capsys):
    rows = [("007", 0, "None"), ("7", 0, "NA"), ("007", 1, "</s>"), ("", 0, "é"), ("7", 1, ""), ("", 0, "great")]
    path = write("in.csv", "conversation,speaker,text\n" + "".join(f"{name},a,{text}\n" for name, _, text in rows))
    found = predictions(capsys, trained, path)
    assert [(turn["conversation"], turn["turn"], turn["text"]) for turn in found] == rows
    for turn in found:
        assert list(turn) == ["conversation", "turn", "speaker", "text", "emotion", "probabilities", "confidence"]
        assert turn["confidence"] == turn["probabilities"][turn["emotion"]] == max(turn["probabilities"].values())
        assert sum(turn["probabilities"].values()) == pytest.approx(1, abs=1e-5)
    output = path.parent / "new" / "out.jsonl"
    assert main(["--mode=predict", f"--workdir={trained}", f"--input={path}", f"--output={output}"]) == 0
    assert [json.loads(line) for line in output.read_text().splitlines()] == found


def test_the_report_shows_the_runs_scores(trained, tmp_path):
    workdir = shutil.copytree(trained, tmp_path / "run")
    assert main(["--mode=report", f"--workdir={workdir}"]) == 0
    score = json.loads((workdir / "metrics.json").read_text())["test"]["weighted_f1"]
    assert f"{100 * score:.1f}" in (workdir / "report.html").read_text(encoding="utf-8")


def test_the_quickstart_ends_with_an_example_and_commands_that_run(encoder, tmp_path, capsys):
    few = [f"--config.encoder.name={encoder}", "--config.train.max_steps=2"]
    assert main(["--config=configs/quickstart.py", f"--workdir={tmp_path / 'a b'}", *few]) == 0
    shown = capsys.readouterr().err
    assert "customer: You cancelled my order" in shown
    [predict] = [line for line in shown.splitlines() if "--mode=predict" in line]
    assert len(subprocess.run(predict, shell=True, capture_output=True, check=True).stdout.splitlines()) == 9


@pytest.mark.parametrize(
    ("key", "content", "cause"),
    [
        ("data.train", None, "bad.csv: no such file"),
        ("data.train", "", "bad.csv: the file is empty"),
        ("data.train", "conversation,speaker,label\n1,a,joy\n", "text"),
        ("data.train", "text,label\nhi,joy\nho,joy\n", "at least two emotions"),
        ("data.dev", "text,label\nhi,joy\nho,glee\n", "bad.csv, line 3: unknown label 'glee'"),
    ],
)
def test_bad_files(changes, tmp_path, write, refused, key, content, cause):
    path = tmp_path / "bad.csv" if content is None else write("bad.csv", content)
    assert cause in refused("--config=custom", f"--workdir={tmp_path / 'run'}", *tiny.flags(changes | {key: path}))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"train.epoch": 1}, "unknown key config.train.epoch"),
        ({"encoder.nme": 1}, "unknown key config.encoder.nme"),
        ({"context.size": 1}, "unknown key config.context.size"),
        ({"objectives.emotion.alpha": 1}, "unknown key config.objectives.emotion.alpha"),
        ({"seed.x": 1}, "unknown key config.seed.x"),
        ({"train.epochs": "many"}, "config.train.epochs is 'many'"),
        ({"train.learning_rate": "nan"}, "config.train.learning_rate"),
        ({"data.train": ""}, "nothing to train on"),
        ({"data.task": "sentiment"}, "data.task"),
        ({"context.kind": "memory"}, "needs two encoders"),
        ({"objectives.emotion.kind": "regression"}, "regression needs scores"),
        ({"objectives.own.kind": "absent:Loss"}, "can't be imported"),
        ({"encoder.frozen": True}, "batch_unit"),
        ({"encoder.start_from": "nowhere"}, "nowhere does not exist"),
        ({"encoder.name": "/no/such/folder"}, "not a path here"),
        ({"encoder.name": "tests"}, "has no config.json"),
    ],
)
def test_bad_settings(changes, tmp_path, refused, change, cause):
    assert cause in refused("--config=custom", f"--workdir={tmp_path / 'run'}", *tiny.flags(changes | change))
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "needs --config"),
        (["--config=absent"], "there is no config absent"),
        (["--config=one_pass:mled"], "mled"),
        (["--config=one_pass:meld,fast"], "unknown variant 'fast'"),
        (["--mode=eval"], "does not exist"),
        (["--mode=report"], "does not exist"),
        (["--mode=predict"], "needs --input"),
        (["--mode=eval", "--config.seed=1"], "takes no --config.seed"),
        (["--mode=dance"], "invalid choice"),
    ],
)
def test_bad_commands(tmp_path, refused, arguments, cause):
    assert cause in refused(f"--workdir={tmp_path / 'run'}", *arguments)
    assert not (tmp_path / "run").exists()


def test_an_unreachable_hub(changes, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        flags = tiny.flags(changes | {"encoder.name": "some/model"})
        done = command("--config=custom", f"--workdir={tmp_path / 'run'}", *flags, **hub)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert "'some/model'" in line


def test_nothing_is_overwritten(trained, changes, tmp_path, write, refused):
    theirs = write("theirs/metrics.json", "{}")
    assert "not a workdir" in refused("--config=custom", f"--workdir={theirs.parent}", *tiny.flags(changes))
    assert theirs.read_text() == "{}"
    table, old = write("in.txt", "text\nhi\n"), write("old.jsonl", "old")
    predict = ["--mode=predict", f"--input={table}", f"--workdir={trained}"]
    assert "is the input" in refused(*predict, f"--output={table}")
    assert "part of the workdir" in refused(*predict, f"--output={trained / 'metrics.json'}")
    broken = shutil.copytree(trained, tmp_path / "broken")
    shutil.rmtree(next(broken.glob("best/*")))
    assert "checkpoint is damaged" in refused(*predict, f"--workdir={broken}", f"--output={old}")
    assert (table.read_text(), old.read_text()) == ("text\nhi\n", "old")


def test_a_later_format_is_refused(trained, tmp_path, refused):
    manifest = shutil.copytree(trained, tmp_path / "run") / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    assert "has format 99" in refused("--mode=eval", f"--workdir={manifest.parent}")
