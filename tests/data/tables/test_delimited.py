import pytest

CLEAN = "conversation,speaker,text,label\n007,Zoé,It’s shut,sadness\n007,B,Try later,neutral\n"
ROWS = [("007", "Zoé", "It’s shut", "sadness"), ("007", "B", "Try later", "neutral")]
VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs in a .csv": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "declared separator": "sep=^\n" + CLEAN.replace(",", "^"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "capitals": CLEAN.replace("speaker,text", "Speaker,TEXT").replace("sadness", "Sadness"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Support chats, March\n\n" + CLEAN,
    "padded title": "Transcript,,,\n,,,\n" + CLEAN,
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "index column": "," + CLEAN.replace("\n007", "\n1,007"),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
}


@pytest.mark.parametrize("name", VARIANTS)
def test_ways_of_saving_one_table(rows_in, name):
    assert rows_in(VARIANTS[name]) == ROWS


def test_a_blank_last_label_may_be_left_off(rows_in):
    assert rows_in(CLEAN + "007,B,Bye\n") == [*ROWS, ("007", "B", "Bye", None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "a.csv: the file is empty"),
        ("\ufeff \n\n", "a.csv: the file is empty"),
        ("text,label\n,\n", "a header but no rows"),
        ("007,A,Hello,joy\n007,B,text,joy\n", "line 1: no text column in '007,A,Hello,joy'"),
        ("text,Text\na,b\n", "line 1: 'text' and 'Text' could each be the text column"),
        (CLEAN + "007,B,Oh, no,fear\n", "line 4: the header has 4 fields but the row '007,B,Oh, no,fear' has 5"),
        (CLEAN + "007,B,Oh, no,\n", "line 4: the header has 4 fields"),
        (CLEAN + "```\n", "line 4: the header has 4 fields but the row '```' has 1"),
        ("text\nOh, no\n", "line 2: the header has 1 field"),
        (CLEAN + "\ufeff" + CLEAN, "line 4: the header again"),
    ],
)
def test_mistakes_are_named(rows_in, refusal, content, cause):
    assert cause in refusal(rows_in, content)
