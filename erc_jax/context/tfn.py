"""The tensor fusion network (Zadeh et al. 2017)."""

import flax.linen as nn
import jax.numpy as jnp
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Reach, Vectors, flat_inputs
from erc_jax.context.parts import Activation, hidden_layer
from erc_jax.errors import UserError
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns

_MOST_WEIGHTS = 2**28  # With its gradient and Adam's moments, a kernel of this size takes 4 GiB.


class Tfn(Context):
    """Embeds each encoder's vector, appends a 1 to each, and passes their outer product through two hidden layers."""

    size: PositiveInt = 32  # Of each embedding.
    layers: PositiveInt = 3  # Of each embedding's network.
    head_size: PositiveInt = 128
    activation: Activation = "relu"
    dropout: Rate = 0.15  # Of the outer product, and of the two layers after it.

    @property
    def reach(self) -> Reach:
        return "turn"

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        if len(vectors) < 2:
            raise UserError("the tfn context fuses two or more encoders, but there is only one")
        if (weights := (self.size + 1) ** len(vectors) * self.head_size) > _MOST_WEIGHTS:
            raise UserError(f"tfn's outer product of {len(vectors)} encoders needs {weights:,} weights: lower its size")
        one = fused = jnp.ones((*turns.speaker.shape, 1))
        for name, x in zip(sorted(vectors), flat_inputs(vectors), strict=True):
            for layer in range(self.layers):
                x = hidden_layer(self, f"embed_{name}_{layer}", x, self.size, "relu", 0)
            fused = (fused[..., None] * jnp.concatenate([x, one], -1)[..., None, :]).reshape(*one.shape[:2], -1)
        x = hidden_layer(self, "fusion", dropout(self, fused, self.dropout), self.head_size, "relu", self.dropout)
        return Mixed(hidden_layer(self, "head", x, self.head_size, self.activation, self.dropout))
