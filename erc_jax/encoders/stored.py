"""An encoder as a workdir keeps it, so that it loads with neither the network nor transformers.

encoder.json     the architecture, the ids around a text, and a CRC of each tensor
tokenizer.json   for text
*.safetensors    the pretrained weights, as published
tuned/0, 1, ...  Orbax checkpoints of earlier runs, whose `main` encoder replaces those weights in turn.
                 A Conformer that has no published weights keeps its random ones as the first
"""

import dataclasses
import functools
import hashlib
import json
import shutil
import zlib
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pydantic
import safetensors
import tokenizers
from flax.traverse_util import flatten_dict, unflatten_dict

from erc_jax import trees
from erc_jax.encoders import conformer_weights
from erc_jax.encoders.conformer import ConformerShape
from erc_jax.encoders.transformer import Architecture
from erc_jax.encoders.weights import Origin, origins, plain_name
from erc_jax.errors import UserError
from erc_jax.files import link, write_json
from erc_jax.views.tokenizer import Tokenizer


def _tensor_files(folder: Path) -> dict[str, tuple[Path, str]]:
    found: dict[str, tuple[Path, str]] = {}
    for file in sorted(folder.glob("*.safetensors")):
        with safetensors.safe_open(file, "numpy") as opened:
            found |= {plain_name(key): (file, key) for key in opened.keys()}  # noqa: SIM118
    return found


def _read(file: Path, key: str) -> tuple[np.ndarray, int]:
    # Opened for each tensor, so that the pages of the mapped file do not pile up in memory.
    with safetensors.safe_open(file, "numpy") as opened:
        tensor = opened.get_tensor(key)
    return tensor, zlib.crc32(tensor.view(np.uint8).data)


def _origins(architecture: Architecture | ConformerShape | None, kind: str) -> dict[tuple[str, ...], Origin]:
    if isinstance(architecture, ConformerShape):
        return dict(conformer_weights.origins(architecture))
    if architecture is None:
        return {("word_embeddings",): Origin("word_embeddings")}
    found = dict(origins(architecture))
    if kind == "transformer":
        return {("transformer", *path): origin for path, origin in found.items()}
    return {("word_embeddings",): found["word_embeddings",]}


def _describe(folder: Path, name: str, kind: str, architecture: Architecture | ConformerShape | None) -> dict[str, Any]:
    try:
        files = _tensor_files(folder)
    except safetensors.SafetensorError as error:
        raise UserError(f"{name}: the weights can't be read: {error}") from None
    wanted = {origin.tensor for origin in _origins(architecture, kind).values()} if files else set()
    if missing := sorted(wanted - files.keys()):
        raise UserError(f"{name}: the weights have no {missing[0]}")
    return {
        "kind": kind,
        "architecture": dataclasses.asdict(architecture) if architecture else None,
        "crc32": {tensor: _read(*files[tensor])[1] for tensor in sorted(wanted)},
    }


def store_conformer(folder: Path, name: str, shape: ConformerShape) -> None:
    """Describes the Conformer whose weights are in `folder`."""
    write_json(folder / "encoder.json", _describe(folder, name, "conformer", shape))


def store(folder: Path, name: str, kind: str, tokenizer: Tokenizer, architecture: Architecture | None) -> None:
    """Describes the weights in `folder`, which are a transformer's, or word vectors if there is no `architecture`."""
    description, files = _describe(folder, name, kind, architecture), _tensor_files(folder)
    shape = (architecture.vocabulary, architecture.width) if architecture else _read(*files["word_embeddings"])[0].shape
    if tokenizer.backend.get_vocab_size() > shape[0]:
        raise UserError(f"{name}: the tokenizer has more tokens than the model has embeddings")
    tokenizer.backend.save(str(folder / "tokenizer.json"), pretty=False)
    description |= {
        "embeddings": shape,
        "opening": tokenizer.opening,
        "closing": tokenizer.closing,
        "mask": tokenizer.mask,
    }
    write_json(folder / "encoder.json", description)


class StoredEncoder:
    """Reads an encoder's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._description = described = json.loads((folder / "encoder.json").read_bytes())
        self.kind: str = described["kind"]
        kind: Any = ConformerShape if self.kind == "conformer" else Architecture | None
        self.architecture: Any = pydantic.TypeAdapter(kind).validate_python(described["architecture"])
        self.embeddings: tuple[int, int] = tuple(described.get("embeddings", ()))

    @functools.cached_property
    def fingerprint(self) -> str:
        """A hash of the architecture and weights, for which the published ones need not be read."""
        found = hashlib.sha256(json.dumps(self._description, sort_keys=True).encode())
        for checkpoint in self._tuned():
            for leaf in jax.tree.leaves(trees.restore(checkpoint).get("encoders_main", {})):
                found.update(np.ascontiguousarray(leaf).data)
        return found.hexdigest()

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        backend = tokenizers.Tokenizer.from_buffer((self.folder / "tokenizer.json").read_bytes())
        return Tokenizer(backend, *(tuple(self._description.get(name, ())) for name in ("opening", "closing", "mask")))

    def weights(self, without: Container[tuple[str, ...]] = (), put: Callable[[Any], Any] = lambda x: x) -> trees.Tree:
        """The parameters that the encoder starts with, but for the paths in `without`.

        Each published tensor goes to `put` as it is read, so the host need hold only one.
        """
        found: dict[tuple[str, ...], np.ndarray] = {}
        for checkpoint in self._tuned():
            found |= flatten_dict(trees.restore(checkpoint).get("encoders_main", {}))
        found = {path: put(leaf) for path, leaf in found.items() if path not in without}
        checks, files = self._description["crc32"], _tensor_files(self.folder)
        for path, origin in _origins(self.architecture, self.kind).items():
            if checks and path not in found and path not in without:
                tensor, check = _read(*files[origin.tensor]) if origin.tensor in files else (np.zeros(0), None)
                # A hard link follows a file that is overwritten in place.
                if check != checks[origin.tensor]:
                    raise UserError(f"{self.folder}: the pretrained weights have changed since training began")
                found[path] = put(origin.convert(tensor))
        return unflatten_dict(found)

    def copy_tuned(self, checkpoint: Path, target: Path) -> None:
        """Makes at `target` this encoder as `checkpoint` left it."""
        shutil.copytree(self.folder, target, copy_function=link)
        shutil.copytree(checkpoint, target / "tuned" / str(len(self._tuned())), copy_function=link)

    def _tuned(self) -> list[Path]:
        return sorted(self.folder.glob("tuned/*"), key=lambda path: int(path.name))
