"""Splits lines into cells, without letting a stray quote swallow rows or change a text."""

import csv
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from erc_jax.data.files import error_at

_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_HOW_TO_QUOTE = 'to keep a quote in a text, wrap the text in quotes and double the inner ones: """Hi,"" I said"'


def read_records(path: Path, lines: Sequence[str], first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yields the starting line and the cells of each record, from the header on line `first`."""
    table = lines[first - 1 :]
    reader = csv.reader(
        table,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if delimiter == "\t" and _quotes_are_text(table) else csv.QUOTE_MINIMAL,
        skipinitialspace=delimiter != " ",
        strict=True,
    )
    start = 0
    try:
        for cells in reader:
            if _are_separate_rows(table[start : reader.line_num], table[0], delimiter):
                raise error_at(
                    path,
                    first + start,
                    f"a quote opens here and closes on line {first + reader.line_num - 1}, which looks like a row "
                    f"of its own; close the quote, or use JSON Lines if this is one text",
                )
            yield first + start, cells
            start = reader.line_num
    except csv.Error:
        cause = f"a quote opens a field but does not close at its end; {_HOW_TO_QUOTE}"
        raise error_at(path, first + start, cause) from None


def _are_separate_rows(record: Sequence[str], header: str, delimiter: str) -> bool:
    """Whether a record of several lines starts and ends with lines that are each as wide as the header."""
    if len(record) == 1 or delimiter not in header:
        return False
    # Prose has a space after its commas, and a table has none unless its header does.
    separator = re.compile(re.escape(delimiter) + ("" if f"{delimiter} " in header else "(?! )"))
    return len({len(separator.findall(line)) for line in (header, record[0], record[-1])}) == 1


def _quotes_are_text(table: Sequence[str]) -> bool:
    """Whether a TSV file was typed or joined with tabs, rather than saved by a program that quotes cells."""
    header, *rows = (line.rstrip("\n").split("\t") for line in table)
    if any(name.startswith('"') for name in header):
        return False
    for row in rows:
        unbalanced = any(cell.count('"') % 2 for cell in row)
        if unbalanced and (len(row) != len(header) or len(header) == 1):
            return False  # A quoted cell runs over a tab or a line break.
    cells = [cell for row in rows for cell in row if '"' in cell or "," in cell]
    if any(_QUOTED.fullmatch(cell) and '""' in cell for cell in cells):
        return False
    # Excel also quotes every cell with a comma, and no others.
    return not all(_QUOTED.fullmatch(cell) and "," in cell for cell in cells)
