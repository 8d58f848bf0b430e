"""The conversational memory network (Hazarika et al. 2018)."""

import flax.linen as nn
import jax.numpy as jnp
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Vectors, concatenated
from erc_jax.context.lanes import earlier, previous_active, same_speaker
from erc_jax.context.parts import dense, masked_softmax
from erc_jax.context.recurrent import Gru
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class Cmn(Context):
    """z = tanh(W x_t + b), and then at each hop, z ← tanh(z + r_own + r_other).

    The `window` turns before t are split into the speaker's and everyone else's. Each part passes through its own two
    GRUs to give memories m, and its r is Σ_j softmax_j(tanh(zᵀm_j)) m_j.
    """

    size: PositiveInt = 100
    hops: PositiveInt = 3
    window: PositiveInt = 40
    dropout: Rate = 0.1  # Of the first GRUs' outputs, and of the attention weights.

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        x = concatenated(vectors)
        lanes, steps, _ = x.shape
        # The GRUs start afresh in each turn's window, so every window is a row of its own.
        slots = min(self.window, steps)
        now = jnp.arange(steps)[:, None]
        windows = jnp.maximum(now - slots, 0) + jnp.arange(slots)
        own = same_speaker(turns)
        parts = []
        for name, spoke in (("own", own), ("other", ~own)):
            active = (earlier(turns) & spoke)[:, now, windows].reshape(lanes * steps, slots)
            previous = previous_active(active)
            local = dropout(self, Gru(self.size, name=f"{name}_local")(x, previous, windows), self.dropout)
            parts.append((Gru(self.size, name=f"{name}_memory")(jnp.tanh(local), previous), active))

        z = jnp.tanh(dense("query", x, self.size)).reshape(lanes * steps, self.size)
        for _ in range(self.hops):
            total = z
            for memories, active in parts:
                attention = masked_softmax(jnp.tanh(jnp.einsum("rw,rsw->rs", z, memories)), active)
                total += jnp.einsum("rs,rsw->rw", dropout(self, attention, self.dropout), memories)
            z = jnp.tanh(total)
        return Mixed(z.reshape(lanes, steps, self.size))
