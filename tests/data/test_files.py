import pytest

from erc_jax.data.files import read_fields, read_lines


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(write, caplog, encoding):
    assert read_lines(write("a.txt", "It’s a café\r\n".encode(encoding))) == ["It’s a café\n"]
    assert ("is not UTF-8" in caplog.text) == (encoding == "cp1252")


def test_only_line_ends_end_lines(write):
    assert read_lines(write("a.txt", "a\x85b\u2028c\rd\r\ne\nf")) == ["a\x85b\u2028c\n", "d\n", "e\n", "f"]


def test_what_is_not_a_text_file(write, tmp_path, refusal):
    assert refusal(read_lines, tmp_path / "absent.csv") == f"{tmp_path / 'absent.csv'}: no such file"
    assert "a folder, not a file" in refusal(read_lines, tmp_path)
    assert "line 1: a NUL character" in refusal(read_lines, write("a.xlsx", b"PK\x03\x04\x14\x00"))
    assert "cut short" in refusal(read_lines, write("b.csv", "text".encode("utf-16")[:-1]))


def test_fields_keep_their_line_numbers(write, refusal):
    path = write("a.txt", 'a\t"b\n\nc\td\n')
    assert list(read_fields(path, ("x", "y"))) == [(1, ["a", '"b']), (3, ["c", "d"])]
    assert "line 1: expected 3 fields between tabs: x, y, z" in refusal(list, read_fields(path, ("x", "y", "z")))
