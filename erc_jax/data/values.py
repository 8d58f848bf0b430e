"""Checks the real-valued parts of a turn: its scores and its features."""

from collections.abc import Mapping

import numpy as np

from erc_jax.errors import UserError


def as_score(name: str, value: object) -> float:
    """Returns `value` if it is one finite number."""
    if _finite_array(value, ranks=(0,)) is None:
        raise UserError(f"the score {name!r} must be a finite number")
    return float(np.asarray(value))


class FeatureShapes:
    """Holds every turn of a file to the modalities and widths of the first, so that they can be stacked."""

    def __init__(self) -> None:
        self._expected: dict[str, str] | None = None

    def check(self, features: Mapping[str, object]) -> dict[str, np.ndarray]:
        """Returns a turn's features as float32, each [width] or [time, width]. Only `time` may vary."""
        arrays = {}
        for name, value in features.items():
            array = _finite_array(value, ranks=(1, 2))
            if array is None:
                raise UserError(f"the {name!r} features must be a list of finite numbers, or equally long such lists")
            arrays[name] = array
        shapes = {name: f"[{'time, ' * (array.ndim - 1)}{array.shape[-1]}]" for name, array in arrays.items()}
        if self._expected is None:
            self._expected = shapes
        if shapes.keys() != self._expected.keys():
            raise UserError(f"the features are {_show(shapes)}, but the first turn's are {_show(self._expected)}")
        for name, shape in shapes.items():
            if shape != (expected := self._expected[name]):
                raise UserError(f"the {name!r} features have shape {shape}, but the first turn's have {expected}")
        return arrays


def _show(shapes: Mapping[str, str]) -> str:
    return " and ".join(map(repr, shapes)) or "absent"


def _finite_array(value: object, ranks: tuple[int, ...]) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:  # Ragged lists.
        return None
    if array.dtype.kind not in "fiu" or array.ndim not in ranks or not array.size:
        return None
    with np.errstate(over="ignore"):  # What overflows float32 becomes infinite, and is refused as such.
        array = array.astype(np.float32)
    return array if np.isfinite(array).all() else None
