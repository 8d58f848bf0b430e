"""Reads a pickle of numeric arrays and plain containers without running anything that it names.

Allowing NumPy's own constructors would not be enough: with them a pickle can make an array of objects, or of forged
pointers. So it gets stand-ins, which never hand it a real dtype and make only arrays of numbers or strings.
"""

import collections
import io
import pickle
import re
from pathlib import Path
from typing import Any, Literal

import numpy as np

from erc_jax.data.files import read_bytes
from erc_jax.errors import UserError


def read_pickle(path: Path) -> Any:
    """Returns a pickle's content, as written by Python 2 or 3. NumPy's scalars come back as Python's."""
    unpickler = _Unpickler(io.BytesIO(read_bytes(path)), encoding="latin1")
    try:
        return unpickler.load()
    except UserError as error:
        raise UserError(f"{path}: {error}; only arrays of numbers or strings and plain containers are read") from None
    except Exception as error:  # A damaged pickle can raise almost anything.
        raise UserError(f"{path}: not a whole pickle ({type(error).__name__}); get the file again") from None


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code = code
        self.byte_order: Literal["<", ">", "=", "|"] = "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.byte_order = state[1]

    def resolve(self) -> np.dtype:
        if not re.fullmatch(r"[biufSU]\d+", self.code):
            raise UserError(f"the pickle holds an array of type {self.code!r}")
        return np.dtype(self.code).newbyteorder(self.byte_order)


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        version, shape, dtype, fortran, content = state
        super().__setstate__((version, shape, _Dtype.resolve(dtype), fortran, content))


def _reconstruct(*_: object) -> np.ndarray:
    return _Array(0)


def _frombuffer(content: bytes, dtype: _Dtype, shape: Any, order: Any, axis_order: Any = None) -> np.ndarray:
    array = np.frombuffer(bytes(memoryview(content)), _Dtype.resolve(dtype)).view(_Array)
    return array.reshape(shape, order=order) if axis_order is None else array.reshape(shape).transpose(axis_order)


def _scalar(dtype: _Dtype, content: bytes | str) -> object:
    resolved = _Dtype.resolve(dtype)
    return np.frombuffer(_bytes(content), resolved).item() if content else resolved.type().item()


def _bytes(content: bytes | str = b"", _encoding: str = "latin1") -> bytes:
    """Undoes how old protocols carry bytes: as Latin-1 text."""
    return content.encode("latin1") if isinstance(content, str) else content


_ADMITTED = {
    "numpy.ndarray": None,  # Only ever an argument of `_reconstruct`, so it need not be callable.
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _reconstruct,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _frombuffer,
    "_codecs.encode": _bytes,
    "builtins.bytes": _bytes,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    "collections.OrderedDict": collections.OrderedDict,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        written = f"{module}.{name}"
        known = written.replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if known not in _ADMITTED:
            raise UserError(f"the pickle names {written!r}")
        return _ADMITTED[known]
