"""Which column plays which role, and how a row's cells become a turn."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from erc_jax.data.conversation import AXES, Turn, winner
from erc_jax.data.files import error_at
from erc_jax.data.tables.cells import clip, count_votes, listed_votes, listed_words, number

_OTHER_NAMES = {
    "conversation": {
        *(f"{name}id" for name in ("conversation", "conv", "dialogue", "dialog", "chat", "thread", "session")),
        *("conv", "dialogue", "dialog"),
    },
    "speaker": {"speakerid", "speakername", "author", "sender", "role", "character", "participant"},
    "text": {"utterance", "utterancetext", "sentence", "message", "messagetext", "content", "transcript"},
    "label": {"emotion", "emotionlabel"},
    "audio": set(),
    "start": {"startseconds"},
    "end": {"endseconds"},
    "votes": set(),
    **{axis: set() for axis in AXES},
}
# In a table with no text, these too name the audio.
_FILE_NAMES = {
    "clip",
    "recording",
    *(a + b for a in ("", "audio", "wav", "file") for b in ("", "path", "file", "name")),
} - {"", "name"}
_VOTES_FOR = re.compile(r"\s*votes?[\s_.:-]+(\S.*?)\s*|\s*(\S.*?)[\s_.:-]+votes\s*", re.IGNORECASE)
_NOT_LABELS = {"total", "n", "num", "number", "count", "sum"}


def plain_name(name: str) -> str:
    """Returns a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def candidates(names: Sequence[str], label_column: str) -> dict[str, list[int]]:
    """Returns the columns that could play each role: those with its own name, or else those with a common one."""
    plain = [plain_name(name) for name in names]
    found = {}
    for role in _OTHER_NAMES:
        own = plain_name(label_column) if role == "label" else role
        others = _OTHER_NAMES.get(own, set())
        columns = [i for i, name in enumerate(plain) if name == own]
        if columns := columns or [i for i, name in enumerate(plain) if name in others]:
            found[role] = columns
    if not found.keys() & {"text", "audio"} and (columns := [i for i, x in enumerate(plain) if x in _FILE_NAMES]):
        found["audio"] = columns
    if "label" not in found and (columns := [i for i, name in enumerate(plain) if name in ("labels", "emotions")]):
        found["labels"] = columns
    if set("vad") <= set(plain):
        found = {axis: [plain.index(axis[0])] for axis in AXES} | found
    if set(AXES) <= found.keys() and (columns := [i for i, name in enumerate(plain) if name in ("word", "term")]):
        found = {"text": columns} | found
    if "audio" not in found:
        found = {role: columns for role, columns in found.items() if role not in ("start", "end")}
    voted = {i: keyword(match[1] or match[2]) for i, name in enumerate(names) if (match := _VOTES_FOR.fullmatch(name))}
    voted = {i: label for i, label in voted.items() if label not in _NOT_LABELS}
    if len(voted) > 1:
        found.pop("votes", None)  # It is their total.
        for i, label in voted.items():
            found.setdefault(f"votes for {label}", []).append(i)
    return found


def _extra(role: str) -> str:
    return "votes" if "votes" in role else "scores" if role in AXES else "several" if role == "labels" else ""


def assign_roles(
    names: Sequence[str], label_column: str, extras: Collection[str], path: Path, line: int
) -> dict[str, int]:
    """Returns the column of each role that has one."""
    found = {role: own for role, own in candidates(names, label_column).items() if _extra(role) in ("", *extras)}
    if "several" in extras and "label" in found:
        found["labels"] = found.pop("label")
    for role, columns in found.items():
        if len(columns) > 1:
            rivals = " and ".join(repr(names[i]) for i in columns)
            raise error_at(path, line, f"{rivals} could each be the {role} column; name exactly one of them {role!r}")
    return {role: columns[0] for role, columns in found.items()}


def make_row(cells: Mapping[str, str], line: int, folder: Path) -> tuple[str, Turn]:
    """Returns a row's conversation id and its turn, from its cells by role. `folder` is the table's."""
    name, speaker, text, label = (_tidy(cells.get(role, "")) for role in ("conversation", "speaker", "text", "label"))
    sound = clip(folder, *(cells.get(role, "").strip() for role in ("audio", "start", "end")))
    voted = [(role.removeprefix("votes for "), cell.strip()) for role, cell in cells.items() if "votes for " in role]
    # A lone number is how many there were.
    if not re.fullmatch(r"[-+\d.\s]*", listed := cells.get("votes", "")):
        voted += [(keyword(each), count) for each, count in listed_votes(listed)]
    votes = count_votes(voted)
    labels = tuple(sorted({keyword(each) for each in listed_words(cells.get("labels", ""))})) or None
    scores = {axis: number(axis, cells[axis]) for axis in AXES if cells.get(axis, "").strip()} or None
    label = keyword(label) or winner(votes or {}) or ""
    return name, Turn(speaker, text, label or None, scores, line=line, audio=sound, votes=votes, labels=labels)


def keyword(cell: str) -> str:
    """Returns a label or a speaker without what varies as people type it: case, letter width and a full stop."""
    folded = unicodedata.normalize("NFKC", cell).strip().casefold()
    return folded.removesuffix(".") or folded


def _tidy(cell: str) -> str:
    """Removes the differences that nobody can see, but that would split a speaker in two or change the tokens."""
    # Not `str.strip`'s default, which includes U+0085: an ellipsis in files that were once Windows-1252.
    return unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip(" \t\r\n")
