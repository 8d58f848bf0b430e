"""Nested dictionaries of parameters: joining, splitting, saving and restoring them."""

import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax.traverse_util import flatten_dict, unflatten_dict

from erc_jax import hosts
from erc_jax.errors import UserError
from erc_jax.files import replacing

Tree = dict[str, Any]
_CHECK = "crc32"  # Format 1 has none.


def merge(*trees: Tree) -> Tree:
    """All the trees' leaves. Later trees win."""
    return unflatten_dict({path: leaf for tree in trees for path, leaf in flatten_dict(tree).items()})


def select(tree: Tree, keep: Callable[[tuple[str, ...]], bool]) -> Tree:
    return unflatten_dict({path: leaf for path, leaf in flatten_dict(tree).items() if keep(path)})


def _checkpointer() -> ocp.Checkpointer:
    # Each host reads and writes on its own, and waits for no other.
    own = hosts.index()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=own, active_processes={own}, barrier_sync_key_prefix=str(own)
    )
    # Weights hardly compress, and trying takes several times as long as writing them.
    handler = ocp.PyTreeCheckpointHandler(use_compression=False, multiprocessing_options=alone)
    return ocp.Checkpointer(handler, multiprocessing_options=alone)


def save(folder: Path, tree: Any) -> None:
    """Writes arrays that are on the host as an Orbax checkpoint, which appears at `folder` only once it is whole."""
    try:
        with replacing(folder) as draft:
            _checkpointer().save(draft, tree)
            (draft / _CHECK).write_text(_checksum(tree))
            shutil.rmtree(folder, ignore_errors=True)
    except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"{folder} can't be written ({cause}); is the disk full? What was saved before is kept"
        ) from error


def _checksum(tree: Any) -> str:
    """It ignores the leaves' order, which differs between tuples and the dictionaries that are read for them."""
    return str(sum(zlib.crc32(np.ascontiguousarray(leaf).reshape(-1).view(np.uint8)) for leaf in jax.tree.leaves(tree)))


def restore(folder: Path, like: Any = None) -> Any:
    """Reads an Orbax checkpoint as NumPy arrays, whatever devices saved it, into the structure of `like` if given."""
    checkpointer = _checkpointer()
    try:
        shapes = checkpointer.metadata(folder.absolute()).item_metadata.tree if like is None else like
        arguments = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), shapes)
        tree = checkpointer.restore(folder.absolute(), item=like, restore_args=arguments)
        if (folder / _CHECK).exists() and (folder / _CHECK).read_text() != _checksum(tree):
            raise ValueError("its checksum differs")
        return tree
    except Exception as error:  # Orbax reports unreadable data as a plain Exception.
        raise UserError(f"{folder}: the checkpoint is damaged or incomplete ({str(error)[:200]})") from error
