"""A setting of the C allocator that makes CPU steps a quarter faster."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8


def keep_freed_memory() -> None:
    """Makes glibc reuse freed memory. Call it before JAX starts its threads. It affects the whole process.

    XLA allocates a step's scratch space anew in every call. By default glibc returns so large a block to the system,
    which then has to fault in and zero a gigabyte a step. Only the main arena can hold such blocks.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1)):
            ctypes.CDLL(None).mallopt(option, value)
