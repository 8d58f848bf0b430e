"""CoMPM's text files: `speaker<TAB>text<TAB>label`, with an empty line between conversations."""

from collections.abc import Mapping
from pathlib import Path

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.files import error_at, read_fields


def read_compm(path: Path, labels: Mapping[str, str]) -> list[Conversation]:
    """Returns a file's conversations, numbered from 0. `labels` maps the file's, in lower case, to ours."""
    blocks: list[list[Turn]] = []
    previous = -1
    for line, (speaker, text, label) in read_fields(path, ("speaker", "text", "label")):
        if label.lower() not in labels:
            raise error_at(path, line, f"unknown label {label!r}; expected one of {', '.join(labels)}")
        if line > previous + 1:
            blocks.append([])
        blocks[-1].append(Turn(speaker, text, labels[label.lower()]))
        previous = line
    return [Conversation(str(position), tuple(turns)) for position, turns in enumerate(blocks)]
