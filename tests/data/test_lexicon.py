import pytest

from erc_jax.data.lexicon import Lexicon, coordinates_of

FIRST = "null\t0.2\t0.4\t0.25\r\non edge\t0.1\t0.9\t0.3\r\njoy\t1\t0.5\t0.5\r\n"
SECOND = "term\tvalence\tarousal\tdominance\nnull\t-0.6\t-0.2\t-0.5\non edge\t-0.8\t0.8\t-0.4\njoy\t1\t0\t0\n\n"


@pytest.mark.parametrize(
    "content", [FIRST, "Word\tValence\tArousal\tDominance\n" + FIRST, SECOND, "NRC\n" + SECOND.replace("\t", ";")]
)
def test_either_version_gives_the_same_coordinates(content, write):
    path = str(write("lexicon.txt", content))
    found = coordinates_of(["fear", "joy", "null", "on edge"], {"Null": (0, 0, 0)}, path)
    expected = [(0.073, 0.84, 0.293), (1, 0.5, 0.5), (0, 0, 0), (0.1, 0.9, 0.3)]
    assert list(found.values()) == [pytest.approx(each) for each in expected]
    assert Lexicon(path).nearest([[0.1, 0.8, 0.3]]) == [["on edge", "null", "joy"]]


@pytest.mark.parametrize("row", ["joy\t1\t0.5", "joy\t5\t3\t3", "joy\t1\tnan\t1"])
def test_a_bad_row_is_named(row, write, refusal):
    assert "lexicon.txt, line 1" in refusal(Lexicon, write("lexicon.txt", row))


def test_no_coordinates_are_invented(refusal):
    message = refusal(coordinates_of, ["awe", "joy", "pride"], {}, "")
    assert "no coordinates for awe, pride" in message
    assert "data.lexicon" in message
