"""SUPERB's head (Yang et al. 2021), up to its last layer, which is the objective's."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from erc_jax.layers import Dense, dropout


class LayerMix(nn.Module):
    """The softmax-weighted sum of the layers' means, each less `mean` and times `scale`. Silence gives zeros."""

    hidden_size: int
    dropout_rate: float

    @nn.compact
    def __call__(self, means: Float[Array, "*turns layers width"]) -> Float[Array, "*turns mixed"]:
        mean = self.variable("state", "mean", jnp.zeros, means.shape[-2:]).value
        scale = self.variable("state", "scale", jnp.ones, means.shape[-2:]).value
        weights = jax.nn.softmax(self.param("layer_weights", nn.initializers.zeros, (len(mean),)))[:, None] * scale
        x = sum((means[..., i, :] - mean[i]) * weights[i] for i in range(len(mean))) * has_sound(means)[..., None]
        if self.hidden_size:
            x = nn.gelu(Dense(self.hidden_size, "float32", name="hidden")(dropout(self, x, self.dropout_rate)))
        return x


def has_sound(means: Array | np.ndarray) -> Any:
    """Whether each turn had any sound."""
    return (means[..., -1, :] != 0).any(-1)


def statistics(means: Float[np.ndarray, "turns layers width"]) -> dict[str, np.ndarray]:
    """The state that standardises these turns. What hardly varies among them is not blown up."""
    if len(chosen := np.flatnonzero(has_sound(means))) < 2:
        return {}
    layers = [(each.mean(0), each.std(0)) for each in (means[chosen, i] for i in range(means.shape[1]))]
    mean, deviation = np.stack(layers, 1)
    return {"mean": mean, "scale": 1 / np.maximum(deviation, 0.01 * deviation.mean(1, keepdims=True) + 1e-6)}
