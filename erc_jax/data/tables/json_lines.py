"""Rows of a JSON Lines file: one object a line."""

import collections
import dataclasses
import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from erc_jax.data.conversation import Turn
from erc_jax.data.files import error_at
from erc_jax.data.tables import columns
from erc_jax.data.values import FeatureShapes, as_score
from erc_jax.errors import UserError

_SURROGATE = re.compile("[\ud800-\udfff]")


class _Number(str):
    """A JSON number as it was written, so that the ids 1.1 and 1.10 stay apart."""


def recognises(path: Path, lines: Sequence[str]) -> bool:
    """Whether a file that is not blank is meant as JSON."""
    first = next(line for line in lines if line.strip())
    return path.suffix.lower() in (".jsonl", ".ndjson", ".json") or bool(re.match(r'\s*(\[\s*)?\{\s*"', first))


def read_rows(
    path: Path, lines: Sequence[str], label_column: str, extras: Collection[str]
) -> Iterator[tuple[str, Turn]]:
    """Yields each row's conversation id and turn."""
    if next(line for line in lines if line.strip()).strip() == "[":
        raise UserError(f"{path}: this is one JSON array; write JSON Lines, with one whole object on each line")
    shapes = FeatureShapes()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        record = _parse(line, path, number)
        keys = list(record)
        roles = columns.assign_roles(keys, label_column, extras, path, number)
        if "audio" in roles and not isinstance(record[keys[roles["audio"]]], str):  # Another program's field.
            roles = {role: i for role, i in roles.items() if role not in ("audio", "start", "end")}
        try:
            cells = {
                role: (_listed if role in ("votes", "labels") else _text)(keys[i], record[keys[i]])
                for role, i in roles.items()
            }
            name, turn = columns.make_row(cells, number, path.parent)
            scores = {key: as_score(key, _numbers(value)) for key, value in _entries(record, "scores")}
            features = {key: _numbers(value) for key, value in _entries(record, "features")}
            turn = dataclasses.replace(turn, scores=scores or turn.scores, features=shapes.check(features) or None)
            if not roles.keys() & {"text", "audio"} and not features:
                raise UserError(f'no "text" among the keys {keys}')
        except UserError as error:
            raise error_at(path, number, str(error)) from None
        yield name, turn


def _parse(line: str, path: Path, number: int) -> dict[str, Any]:
    try:
        record = json.loads(line, parse_int=_Number, parse_float=_Number, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        cause = f"not valid JSON ({error.msg}: column {error.pos + 1}); write one whole object on each line"
        raise error_at(path, number, cause) from None
    except RecursionError:
        raise error_at(path, number, "not valid JSON (nested too deeply)") from None
    except UserError as error:
        raise error_at(path, number, str(error)) from None
    if not isinstance(record, dict):
        raise error_at(path, number, 'not a JSON object; write one on each line, such as {"text": "Hello"}')
    return record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        [(key, _)] = collections.Counter(key for key, _ in pairs).most_common(1)
        raise UserError(f"the key {key!r} is given twice")
    return record


def _text(key: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        kind = "a list" if isinstance(value, list) else "an object" if isinstance(value, dict) else json.dumps(value)
        raise UserError(f"{key!r} must be a string, a number or null, not {kind}")
    if half := _SURROGATE.search(value):
        raise UserError(f"{key!r} holds a lone surrogate, {half[0]!a}: half of a character, such as an emoji")
    return str(value)


def _listed(key: str, value: object) -> str:
    """An object of counts or a list of labels, as a table's cell would have it."""
    if isinstance(value, dict):
        return ";".join(f"{label}:{_text(key, count)}" for label, count in value.items())
    return ";".join(_text(key, each) for each in (value if isinstance(value, list) else [value]))


def _entries(record: dict[str, Any], name: str) -> Iterator[tuple[str, object]]:
    """Yields the entries of the optional object `name` that are not null."""
    for key, entries in record.items():
        if columns.plain_name(key) == name and entries is not None:
            if not isinstance(entries, dict):
                raise UserError(f"{key!r} must be an object, with a name for each of its values")
            yield from ((_text(key, entry), value) for entry, value in entries.items() if value is not None)


def _numbers(value: object, depth: int = 2) -> object:
    """Turns written numbers into floats, down to a list of lists, and anything else into None, which is refused."""
    if isinstance(value, list) and depth:
        return [_numbers(item, depth - 1) for item in value]
    return float(value) if isinstance(value, _Number | float) else None
