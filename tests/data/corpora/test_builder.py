"""Loading by name and the cache of builds, on a small corpus in EmoryNLP's layout."""

import subprocess
import sys
from unittest import mock

import pytest
from tensorflow_datasets.core.utils import gcs_utils

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.corpora import load_corpus
from erc_jax.data.corpora.emorynlp import EmoryNlp

SCENES = 'A\t"Où?\tScared\nB\t\tNeutral\n\n\nB\tNone\tJoyful\n'


@pytest.fixture(autouse=True)
def files(own_folders, write):
    return [write(f"data/{source.name}", SCENES) for source in EmoryNlp.SOURCES]


def test_turns_survive_a_silent_build(capfd):
    corpus = load_corpus("emorynlp")
    assert corpus.splits["dev"] == [
        Conversation("0", (Turn("A", '"Où?', "scared"), Turn("B", "", "neutral"))),
        Conversation("1", (Turn("B", "None", "joyful"),)),
    ]
    assert (corpus.labels, corpus.select) == (("joyful", "neutral", "scared"), "weighted_f1")
    assert capfd.readouterr() == ("", "")


def test_a_build_is_reused_until_the_task_or_a_file_changes(files):
    first = load_corpus("emorynlp", "")
    with mock.patch.object(EmoryNlp, "parse", side_effect=AssertionError("built again")):
        assert load_corpus("emorynlp", "emotion") == first
    assert load_corpus("emorynlp", "sentiment").labels == ("negative", "neutral", "positive")
    files[0].write_text("A\tNew\tMad\n")
    second = load_corpus("emorynlp")
    assert second.splits["train"][0].turns[0].text == "New"
    assert second.checksums != first.checksums


def test_the_data_folder_is_only_read(tmp_path):
    def state():
        return {path: path.stat().st_mtime_ns for path in [tmp_path / "data", *(tmp_path / "data").rglob("*")]}

    before = state()
    load_corpus("emorynlp")
    assert state() == before
    assert list((tmp_path / "cache").rglob("*.array_record*"))


def test_google_cloud_storage_is_never_asked():
    with mock.patch.object(gcs_utils, "gcs_path", side_effect=AssertionError("asked")) as gcs_path:
        load_corpus("emorynlp")
    gcs_path.assert_not_called()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("A\tHi\tBored\n", "EMORY_train.txt, line 1: unknown label 'Bored'"),
        ("\nA,Hi,Mad\n", "EMORY_train.txt, line 2: expected 3 fields"),
        ("", "no train conversations"),
    ],
)
def test_a_malformed_file_is_named_and_leaves_no_build(files, tmp_path, refusal, content, cause):
    files[0].write_text(content)
    assert cause in refusal(load_corpus, "emorynlp")
    assert not list((tmp_path / "cache").rglob("dataset_info.json"))


def test_unknown_names_list_the_choices(refusal):
    assert "Unknown corpus 'melt'; choose one of meld, " in refusal(load_corpus, "melt")
    assert "no task 'sentiment'; it has emotion" in refusal(load_corpus, "dailydialog", "sentiment")
    assert "no task 'emotion'; it has valence, " in refusal(load_corpus, "avec", "emotion")


def test_tfds_is_imported_only_for_a_build():
    code = "import sys, erc_jax.data.corpora.features, erc_jax.data.tables; print('tensorflow_datasets' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
