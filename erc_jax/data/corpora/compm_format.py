"""CoMPM's text files: `speaker<TAB>text<TAB>label`, with an empty line between conversations."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.files import error_at, read_lines


def read_compm(path: Path, labels: Mapping[str, str]) -> list[Conversation]:
    """Returns a file's conversations, numbered from 0. `labels` maps the file's, in lower case, to ours."""
    runs = itertools.groupby(enumerate(read_lines(path), 1), key=lambda numbered: bool(numbered[1].strip()))
    blocks = (tuple(_turn(path, number, line, labels) for number, line in run) for filled, run in runs if filled)
    return [Conversation(str(position), turns) for position, turns in enumerate(blocks)]


def _turn(path: Path, number: int, line: str, labels: Mapping[str, str]) -> Turn:
    fields = [field.strip() for field in line.split("\t")]
    if len(fields) != 3:
        raise error_at(path, number, f"expected a speaker, a text and a label between tabs, not {len(fields)} fields")
    speaker, text, label = fields
    if label.lower() not in labels:
        raise error_at(path, number, f"unknown label {label!r}; expected one of {', '.join(labels)}")
    return Turn(speaker, text, labels[label.lower()])
