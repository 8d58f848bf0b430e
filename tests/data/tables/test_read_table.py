"""The rules that hold in every format."""

import csv
import io
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from erc_jax.data.tables import read_table
from erc_jax.errors import UserError

HEADER = ("conversation", "speaker", "text", "label")
quick = settings(
    max_examples=80,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],  # Each example overwrites the one file.
)


@pytest.fixture(params=["csv", "tsv", "jsonl"])
def table(request, write):
    """Saves rows as a program would, and returns the path."""

    def save(rows, header=HEADER):
        content = io.StringIO()
        if request.param == "jsonl":
            content.writelines(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
        else:
            csv.writer(content, delimiter="," if request.param == "csv" else "\t").writerows([header, *rows])
        return write(f"a.{request.param}", content.getvalue())

    return save


def field(path, name):
    return [[getattr(turn, name) for turn in each.turns] for each in read_table(path)]


def test_ids_are_text(table):
    names = ["007", "7", "7.0", "NA", "a", "A"]
    assert [each.id for each in read_table(table([(name, "A", "hi", "") for name in names]))] == names


def test_scattered_rows_join_their_conversation_and_remember_their_place(table):
    path = table([("x", "A", "one", ""), ("y", "A", "two", ""), ("x", "B", "three", "")])
    assert field(path, "text") == [["one", "three"], ["two"]]
    [[first, third], [second]] = field(path, "line")
    assert (second, third) == (first + 1, first + 2)


def test_with_no_id_column_each_row_stands_alone(table, caplog):
    assert field(table([("one",), ("two",)], ["text"]), "text") == [["one"], ["two"]]
    assert not caplog.text


def test_blank_ids_never_merge(table, caplog):
    path = table([(name, "A", "hi", "") for name in ("x", "", " ", "", "x")])
    assert [(each.id, len(each.turns)) for each in read_table(path)] == [("x", 2), ("", 1), ("", 1), ("", 1)]
    assert "3 of 5 rows" in caplog.text


def test_an_unrecognised_id_column_is_pointed_out(table, caplog):
    assert len(read_table(table([("1", "A", "hi"), ("1", "B", "hello")], ["ticket", "speaker", "text"]))) == 2
    assert "no id in a 'conversation' column" in caplog.text


def test_missing_speakers_are_one_unnamed_speaker(table):
    assert field(table([("x", name, "hi", "") for name in ("", "A", " ")]), "speaker") == [["", "A", ""]]
    assert field(table([("x", "hi")] * 2, ["conversation", "text"]), "speaker") == [["", ""]]


def test_a_speaker_keeps_their_first_spelling(table):
    names = ("Agent", "Zoé", "agent", "Zoe\u0301", "AGENT.", "ａｇｅｎｔ")
    path = table([("x", name, "hi", "") for name in names])
    assert field(path, "speaker") == [["Agent", "Zoé", "Agent", "Zoé", "Agent", "Agent"]]


def test_labels_ignore_how_they_were_typed(table):
    path = table([("x", "A", "hi", label) for label in ("Joy", " JOY ", "joy.", "None", "0", "")])
    assert field(path, "label") == [["joy", "joy", "joy", "none", "0", None]]


@pytest.mark.parametrize("header", [HEADER, ["text"]])
def test_no_text_means_a_missing_value(table, header):
    texts = ["None", "NA", "nan", "null", "</s>", "", "007", "text", "# hi", "我很高兴 🙂", "long " * 30_000 + "turn"]
    path = table([[text if name == "text" else "x" for name in header] for text in texts], header)
    assert [text for each in field(path, "text") for text in each] == texts


def test_other_names_order_and_columns(table):
    path = table([("Joy", "3", "hi", "A", "x", "good")], ["Emotion", "n", "UTTERANCE", "Role", "Dialogue_ID", "mood"])
    [conversation] = read_table(path)
    [turn] = conversation.turns
    assert (conversation.id, turn.speaker, turn.text, turn.label) == ("x", "A", "hi", "joy")
    assert read_table(path, label_column="mood")[0].turns[0].label == "good"


def test_rival_columns(table, refusal):
    assert field(table([("a", "b")], ["message", "text"]), "text") == [["b"]]
    assert "'message' and 'content' could each be" in refusal(read_table, table([("a", "b")], ["message", "content"]))


def test_what_a_file_must_hold(table, refusal):
    assert "no turn has a label" in refusal(read_table, table([("x", "A", "hi", "")]), labelled=True)
    assert "every text is empty" in refusal(read_table, table([("x", "A", "", "joy")]), labelled=True)
    path = table([("A", "hi")], ["speaker", "words"])
    assert refusal(read_table, path).replace('"', "").startswith(f"{path}, line 1: no text")


@quick
@given(st.lists(st.text(alphabet="ab ,;|\t\n\"'é\\", max_size=8).map(str.strip), min_size=1, max_size=4))
def test_saved_texts_come_back_or_are_refused_as_ambiguous(table, texts):
    try:
        assert field(table([("x", "A", text, "joy") for text in texts]), "text") == [texts]
    except UserError as error:
        assert "use JSON Lines" in str(error)
        assert any("\n" in text for text in texts)


PIECES = [
    b"text",
    b"label",
    b"sep=",
    b",",
    b"\t",
    b";",
    b'"',
    b"\n",
    b"\r",
    b" ",
    b"\xff",
    b'{"text":',
    b"}",
    b"[",
    b"1",
]


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join), st.sampled_from(["csv", "tsv", "jsonl"]))
def test_any_content_gives_turns_or_one_line_naming_the_file(write, content, suffix):
    path = write(f"a.{suffix}", content)
    try:
        assert all(each.turns for each in read_table(path))
    except UserError as error:
        [message] = str(error).splitlines()
        assert message.startswith(str(path))
