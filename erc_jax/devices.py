"""The mesh of every host's devices, and how arrays are laid on it."""

import contextlib
import contextvars
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from erc_jax.data.cache import cache_dir
from erc_jax.errors import UserError

_AXES = ("data", "fsdp")
_fsdp = contextvars.ContextVar("fsdp", default=1)


@contextlib.contextmanager
def arranged(fsdp: int) -> Iterator[None]:
    """Within it, each parameter is split over `fsdp` devices, or over a host's if that is 0."""
    fsdp = fsdp or jax.local_device_count()
    if jax.device_count() % fsdp:
        raise UserError(f"mesh.fsdp is {fsdp}, and must divide the number of devices, {jax.device_count()}")
    token = _fsdp.set(fsdp)
    try:
        yield
    finally:
        _fsdp.reset(token)


def mesh() -> Mesh:
    """The first call also turns on the compilation cache."""
    return _mesh(_fsdp.get())


@functools.cache
def _mesh(fsdp: int) -> Mesh:
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    return jax.make_mesh((jax.device_count() // fsdp, fsdp), _AXES, (AxisType.Auto,) * 2)


def by_rows(axis: int = 0) -> NamedSharding:
    return NamedSharding(mesh(), PartitionSpec(*[None] * axis, _AXES))


def everywhere() -> NamedSharding:
    return NamedSharding(mesh(), PartitionSpec())


def place_of(parameter: Any) -> NamedSharding:
    """A matrix is split along the longest axis that `fsdp` divides. Vectors are too small to be worth it."""
    shape, fsdp = np.shape(parameter), mesh().shape["fsdp"]
    axes = [axis for axis, size in enumerate(shape) if size % fsdp == 0]
    if fsdp == 1 or len(shape) < 2 or not axes:
        return everywhere()
    return NamedSharding(mesh(), PartitionSpec(*[None] * max(axes, key=shape.__getitem__), "fsdp"))


def _put(array: Any, sharding: NamedSharding) -> jax.Array:
    if jax.process_count() == 1 or (isinstance(array, jax.Array) and not array.is_fully_addressable):
        return jax.device_put(array, sharding)
    # A host gives only its own devices' parts, so what it holds for the others' does not matter.
    return jax.make_array_from_callback(np.shape(array), sharding, np.asarray(array).__getitem__)


def replicate(tree: Any) -> Any:
    return jax.tree.map(lambda x: _put(x, everywhere()), tree)


def shard(tree: Any, axis: int = 0) -> Any:
    """Splits every array's `axis` over the whole mesh."""
    if jax.process_count() == 1:  # One call costs far less than one for each array.
        return jax.device_put(tree, by_rows(axis))
    return jax.tree.map(lambda x: _put(x, by_rows(axis)), tree)


def spread(params: Any) -> Any:
    return jax.tree.map(lambda x: _put(x, place_of(x)), params)


def keep_spread(params: Any) -> Any:
    """Inside `jax.jit`, makes results lie as `spread` would put them."""
    return jax.tree.map(lambda x: jax.lax.with_sharding_constraint(x, place_of(x)), params)


def gathered(params: Any) -> Any:
    """Inside `jax.jit`, whole copies. Given split weights, XLA may move the far larger activations to meet them."""
    return jax.lax.with_sharding_constraint(params, everywhere()) if mesh().shape["fsdp"] > 1 else params


def fetch(tree: Any) -> Any:
    """Whole arrays, on every host. Every host must call it."""

    def whole(x: Any) -> np.ndarray:
        scattered = isinstance(x, jax.Array) and not (x.is_fully_addressable or x.is_fully_replicated)
        return multihost_utils.process_allgather(x, tiled=True) if scattered else np.asarray(x)

    return jax.tree.map(whole, tree)


def own_rows(rows: Sequence[Sequence[int]], count: int) -> Sequence[Sequence[int]]:
    """Rows of a batch of `count`, with those emptied that `shard` will give to other hosts."""
    if jax.process_count() == 1:
        return rows
    parts = by_rows().addressable_devices_indices_map((count,)).values()
    own = {row for part in parts if part for row in range(count)[part[0]]}
    return [row if i in own else [] for i, row in enumerate(rows)]
