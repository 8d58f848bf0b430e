"""The feature pickles, made up in the layouts that DialogueRNN's code reads."""

import fractions
import pickle

import numpy as np
import pytest

from erc_jax.data.corpora import load_corpus

pytestmark = pytest.mark.usefixtures("own_folders")
IEMOCAP = "IEMOCAP_features/IEMOCAP_features_raw.pkl"
KEYS = [f"d{i}" for i in range(11)]


def per_dialogue(turns, keys=KEYS):
    return dict.fromkeys(keys, turns)


def vectors(width, turns=2):
    return [np.full(width, turn, np.float64) for turn in range(turns)]


@pytest.fixture
def items():
    """IEMOCAP's nine items, in order."""
    return {
        "ids": per_dialogue(["t0", "t1"]),
        "speakers": per_dialogue(["M", "F"]),
        "labels": per_dialogue([0, np.int64(5)]),
        "text": per_dialogue(vectors(100)),
        "audio": per_dialogue(vectors(4)),
        "video": per_dialogue(np.stack(vectors(3))),
        "sentences": per_dialogue(["Hello.", "Not again."]),
        "train": set(KEYS[:10]),
        "test": KEYS[10:],
    }


@pytest.fixture
def save(write):
    return lambda name, content: write(f"data/{name}", pickle.dumps(list(content), protocol=2))


def test_iemocap(items, save):
    save(IEMOCAP, items.values())
    corpus = load_corpus("iemocap_features")
    assert {name: [each.id for each in split] for name, split in corpus.splits.items()} == {
        "train": [key for key in KEYS[:10] if key != "d3"],
        "dev": ["d3"],
        "test": ["d10"],
    }
    turn = corpus.splits["test"][0].turns[1]
    assert (turn.speaker, turn.text, turn.label) == ("F", "Not again.", "frustrated")
    assert {name: each.tolist() for name, each in turn.features.items()} == {
        "text": [1] * 100,
        "audio": [1] * 4,
        "video": [1] * 3,
    }
    assert all(type(each) is np.ndarray and each.dtype == np.float32 for each in turn.features.values())
    assert (corpus.labels, corpus.select, list(corpus.checksums)) == (("frustrated", "happy"), "weighted_f1", [IEMOCAP])


@pytest.mark.parametrize(("task", "labels"), [("", ["joy", "anger"]), ("sentiment", ["positive", "negative"])])
def test_meld_has_its_own_order_and_one_hot_speakers(save, task, labels):
    columns = ([0, 1], [[1, 0, 0], [0, 0, 1]], [4, 6], vectors(6), vectors(3), ["Yes!", "No!"])
    tables = [per_dialogue(column, range(5)) for column in (*columns, [1, 2])]
    save("MELD_features/MELD_features_raw.pkl", [*tables[:-1], {0, 1, 2, 3}, {4}, tables[-1]])
    [test] = load_corpus("meld_features", task).splits["test"]
    assert [(turn.speaker, turn.text) for turn in test.turns] == [("0", "Yes!"), ("2", "No!")]
    assert [turn.label for turn in test.turns] == labels
    assert list(test.turns[0].features) == ["text", "audio"]


@pytest.mark.parametrize(("task", "number"), [("", 1), ("arousal", 2), ("expectancy", 3), ("power", 4)])
def test_avec_has_a_file_of_scores_for_each_attribute(items, save, task, number):
    items["speakers"] = per_dialogue(["user", "operator"])
    items["labels"] = per_dialogue([np.float32(-0.25), 0.5])
    items["sentences"] = per_dialogue(["café".encode(), b""])
    save(f"AVEC_features/AVEC_features_{number}.pkl", items.values())
    corpus, name = load_corpus("avec", task), task or "valence"
    assert (corpus.labels, corpus.scores, corpus.select) == ((), (name,), "mae")
    assert [(turn.speaker, turn.text, turn.label, turn.scores) for turn in corpus.splits["test"][0].turns] == [
        ("user", "café", None, {name: -0.25}),
        ("operator", "", None, {name: 0.5}),
    ]


@pytest.mark.parametrize(
    ("item", "value", "cause"),
    [
        (
            "audio",
            vectors(5),
            "dialogue 'd4', turn 1: the 'audio' features have shape [5], but the first turn's have [4]",
        ),
        ("audio", vectors(4, turns=3), "dialogue 'd4' has 2 turns, but 3 in 'audio'"),
        ("video", [np.full(3, np.nan)] * 2, "dialogue 'd4', turn 1: the 'video' features must be a list of finite"),
        ("text", None, "dialogue 'd4' has no list of turns in the item 'text'"),
        ("labels", [0, 6], "dialogue 'd4', turn 2: the emotion must be a number from 0 to 5"),
        ("labels", [-1, 0], "dialogue 'd4', turn 1: the emotion must be a number from 0 to 5"),
        ("speakers", [[1, 1], "F"], "dialogue 'd4', turn 1: the speaker must be a name or a one-hot vector"),
        ("sentences", ["Hello.", None], "dialogue 'd4', turn 2: expected text"),
        ("labels", [fractions.Fraction(1), 0], "the pickle names 'fractions.Fraction'"),
    ],
)
def test_one_bad_dialogue_is_named(items, save, refusal, item, value, cause):
    items[item]["d4"] = value
    path = save(IEMOCAP, items.values())
    assert refusal(load_corpus, "iemocap_features").startswith(f"{path}: {cause}")


def test_another_layout(items, save, refusal):
    save(IEMOCAP, [*items.values(), {}])
    assert "expected a list of nine items" in refusal(load_corpus, "iemocap_features")
    save(IEMOCAP, {**items, "test": []}.values())
    assert "the item 'test' must list the ids" in refusal(load_corpus, "iemocap_features")


@pytest.mark.parametrize(
    ("name", "where", "file"),
    [
        ("iemocap_features", "https://sail.usc.edu/iemocap/", IEMOCAP),
        ("avec", "https://semaine-db.eu/", "AVEC_features/AVEC_features_1.pkl"),
        ("meld_features", "declare-lab/conv-emotion", "MELD_features/MELD_features_raw.pkl"),
    ],
)
def test_without_the_file_the_message_says_where_to_ask_and_what_to_put_where(tmp_path, refusal, name, where, file):
    message = refusal(load_corpus, name)
    assert where in message
    assert message.endswith(f"put it at {tmp_path / 'data' / file}")
