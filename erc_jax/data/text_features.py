"""Vectors that depend only on a turn's text, such as COMET's, from a NumPy file."""

import dataclasses
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.targets import changed
from erc_jax.errors import UserError


def _key(text: str) -> str:
    return " ".join(text.split())


class TextFeatures:
    """An `.npz` file with an array `text` of strings, and for each modality an array with a row for each text."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as stream, np.lib.npyio.NpzFile(stream) as file:
                arrays = {name: np.asarray(array) for name, array in file.items()}
        except FileNotFoundError:
            raise UserError(f"{path}: no such file") from None
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise UserError(f"{path}: this is not what numpy.savez writes for plain arrays ({error})") from None
        texts = arrays.pop("text", np.zeros(0))
        if texts.dtype.kind != "U" or texts.ndim != 1:
            raise UserError(f"{path}: there is no array `text` with a string for each row")
        self._rows = {_key(text): row for row, text in enumerate(texts.tolist())}
        for name, array in arrays.items():
            if array.dtype.kind not in "fiu" or array.ndim != 2 or len(array) != len(texts) or not array.size:
                raise UserError(f"{path}: {name!r} must be numbers in {len(texts)} rows, but has shape {array.shape}")
            if (bad := np.flatnonzero(~np.isfinite(array).all(1))).size:
                raise UserError(f"{path}: row {bad[0]} of {name!r}, counted from 0, is not finite")
        self._arrays = {name: array.astype(np.float32, copy=False) for name, array in arrays.items()}

    def add_to(self, conversations: Sequence[Conversation]) -> list[Conversation]:
        return changed(conversations, self._with_features)

    def _with_features(self, turn: Turn) -> Turn:
        if (row := self._rows.get(_key(turn.text))) is None:
            place = f", at line {turn.line} of its file" if turn.line else ""
            raise UserError(f"{self._path}: there is no row for the text {turn.text[:60]!r}{place}")
        own = {name: array[row] for name, array in self._arrays.items()}
        return dataclasses.replace(turn, features={**(turn.features or {}), **own})
