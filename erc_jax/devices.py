"""The device mesh, and what a process sets up before it compiles."""

import functools
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from erc_jax.data.cache import cache_dir


@functools.cache
def mesh() -> Mesh:
    """This process's devices along one axis, `data`. The first call also turns on the compilation cache."""
    if not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(cache_dir() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
    return Mesh(np.array(jax.local_devices()), ("data",))


def replicate(tree: Any) -> Any:
    return jax.device_put(tree, NamedSharding(mesh(), PartitionSpec()))


def shard(tree: Any, axis: int = 0) -> Any:
    """Splits every array's `axis` over the mesh."""
    return jax.device_put(tree, NamedSharding(mesh(), PartitionSpec(*[None] * axis, "data")))
