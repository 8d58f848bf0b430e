"""The real corpora, against their published counts."""

import collections
import os
from pathlib import Path

import pytest

from erc_jax.data.corpora import load_corpus
from erc_jax.data.corpora.dailydialog import DailyDialog
from erc_jax.data.corpora.emorynlp import EmoryNlp
from erc_jax.data.corpora.meld import Meld
from erc_jax.data.corpora.xdailydialog import XDailyDialog
from erc_jax.data.splits import labels_of

BUILDERS = {"meld": Meld, "emorynlp": EmoryNlp, "dailydialog": DailyDialog, "xdailydialog": XDailyDialog}
# The labels in order, then for train, dev and test the conversations and the turns of each label.
COUNTS = {
    ("meld", "emotion"): (
        "anger disgust fear joy neutral sadness surprise",
        (1038, [1109, 271, 268, 1743, 4710, 683, 1205]),
        (114, [153, 22, 40, 163, 470, 111, 150]),
        (280, [345, 68, 50, 402, 1256, 208, 281]),
    ),
    ("emorynlp", "emotion"): (
        "joyful mad neutral peaceful powerful sad scared",
        (713, [2184, 1076, 3034, 900, 784, 671, 1285]),
        (99, [289, 143, 393, 132, 134, 75, 178]),
        (85, [282, 113, 349, 159, 145, 98, 182]),
    ),
    ("emorynlp", "sentiment"): (
        "negative neutral positive",
        (713, [3032, 3034, 3868]),
        (99, [396, 393, 555]),
        (85, [393, 349, 586]),
    ),
    ("dailydialog", "emotion"): (
        "anger disgust fear happiness neutral sadness surprise",
        (11118, [827, 303, 146, 11182, 72143, 969, 1600]),
        (1000, [77, 3, 11, 684, 7108, 79, 107]),
        (1000, [118, 47, 17, 1019, 6321, 102, 116]),
    ),
}


def present(name):
    """Returns a real file's path, or skips the test rather than let it download anything."""
    if not os.environ.get("ERC_JAX_DATA"):
        pytest.skip("set ERC_JAX_DATA to a folder of corpora to check their counts")
    path = Path(os.environ["ERC_JAX_DATA"]).expanduser() / name
    if not path.exists():
        pytest.skip(f"ERC_JAX_DATA has no {name}")
    return path


def load(name, task=""):
    for source in BUILDERS[name].SOURCES:
        present(source.name)
    return load_corpus(name, task)


def turns(conversations):
    return [turn for each in conversations for turn in each.turns]


@pytest.mark.parametrize(("name", "task"), COUNTS)
def test_counts(name, task):
    corpus = load(name, task)
    labels, *expected = COUNTS[name, task]
    assert corpus.labels == tuple(labels.split())
    for split, (size, counts) in zip(("train", "dev", "test"), expected, strict=True):
        found = collections.Counter(turn.label for turn in turns(corpus.splits[split]))
        assert (len(corpus.splits[split]), [found[label] for label in corpus.labels]) == (size, counts)
    assert corpus.checksums == {source.name: source.sha256 for source in BUILDERS[name].SOURCES}


def test_meld_sentiment_is_neutral_where_the_emotion_is():
    emotion, sentiment = load("meld"), load("meld", "sentiment")
    assert sentiment.labels == ("negative", "neutral", "positive")
    pairs = zip(turns(emotion.splits["train"]), turns(sentiment.splits["train"]), strict=True)
    assert all(a.text == b.text and (a.label == "neutral") == (b.label == "neutral") for a, b in pairs)


def test_melds_older_revision_reads_as_the_current_one(write, tmp_path, monkeypatch):
    current = turns(load("meld").splits["dev"])
    content = present("meld/revision-2019/dev_sent_emo.csv").read_bytes()
    for source in Meld.SOURCES:
        write(source.name, content)
    monkeypatch.setenv("ERC_JAX_DATA", str(tmp_path))
    older = turns(load_corpus("meld").splits["dev"])
    assert sum(a == b for a, b in zip(older, current, strict=True)) >= 1108


def test_xdailydialog_trains_on_its_dev_file():
    corpus = load("xdailydialog")
    sizes = {name: (len(split), len(turns(split))) for name, split in corpus.splits.items()}
    assert sizes == {"train": (895, 7207), "dev": (100, 818), "test": (996, 7716)}
    assert labels_of(corpus.splits["train"]) == corpus.labels
    assert corpus.checksums == {source.name: source.sha256 for source in XDailyDialog.SOURCES}
