"""The plain table, `conversation,speaker,text,label`, as CSV, TSV or JSON Lines."""

from collections.abc import Iterable
from pathlib import Path

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.files import read_lines
from erc_jax.data.tables import delimited, json_lines
from erc_jax.errors import UserError


def read_table(path: str | Path, *, labelled: bool = False, label_column: str = "label") -> list[Conversation]:
    """Returns a file's conversations in order of first appearance. docs/data.md has the rules.

    Args:
      path: A CSV, TSV or JSON Lines file. Its content decides which.
      labelled: Whether at least one turn must have a label or scores.
      label_column: The column to take labels from, for a table that has several.

    Raises:
      UserError: The file is missing, malformed or ambiguous.
    """
    path = Path(path).expanduser()
    lines = read_lines(path)
    if not any(line.strip() for line in lines):
        raise UserError(f"{path}: the file is empty")
    reader = json_lines if json_lines.recognises(path, lines) else delimited
    rows = list(reader.read_rows(path, lines, label_column))
    if not rows:
        raise UserError(f"{path}: there is a header but no rows")
    if labelled and not any(turn.label or turn.scores for _, turn in rows):
        raise UserError(f"{path}: no turn has a label; add a column named {label_column!r} and fill it in")
    return _group(rows)


def _group(rows: Iterable[tuple[str, Turn]]) -> list[Conversation]:
    groups: dict[tuple[str, int], list[Turn]] = {}
    for name, turn in rows:
        # The line keeps rows with a blank id apart.
        groups.setdefault((name, 0 if name else turn.line), []).append(turn)
    return [Conversation(name, tuple(turns)) for (name, _), turns in groups.items()]
