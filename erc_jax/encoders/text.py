"""The transformer as an encoder of turns, with the one-pass model's learned bias and cache."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from erc_jax.encoders.transformer import Architecture, Cache, Transformer
from erc_jax.views.text import TextRows


def _initial_bias(shape: tuple[int, int, int, int]) -> Float[Array, "depth heads distance other"]:
    """Nearly closes attention to other turns, so that training starts from the pretrained sentence encoder."""
    _, heads, distances, _ = shape
    head, distance, other = jnp.ix_(jnp.arange(heads), jnp.arange(distances), jnp.arange(2))
    slope = jnp.linspace(0.1, 1.0, heads)[head]
    return jnp.broadcast_to(jnp.where(distance > 0, -1.5 - slope * distance - 1.5 * other * (head % 2), 0.0), shape)


def max_by_slot(x: Float[Array, "rows length width"], rows: TextRows) -> Float[Array, "rows slots width"]:
    """The maximum over each slot's tokens, or zeros if it has none."""
    slots = rows.slots[:, -x.shape[1] :]
    found = jax.vmap(lambda y, slot: jax.ops.segment_max(y, slot, rows.read.shape[1]))(x, slots)
    return jnp.where(found == -jnp.inf, 0, found)


class TextEncoder(nn.Module):
    """Gives each piece of a text view's rows the last layer's state at the token that the view reads."""

    architecture: Architecture
    window_turns: int
    dtype: str
    dropout_rate: float
    max_pooling: bool = False  # If so, the maximum over the piece's tokens instead.
    fused: bool = False
    rematerialise: bool = False

    @property
    def width(self) -> int:
        return self.architecture.width

    def __call__(
        self, rows: TextRows, cache: list[Cache] | None = None
    ) -> tuple[Float[Array, "rows slots width"], list[Cache] | None]:
        """Returns the pieces' vectors, and the cache moved on by each row's tokens."""
        layers, cache = self.layers(rows, cache)
        return layers[-1], cache

    @nn.compact
    def layers(self, rows: TextRows, cache: list[Cache] | None = None) -> tuple[list[Array], list[Cache] | None]:
        """The same, with the vectors after 0, 1, ... layers. Those that are not used cost nothing."""
        a, bias = self.architecture, None
        if self.window_turns:
            shape = (a.depth, a.heads, self.window_turns + 1, 2)
            learned = self.is_initializing() or self.has_variable("params", "turn_bias")
            # A frozen pretrained encoder has never learned one.
            table = self.param("turn_bias", lambda _: _initial_bias(shape)) if learned else _initial_bias(shape)
            table = table.reshape(a.depth, a.heads, -1)
            relation = jax.nn.one_hot(rows.relation, table.shape[-1])
            bias = jnp.einsum("rstn,dhn->drhst", relation, table, precision="highest")
        transformer = Transformer(a, self.dtype, self.dropout_rate, self.fused, self.rematerialise, name="transformer")
        read = None if self.max_pooling else rows.read
        states, seen = transformer(rows.tokens, rows.positions, rows.slots, rows.relation >= 0, read, bias, cache)
        if self.max_pooling:
            states = [max_by_slot(each, rows) for each in states]
        if cache is not None:
            cached = rows.slots.shape[1] - rows.tokens.shape[1]
            latest = jax.vmap(lambda x, used: jax.lax.dynamic_slice_in_dim(x, used, cached, 1))
            cache = jax.tree.map(lambda x: latest(x, rows.used), seen)
        return states, cache

    @nn.nowrap
    def empty_cache(self, rows: int, tokens: int) -> list[Cache]:
        a = self.architecture
        zeros = jnp.zeros((rows, a.heads, tokens, a.width // a.heads), self.dtype)
        return [Cache(zeros, zeros)] * a.depth
