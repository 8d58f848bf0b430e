"""Rows of a CSV or TSV file, as spreadsheets save them and people type them."""

import csv
import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from erc_jax.data.conversation import Turn
from erc_jax.data.files import error_at
from erc_jax.data.tables import columns, quoting
from erc_jax.errors import UserError

_DELIMITERS = ",\t;|"
_HEADER_WITHIN = 30  # Lines that are not blank.


@dataclasses.dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    names: list[str]


def read_rows(
    path: Path, lines: Sequence[str], label_column: str, extras: Collection[str], names: Sequence[str] = ()
) -> Iterator[tuple[str, Turn]]:
    """Yields each row's conversation id and turn. `names` are the columns of a file of tabs that has no header."""
    # The default limit, which is shared by the whole process, refuses a field of over 131,072 characters.
    csv.field_size_limit(2**31 - 1)
    header = _Header(1, "\t", list(names)) if names else _find_header(path, lines, label_column)
    roles = columns.assign_roles(header.names, label_column, extras, path, header.line)
    records = list(quoting.read_records(path, lines, header.line, header.delimiter))[0 if names else 1 :]
    records = [(line, cells) for line, cells in records if _holds_a_turn(cells, lines[line - 1], header)]
    named = max(i for i, name in enumerate(header.names) if name.strip()) + 1
    # Editors and typists leave off a blank label at the end of a row; any other missing cell shifts the rest.
    fewest = max(column for role, column in roles.items() if role not in ("label", "labels", "votes")) + 1
    # Blank cells past the header are padding if every row has them. On one row, they are a text split in two.
    most = max(len(header.names), min((len(cells) for _, cells in records), default=0))
    for line, cells in records:
        if len(roles) > 1 and list(map(columns.plain_name, cells)) == list(map(columns.plain_name, header.names)):
            raise error_at(
                path, line, "the header again; remove it, and see that joined files share no conversation id"
            )
        if not fewest <= len(cells) <= most or any(cell.strip() for cell in cells[named:]):
            raise error_at(
                path,
                line,
                f"the header has {named} fields but the row {lines[line - 1].strip()[:40]!r} has {len(cells)}; "
                f"give every row every column, and put double quotes around a text that contains "
                f"{header.delimiter!r} or a line break",
            )
        try:
            yield columns.make_row({role: cells[i] for role, i in roles.items() if i < len(cells)}, line, path.parent)
        except UserError as error:
            raise error_at(path, line, str(error)) from None


def _holds_a_turn(cells: Sequence[str], written: str, header: _Header) -> bool:
    """Whether a record is not an empty row. In a table of one column, programs write an empty text as two quotes."""
    return any(cell.strip() for cell in cells) or (len(header.names) == 1 and written.strip() == '""')


def _find_header(path: Path, lines: Sequence[str], label_column: str) -> _Header:
    """Returns the line and delimiter that give text or audio and the most other roles, so skipping any title."""
    top = [(number, line) for number, line in enumerate(lines, 1) if line.strip()][:_HEADER_WITHIN]
    # A single column shows no delimiter, so the first one tried stands.
    delimiters = "\t" + _DELIMITERS if path.suffix.lower() == ".tsv" else _DELIMITERS
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', top[0][1], re.IGNORECASE):
        delimiters = declared[1].strip('"') + delimiters
    best, most_roles = None, 0
    for number, line in top:
        for delimiter in delimiters:
            names = next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "))
            roles = columns.candidates(names, label_column)
            # One familiar word below a row that is just as wide is a turn's text, not a header under a title.
            if len(roles) == 1 and number > top[0][0] and top[0][1].count(delimiter) >= len(names) - 1:
                continue
            if roles.keys() & {"text", "audio"} and len(roles) > most_roles:
                best, most_roles = _Header(number, delimiter, names), len(roles)
    if best is None:
        number, line = top[0]
        raise error_at(
            path,
            number,
            f"no text column in {line.strip()[:100]!r}, nor an audio one; "
            "start with a header such as conversation,speaker,text,label",
        )
    return best
