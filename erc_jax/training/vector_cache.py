"""Keeps frozen encoders' vectors on disk, so that each runs once over the same turns."""

import contextlib
import hashlib
import json
import logging

import jax
import numpy as np

from erc_jax import devices, hosts
from erc_jax.data.cache import cache_dir
from erc_jax.files import replacing
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.views.turns import TurnTable

_log = logging.getLogger(__name__)
# Raise it when the same weights and settings would give other vectors.
_VERSION = 1


class CachedEncoder:
    """An encoder whose results are filed under a hash of its weights, tokenizer and settings, and of the turns."""

    def __init__(self, encoder: TurnEncoder) -> None:
        self._encoder = encoder
        # Names and paths are left out, so the folder can move and a copy of a model finds the original's vectors.
        settings = encoder.settings.model_dump(exclude={"name", "start_from", "dropout", "frozen_embeddings"})
        module, tokenizer = encoder.module, encoder.tokenizer
        described = (_VERSION, settings, getattr(module, "architecture", ""), getattr(module, "dtype", ""))
        self._key = hashlib.sha256(repr((described, tokenizer.opening, tokenizer.closing)).encode())
        self._key.update(tokenizer.backend.to_str().encode())
        for leaf in jax.tree.leaves(encoder.params):
            self._key.update(devices.fetch(leaf).view(np.uint8).data)

    def __call__(self, table: TurnTable, only: np.ndarray | None = None) -> np.ndarray:
        key = self._key.copy()
        if self._encoder.settings.view in ("spcl", "emotion_flow"):
            key.update(json.dumps([table.until.tolist(), [turn.speaker for turn in table.turns]]).encode())
        key.update(json.dumps([table.bounds.tolist(), table.speaker.tolist(), [t.text for t in table.turns]]).encode())
        path = cache_dir() / "vectors" / f"{key.hexdigest()}.npy"
        vectors = None
        with contextlib.suppress(OSError, ValueError, EOFError):  # Absent, or cut short in a copy.
            vectors = np.load(path)
        if not hosts.on_any(vectors is None) and vectors is not None:  # Encoding takes every host.
            return vectors
        _log.info("Encoding %d turns with the frozen encoder.", len(table))
        vectors = self._encoder(table)
        with replacing(path) as draft:
            np.save(draft, vectors)
        return vectors
