import pytest


@pytest.mark.parametrize(
    ("name", "rows", "texts"),
    [
        ("a.csv", 'A,"Oh, ""no""\nnot that"\nB,a 5" nail', ['Oh, "no"\nnot that', 'a 5" nail']),
        ("a.tsv", 'A\t"No," I said\nB\t"Yes', ['"No," I said', '"Yes']),
        ("a.tsv", 'A\t"Fine"\nB\tOh, no', ['"Fine"', "Oh, no"]),
        ("a.tsv", 'A\t"Oh, no"\nB\tFine', ["Oh, no", "Fine"]),
        ("a.tsv", 'A\t"I said ""no"""\nB\t"two\nlines"', ['I said "no"', "two\nlines"]),
    ],
    ids=["CSV", "typed TSV", "typed TSV with a quotation", "TSV from Excel", "TSV from a program"],
)
def test_quotes(rows_in, name, rows, texts):
    header = "speaker\ttext\n" if name == "a.tsv" else "speaker,text\n"
    assert [text for _, _, text, _ in rows_in(header + rows, name)] == texts


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ('A,"Never closed,joy\nB,Next,joy\n', "line 2: a quote opens a field but does not close"),
        ('A,Hi,joy\nB,"No" I said,anger\n', "line 3: a quote opens a field but does not close"),
        ('A,"Opens,joy\nB,Closes",joy\n', "line 2: a quote opens here and closes on line 3"),
    ],
)
def test_a_stray_quote_never_swallows_rows(rows_in, refusal, rows, cause):
    assert cause in refusal(rows_in, "speaker,text,label\n" + rows)
