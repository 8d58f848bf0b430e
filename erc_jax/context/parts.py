"""Dense layers, attention and the head's hidden layer. Weights start as PyTorch's do, as in the published code."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from erc_jax.context.base import Mixed
from erc_jax.context.lanes import same_conversation
from erc_jax.context.scan import Layer
from erc_jax.layers import dropout
from erc_jax.views.turns import Turns

Activation = Literal["relu", "tanh"]


def _uniform(fan: int) -> nn.initializers.Initializer:
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(key, shape, dtype, -(fan**-0.5), fan**-0.5)


def dense(name: str, x: Float[Array, "*rows inputs"], size: int, bias: bool = True) -> Float[Array, "*rows size"]:
    """A dense layer of the calling module."""
    start = _uniform(x.shape[-1])
    return nn.Dense(size, bias, kernel_init=start, bias_init=start, name=name)(x)


class Weights(nn.Module):
    """A layer for `scan` or `affine`, with `shape` (directions, inputs, outputs), uniform within 1 / √fan."""

    shape: tuple[int, int, int]
    fan: int
    bias: bool = True

    @nn.compact
    def __call__(self) -> Layer:
        shapes = {"kernel": self.shape} | ({"bias": self.shape[::2]} if self.bias else {})
        return {name: self.param(name, _uniform(self.fan), shape) for name, shape in shapes.items()}


def masked_softmax(scores: Float[Array, "*shape"], mask: Bool[Array, "..."]) -> Float[Array, "*shape"]:
    """A softmax over the last axis's entries in `mask`, and all zeros where there are none."""
    return jax.nn.softmax(jnp.where(mask, scores, -1e30)) * mask


def attend_to_conversation(x: Float[Array, "lanes steps width"], turns: Turns) -> Mixed:
    """Replaces x_t by Σ_j softmax_j(x_jᵀ(W x_t + b)) x_j over its whole conversation."""
    attention = masked_softmax(dense("attention", x, x.shape[-1]) @ x.mT, same_conversation(turns))
    return Mixed(attention @ x, attention)


def hidden_layer(
    module: nn.Module, name: str, x: Float[Array, "*rows inputs"], size: int, activation: Activation, rate: float
) -> Float[Array, "*rows size"]:
    return dropout(module, getattr(jax.nn, activation)(dense(name, x, size)), rate)
