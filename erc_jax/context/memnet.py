"""The end-to-end memory network (Sukhbaatar et al. 2015), with earlier turns as its memories."""

import flax.linen as nn
import jax.numpy as jnp
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Vectors, concatenated
from erc_jax.context.lanes import earlier
from erc_jax.context.parts import dense, masked_softmax
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class Memnet(Context):
    """z = A_0 x_t, and then at hop k, z ← z + Σ_j softmax_j(zᵀA_k x_j) A_{k+1} x_j over the `window` turns before t."""

    size: PositiveInt = 100
    hops: PositiveInt = 3
    window: PositiveInt = 40
    dropout: Rate = 0.1  # Of the result.

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        x = concatenated(vectors)
        seen = jnp.triu(earlier(turns), -self.window)
        memories = [dense(f"embedding_{hop}", x, self.size, bias=False) for hop in range(self.hops + 1)]
        z = memories[0]
        for hop in range(self.hops):
            attention = masked_softmax(z @ memories[hop].mT, seen)
            z += attention @ memories[hop + 1]
        return Mixed(dropout(self, z, self.dropout), attention)
