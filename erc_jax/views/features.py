"""The view of vectors that come with the data."""

import numpy as np
from jaxtyping import Float

from erc_jax.errors import UserError
from erc_jax.settings import FeatureSettings
from erc_jax.views.turns import TurnTable


def stack_features(
    table: TurnTable, settings: FeatureSettings, shape: tuple[int, ...] | None = None
) -> Float[np.ndarray, "turns *time width"]:
    """Every turn's features of one modality, which must have `shape` if it is given."""
    arrays = []
    for turn in table.turns:
        place = f"line {turn.line}: " if turn.line else ""
        if settings.name not in (turn.features or {}):
            has = ", ".join(turn.features or ()) or "none"
            raise UserError(f"{place}the model reads {settings.name!r} features, but a turn's features are: {has}")
        array = np.asarray((turn.features or {})[settings.name], np.float32)
        if array.ndim == 2:
            array = np.pad(array, ((settings.time_steps, 0), (0, 0)))[-settings.time_steps :]
        shape = shape or array.shape
        if array.shape != shape:
            raise UserError(f"{place}the {settings.name!r} features have shape {array.shape}; the model reads {shape}")
        arrays.append(array)
    return np.stack(arrays)
