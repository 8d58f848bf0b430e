"""IEMOCAP is licensed, so these files are made up, in its layout and with its oddities."""

import pytest

from erc_jax.data.conversation import Turn
from erc_jax.data.corpora import load_corpus

pytestmark = pytest.mark.usefixtures("own_folders")
DIALOGUES = {
    "train": ["Ses01F_impro01", "Ses02M_script03_1", "Ses03M_impro08b", "Ses04F_impro01"],
    "dev": ["Ses03M_impro08a"],
    "test": ["Ses05M_script01_1b"],
}
RATERS = (
    "C-E1:\tFrustration;\t()\nC-E2:\tFrustration; Anger;\t()\nC-E4:\tOther;\t([unsure] sad)\nC-F1:\tSadness;\t()\n"
    "A-E1:\tval 2; act 6; dom  4;\t()\nA-F1:\tval 2; act 2; dom ;\t()\n\n"
)
# Neither the rated blocks nor the spoken lines are in time order.
RATED = [("F000", 3, "fru"), ("F001", 7, "xxx"), ("F002", 11, "exc"), ("M000", 1, "neu"), ("M001", 9, "sur")]
SPOKEN = (
    "{0}_F000 [003.0000-004.0000]: Listen: it is [garbage] broken.\r\n"
    "{0}_M000 [001.0000-002.0000]: Next, please.\r\n"
    "M: Mm.\r\nF : Right.\r\n"
    "{0}_FXX0 [005.0000-006.0000]: Unrated.\r\n"
    "{0}_F001 [007.0000-008.0000]: No majority.\r\n"
    "{0}_M001 [009.0000-010.0000]: Another class.\r\n"
    "{0}_F002 [011.0000-012.0000]: [LAUGHTER]\r\n"
)


@pytest.fixture
def release(write, tmp_path):
    for name in (name for names in DIALOGUES.values() for name in names):
        folder = f"data/iemocap/Session{name[4]}/dialog"
        blocks = (
            f"[{start}.0000 - {start + 1}.0000]\t{name}_{turn}\t{label}\t[2.5000, 3.0000, 3.5000]\n{RATERS}"
            for turn, start, label in RATED
        )
        write(f"{folder}/EmoEvaluation/{name}.txt", "% [START_TIME - END_TIME] TURN_NAME\n\n" + "".join(blocks))
        write(f"{folder}/EmoEvaluation/Categorical/{name}_e1_cat.txt", "one rater's file")
        write(f"{folder}/EmoEvaluation/._{name}.txt", b"\0\5\26\7")
        write(f"{folder}/transcriptions/{name}.txt", SPOKEN.format(name))
    return tmp_path / "data/iemocap"


def test_the_release_gives_six_classes_in_the_transcriptions_order(release):
    splits = load_corpus("iemocap").splits
    assert {name: [each.id for each in split] for name, split in splits.items()} == DIALOGUES
    assert splits["test"][0].turns == (
        Turn("F", "Listen: it is [garbage] broken.", "frustrated"),
        Turn("M", "Next, please.", "neutral"),
        Turn("F", "[LAUGHTER]", "excited"),
    )


@pytest.fixture
def recordings(release, write):
    for name in (name for names in DIALOGUES.values() for name in names):
        for turn, _, _ in RATED:
            write(f"data/iemocap/Session{name[4]}/sentences/wav/{name}/{name}_{turn}.wav", b"")


@pytest.mark.usefixtures("recordings")
def test_the_evaluators_votes_are_merged_into_five_classes(release):
    ratings = release / "Session5/dialog/EmoEvaluation/Ses05M_script01_1b.txt"
    ratings.write_text(ratings.read_text().replace("E1:\tFrustration", "E1:\tHappiness; Excited", 1))
    corpus = load_corpus("iemocap_audio")
    assert [len(corpus.splits[name]) for name in ("train", "dev", "test")] == [20, 5, 5]
    tie, plain = (each.turns[0] for each in corpus.splits["test"][:2])
    assert (tie.votes, tie.label, tie.speaker) == ({"happy": 2, "other": 2, "angry": 1}, None, "Ses05F")
    assert (plain.votes, plain.label) == ({"other": 3, "angry": 1}, "other")
    assert plain.audio.path == str(release / "Session5/sentences/wav/Ses05M_script01_1b/Ses05M_script01_1b_F001.wav")


@pytest.mark.usefixtures("recordings")
def test_a_superb_fold_tests_on_its_session_with_four_classes():
    splits = load_corpus("iemocap_audio", "superb2").splits
    assert [(each.id[:5], each.turns[0].label) for each in splits["test"]] == [("Ses02", "happy"), ("Ses02", "neutral")]
    assert {each.id[:5] for each in splits["train"] + splits["dev"]} == {"Ses01", "Ses03", "Ses04", "Ses05"}


def test_missing_audio_is_named(release, refusal):
    assert "sentences/wav" in refusal(load_corpus, "iemocap_audio")


def test_compms_files_come_before_the_release(release, write):
    for split in DIALOGUES:
        write(f"data/iemocap/compm/iemocap_{split}.txt", f"F\tIn {split}.\thap\nM\tNo!\tang\n\nM\tOh.\tsad\n\n")
    corpus = load_corpus("iemocap")
    assert [each.turns for each in corpus.splits["dev"]] == [
        (Turn("F", "In dev.", "happy"), Turn("M", "No!", "angry")),
        (Turn("M", "Oh.", "sad"),),
    ]
    assert len(corpus.checksums) == 3


@pytest.mark.parametrize(
    ("kind", "content", "cause"),
    [
        ("transcriptions", "M: Mm.\r\n", "Ses01F_impro01.txt: no line for the rated turn Ses01F_impro01_F000"),
        ("EmoEvaluation", "%\n[1.0 - 2.0]\tcut sh", "Ses01F_impro01.txt, line 2: expected [start - end]"),
        ("transcriptions", None, "transcriptions/Ses01F_impro01.txt is missing"),
        ("EmoEvaluation", None, "EmoEvaluation: no Ses*.txt files"),
    ],
)
def test_a_damaged_release(release, refusal, kind, content, cause):
    path = release / "Session1/dialog" / kind / "Ses01F_impro01.txt"
    path.unlink()
    if content:
        path.write_text(content)
    assert cause in refusal(load_corpus, "iemocap")


def test_without_it_the_message_says_where_to_ask_and_what_to_put_where(tmp_path, refusal):
    message = refusal(load_corpus, "iemocap")
    assert "https://sail.usc.edu/iemocap/, then put Session1 to Session5" in message
    assert message.endswith(str(tmp_path / "data/iemocap"))
