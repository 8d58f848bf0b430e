import collections
import statistics

import pytest

from erc_jax.data.corpora import load_corpus
from tests.data.corpora.test_published import present
from tests.data.corpora.test_voted import turns


def test_goemotions():
    present("goemotions/train.tsv")
    fine, ekman = load_corpus("goemotions", "all_labels"), load_corpus("goemotions")
    assert {name: len(each) for name, each in fine.splits.items()} == {"train": 43410, "dev": 5426, "test": 5427}
    assert (len(fine.labels), sum(len(turn.labels) > 1 for turn in turns(fine.splits["dev"]))) == (28, 878)
    assert ekman.labels == ("anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise")
    assert not any(turn.text.startswith('"""') for turn in turns(fine.splits["dev"]))


def test_isear_keeps_its_broken_texts_whole():
    rows = [line.split("|") for line in present("isear/isear.csv").read_text(encoding="utf-8").split("\n")]
    splits = load_corpus("isear").splits
    texts = {each.id: each.turns[0].text for split in splits.values() for each in split}
    assert len(texts) == 7666
    assert set(collections.Counter(turn.label for turn in turns(splits["test"])).values()) <= {164, 165}
    broken = [row for row in rows if len(row) > 43]
    assert len(broken) == 163
    for row in broken:
        said = "".join(row[40:-2]).replace("á", "")
        assert list(filter(str.isalnum, texts[row[39]])) == list(filter(str.isalnum, said))
    assert not any({"á", "\\", "|"} & set(text) for text in texts.values())


def test_emobank():
    present("emobank/emobank.csv")
    splits = load_corpus("emobank").splits
    assert {name: len(each) for name, each in splits.items()} == {"train": 8062, "dev": 1000, "test": 1000}
    rated = turns(*splits.values())
    assert "None" in {turn.text for turn in rated}
    deviations = [
        4 * statistics.stdev(turn.scores[axis] for turn in rated) for axis in ("valence", "arousal", "dominance")
    ]
    assert deviations == pytest.approx([0.35, 0.26, 0.21], abs=0.006)


@pytest.mark.usefixtures("own_folders")
def test_semeval_from_made_up_files(write, refusal):
    assert "competitions/17751" in refusal(load_corpus, "semeval")
    rows = 'ID\tTweet\tanger\tjoy\r\n1\t"Tea &amp; cake\\n@you https://t.co/x\t1\t1\r\n2\tA train.\t0\t0\r\n'
    for split in ("train", "dev", "test-gold"):
        write(f"data/semeval/2018-E-c-En-{split}.txt", rows)
    found = [(turn.text, turn.labels) for turn in turns(load_corpus("semeval").splits["test"])]
    assert found == [('"Tea & cake', ("anger", "joy")), ("A train.", ())]
