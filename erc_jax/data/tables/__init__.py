"""The plain table, `conversation,speaker,text,label`, as CSV, TSV or JSON Lines."""

import dataclasses
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from erc_jax.data.conversation import Clip, Conversation, Turn
from erc_jax.data.files import read_lines
from erc_jax.data.tables import columns, delimited, json_lines
from erc_jax.errors import UserError

_log = logging.getLogger(__name__)
AUDIO_SUFFIXES = (".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus")


def read_table(
    path: str | Path, *, labelled: bool = False, label_column: str = "label", extras: Collection[str] = ()
) -> list[Conversation]:
    """Returns a file's conversations in order of first appearance. docs/data.md has the rules.

    Args:
      path: A CSV, TSV or JSON Lines file, whose content decides which; or an audio file, or a folder of them.
      labelled: Whether the file is to train or score on, so that it must hold some target and some input.
      label_column: The column to take labels from, for a table that has several.
      extras: What else to read: raters' `votes`, `several` labels in a cell, and columns of `scores` on the three axes.

    Raises:
      UserError: The file is missing, malformed or ambiguous.
    """
    path = Path(path).expanduser()
    if clips := _audio_in(path):
        if labelled:
            raise UserError(f"{path}: audio alone has no labels; give a table with the columns audio,label")
        return [Conversation(each.name, (Turn("", line=i, audio=each),)) for i, each in enumerate(clips, 1)]
    lines = read_lines(path)
    if not any(line.strip() for line in lines):
        raise UserError(f"{path}: the file is empty")
    reader = json_lines if json_lines.recognises(path, lines) else delimited
    rows = list(reader.read_rows(path, lines, label_column, extras))
    if not rows:
        raise UserError(f"{path}: there is a header but no rows")
    if labelled and not any(turn.emotions or turn.scores for _, turn in rows):
        raise UserError(f"{path}: no turn has a label; add a column named {label_column!r} and fill it in")
    if labelled and not any(turn.text or turn.features or turn.audio for _, turn in rows):
        raise UserError(f"{path}: every text is empty; fill in the text column")
    _warn_of_lost_context(path, rows)
    return _group(rows)


def _audio_in(path: Path) -> list[Clip]:
    """The file itself, or those anywhere under the folder that are not hidden."""
    names = sorted(each.relative_to(path) for each in path.rglob("*")) if path.is_dir() else [Path(path.name)]
    folder = path if path.is_dir() else path.parent
    return [
        Clip(str(folder.absolute() / name), name=str(name))
        for name in names
        if name.suffix.lower() in AUDIO_SUFFIXES and not any(part.startswith(".") for part in name.parts)
    ]


def _warn_of_lost_context(path: Path, rows: Sequence[tuple[str, Turn]]) -> None:
    """Points out rows that stand alone in a file that looks like conversations, as a misnamed column leaves them."""
    alone = [turn for name, turn in rows if not name and turn.text]
    if alone and (len(alone) < len(rows) or len({turn.speaker for turn in alone}) > 1):
        _log.warning(
            "%s: %d of %d rows, from line %d, have no id in a 'conversation' column, so each is read without context.",
            *(path, len(alone), len(rows), alone[0].line),
        )


def _group(rows: Iterable[tuple[str, Turn]]) -> list[Conversation]:
    groups: dict[tuple[str, int], list[Turn]] = {}
    for name, turn in rows:
        # The line keeps rows with a blank id apart.
        groups.setdefault((name, 0 if name else turn.line), []).append(turn)
    return [Conversation(name, tuple(_one_spelling(turns))) for (name, _), turns in groups.items()]


def _one_spelling(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Writes each speaker as on their first turn, so that `Agent` and `agent` are not taken for two people."""
    spellings: dict[str, str] = {}
    for turn in turns:
        first = spellings.setdefault(columns.keyword(turn.speaker), turn.speaker)
        yield turn if first == turn.speaker else dataclasses.replace(turn, speaker=first)
