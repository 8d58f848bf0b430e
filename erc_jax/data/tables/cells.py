"""Cells that hold more than text: a clip's place in its file, raters' votes, several labels, or a score."""

import collections
import math
import os
import re
from collections.abc import Iterable
from pathlib import Path

from erc_jax.data.conversation import Clip
from erc_jax.data.values import as_score
from erc_jax.errors import UserError

_MOST_VOTES = 10**6


def clip(folder: Path, name: str, start: str, end: str) -> Clip | None:
    """A relative path is taken from the table's folder. Without one, `start` and `end` are just other columns."""
    if not name:
        return None
    first, last = _seconds("start", start) if start else 0.0, _seconds("end", end) if end else None
    if last is not None and last <= first:
        raise UserError(f"the clip ends at {end}, which is not after its start, {start or 0}")
    return Clip(os.path.abspath(folder / os.path.expanduser(name)), first, last, name)


def _seconds(role: str, cell: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d\d?)?", cell, re.ASCII):
        raise UserError(f"the {role} is {cell!r}; give seconds such as 83.5, or a time such as 1:23.5")
    return sum(float(part) * 60**i for i, part in enumerate(reversed(cell.replace(",", ".").split(":"))))


def number(role: str, cell: str) -> float:
    """A decimal comma is read as a point."""
    try:
        return as_score(role, float(cell.replace(",", ".")))
    except ValueError:
        raise UserError(f"the {role} is {cell.strip()[:40]!r}, which is not a finite number") from None


def listed_words(cell: str) -> list[str]:
    """The entries of `anger; joy`, with commas or bars instead, or as Python or JSON would write them."""
    return list(filter(None, map(str.strip, re.split(r"[;,|]", re.sub(r"""[][{}'"]""", "", cell)))))


def listed_votes(cell: str) -> list[tuple[str, str]]:
    """Labels and counts from `anger:3; joy:1` or `anger; anger; joy`."""
    found = []
    for entry in listed_words(cell):
        label, *count = re.split("[:=]", entry, maxsplit=1)
        if not count and re.search(r"\s\d+$|^\d+(\s|$)", label):
            raise UserError(
                f"the votes {cell[:60]!r} are unclear; write each label with its count, as in anger:3;joy:1"
            )
        found.append((label, count[0] if count else "1"))
    return found


def count_votes(entries: Iterable[tuple[str, str]]) -> dict[str, int] | None:
    """Adds up labels' counts. A blank one is 0, and with no vote at all the result is None."""
    votes: collections.Counter[str] = collections.Counter()
    for label, cell in entries:
        try:
            count = float(cell.replace(",", ".") or 0)
        except ValueError:
            count = math.nan
        if not (label and count.is_integer() and 0 <= count <= _MOST_VOTES):
            raise UserError(f"the votes for {label!r} are {cell.strip()!r}; each label needs a whole number of raters")
        votes[label] += int(count)
    return dict(+votes) or None
