"""Nested dictionaries of parameters: joining, splitting, saving and restoring them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from flax.traverse_util import flatten_dict, unflatten_dict

from erc_jax.errors import UserError

Tree = dict[str, Any]


def merge(*trees: Tree) -> Tree:
    """All the trees' leaves. Later trees win."""
    return unflatten_dict({path: leaf for tree in trees for path, leaf in flatten_dict(tree).items()})


def select(tree: Tree, keep: Callable[[tuple[str, ...]], bool]) -> Tree:
    return unflatten_dict({path: leaf for path, leaf in flatten_dict(tree).items() if keep(path)})


def _checkpointer() -> ocp.Checkpointer:
    # Weights hardly compress, and trying takes several times as long as writing them.
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(use_compression=False))


def save(folder: Path, tree: Any) -> None:
    """Writes an Orbax checkpoint, which appears at `folder` only once it is whole."""
    _checkpointer().save(folder.absolute(), tree, force=True)


def restore(folder: Path, like: Any = None) -> Any:
    """Reads an Orbax checkpoint as NumPy arrays, whatever devices saved it, into the structure of `like` if given."""
    checkpointer = _checkpointer()
    try:
        shapes = checkpointer.metadata(folder.absolute()).item_metadata.tree if like is None else like
        arguments = jax.tree.map(lambda _: ocp.RestoreArgs(restore_type=np.ndarray), shapes)
        return checkpointer.restore(folder.absolute(), item=like, restore_args=arguments)
    except Exception as error:  # Orbax reports unreadable data as a plain Exception.
        raise UserError(f"{folder}: the checkpoint is damaged or incomplete ({str(error)[:200]})") from error
