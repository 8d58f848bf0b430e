import zipfile

import pytest

from erc_jax.data.conversation import Turn
from erc_jax.data.corpora import load_corpus


@pytest.fixture
def archives(own_folders, write):
    def make(emotions):
        for part in ("train", "validation", "test"):
            with zipfile.ZipFile(write(f"data/dailydialog/{part}.zip", b""), "w") as archive:
                archive.writestr(f"{part}/dialogues_{part}.txt", f"I ’ m {part} . __eou__ Oh ! __eou__ Yes . __eou__\n")
                archive.writestr(f"{part}/dialogues_emotion_{part}.txt", emotions)

    return make


def test_two_speakers_alternate_and_neutral_is_unscored(archives):
    archives("0 6 4 \n")
    corpus = load_corpus("dailydialog")
    expected = (
        Turn("A", "I ’ m validation .", "neutral"),
        Turn("B", "Oh !", "surprise"),
        Turn("A", "Yes .", "happiness"),
    )
    assert corpus.splits["dev"][0].turns == expected
    assert (corpus.select, corpus.unscored_label) == ("micro_f1", "neutral")


@pytest.mark.parametrize(
    ("emotions", "cause"),
    [
        ("0 6 \n", "train.zip, line 1: 3 utterances but 2 emotions"),
        ("0 6 7 \n", "train.zip, line 1: unknown emotion '7'"),
        ("0 6 4 \n0 \n", "train.zip: 1 dialogues but 2 lines of emotions"),
    ],
)
def test_labels_that_do_not_fit(archives, refusal, emotions, cause):
    archives(emotions)
    assert cause in refusal(load_corpus, "dailydialog")


def test_a_file_that_is_not_the_archive(archives, write, refusal):
    archives("0 6 4 \n")
    write("data/dailydialog/test.zip", "<html>")
    assert "test.zip: not DailyDialog's archive" in refusal(load_corpus, "dailydialog")
