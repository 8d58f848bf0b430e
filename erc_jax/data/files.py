"""Reads a file as bytes or as lines, and words the failure for the user."""

import io
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import ftfy

from erc_jax.errors import UserError

_log = logging.getLogger(__name__)


def error_at(path: Path, line: int, cause: str) -> UserError:
    """Returns the error for a mistake on one line of a file."""
    return UserError(f"{path}, line {line}: {cause}")


def read_bytes(path: Path) -> bytes:
    """Returns a file's content."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise UserError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise UserError(f"{path}: this is a folder, not a file") from None
    except OSError as error:
        raise UserError(f"{path}: can't be read: {error.strerror}") from None


def decode_lines(content: bytes, path: Path) -> list[str]:
    """Returns the lines of a file's content as an editor counts them, each ending in at most one `\\n`."""
    try:
        # Unlike a statistical detector, this never takes valid UTF-8 or a few Western accents for something else.
        text, encoding = ftfy.guess_bytes(content)
    except UnicodeError:
        raise UserError(f"{path}: the text is damaged or cut short; save it again as UTF-8") from None
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise error_at(path, line, "a NUL character, so not plain text (a workbook?); save the file as CSV in UTF-8")
    if not encoding.startswith("utf"):
        _log.warning("%s is not UTF-8; reading it as %s.", path, encoding.removeprefix("sloppy-"))
    # `str.splitlines` would also break at U+0085 and U+2028, which occur inside texts.
    return list(io.StringIO(text.removeprefix("\ufeff"), newline=None))


def read_lines(path: Path) -> list[str]:
    """Returns a text file's lines."""
    return decode_lines(read_bytes(path), path)


def read_fields(path: Path, names: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yields the number and the fields of each line that is not blank, in a file of tabs with no header or quoting."""
    for number, line in enumerate(read_lines(path), 1):
        if line.strip():
            fields = [field.strip() for field in line.split("\t")]
            if len(fields) != len(names):
                raise error_at(path, number, f"expected {len(names)} fields between tabs: {', '.join(names)}")
            yield number, fields
