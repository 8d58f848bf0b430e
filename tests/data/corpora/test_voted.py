"""CREMA-D and EmotionLines, against their published counts."""

import collections
import json

import pytest

from erc_jax.data.corpora import load_corpus
from tests.data.corpora.test_published import present


def turns(*splits):
    return [turn for split in splits for each in split for turn in each.turns]


def crema_d(task):
    present("crema-d/processedResults/tabulatedVotes.csv")
    present("crema-d/AudioOpus")
    return load_corpus("crema_d", task).splits


def test_crema_d_has_the_voice_only_votes():
    splits = crema_d("votes")
    clips = turns(*splits.values())
    winners = {"neutral": 3897, "anger": 986, "fear": 645, "disgust": 547, "sad": 370, "happy": 353, None: 644}
    assert collections.Counter(turn.label for turn in clips) == winners
    assert sum(sum(turn.votes.values()) for turn in clips) == 68568
    assert [sum(not turn.tied for turn in turns(x)) / 6798 for x in splits.values()] == pytest.approx(
        [0.7, 0.15, 0.15], abs=1e-3
    )
    assert sum(turn.tied for turn in turns(splits["test"])) == pytest.approx(644 / 4, abs=2)


def test_no_actor_is_in_two_splits():
    splits = crema_d("acted_by_actor")
    assert sum(len({turn.speaker for turn in turns(each)}) for each in splits.values()) == 91
    assert all(turn.label[:3].upper() in turn.audio.name and not turn.votes for turn in turns(*splits.values()))


@pytest.mark.usefixtures("own_folders")
def test_crema_d_says_what_to_put_where(write, refusal):
    rows = "".join(f'"1{i:05}",3,0,0,0,1,0,"10{i:02}_IEO_ANG_XX"\n' for i in range(20))
    write("data/crema-d/processedResults/tabulatedVotes.csv", '"","A","D","F","H","N","S","fileName"\n' + rows)
    assert "with Git LFS, then put its AudioWAV at" in refusal(load_corpus, "crema_d")
    write("data/crema-d/AudioWAV/1000_IEO_ANG_XX.wav", b"")
    assert "lacks 19 clips, such as 1001_IEO_ANG_XX" in refusal(load_corpus, "crema_d")


def test_emotionlines():
    published = json.loads(present("emotionlines/friends.dev.json").read_bytes())
    splits = load_corpus("emotionlines").splits
    assert {name: len(turns(each)) for name, each in splits.items()} == {"train": 10561, "dev": 1178, "test": 2764}
    for turn, row in zip(turns(splits["dev"]), (row for dialogue in published for row in dialogue), strict=True):
        assert sum(turn.votes.values()) == 5
        assert row["emotion"] == (turn.label if max(turn.votes.values()) >= 3 else "non-neutral")
