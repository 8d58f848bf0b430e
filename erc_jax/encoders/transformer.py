"""The transformer behind every text model: BERT, RoBERTa, XLM-R and GPT-2."""

import dataclasses
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from erc_jax.layers import Dense, dropout, matmul

_MASKED = -1e9


@dataclasses.dataclass(frozen=True)
class Architecture:
    """The shape of a pretrained transformer. `decoder` is GPT-2's kind: causal, and normalised before each block."""

    vocabulary: int
    width: int
    depth: int
    heads: int
    hidden: int
    positions: int
    first_position: int
    epsilon: float
    tanh_gelu: bool
    decoder: bool


class Cache(NamedTuple):
    """One layer's keys and values for the tokens that came before each row."""

    keys: Float[Array, "rows heads cached head_width"]
    values: Float[Array, "rows heads cached head_width"]


class _Sight(NamedTuple):
    """What the queries of one layer see."""

    queries: Float[Array, "rows queries slots"]  # One-hot.
    keys: Float[Array, "rows keys key_slots"]  # One-hot.
    bias: Float[Array, "rows heads slots key_slots"]
    later: Bool[Array, "rows queries keys"] | None


def _fused(q: Array, k: Array, v: Array, dtype: str) -> Array:
    """Attention with no mask or bias of its own. cuDNN wants bfloat16, and one head width that is a multiple of 8."""
    width = -(-q.shape[-1] // 8) * 8
    padded = (jnp.pad(x, [(0, 0)] * 3 + [(0, width - x.shape[-1])]).swapaxes(1, 2).astype(dtype) for x in (q, k, v))
    cudnn = jax.default_backend() == "gpu" and dtype == "bfloat16" and width <= 128
    found = jax.nn.dot_product_attention(*padded, scale=1.0, implementation="cudnn" if cudnn else "xla")
    return found.swapaxes(1, 2)[..., : v.shape[-1]].astype(jnp.float32)


def _attend(q: Array, k: Array, v: Array, sight: _Sight, dtype: str, fused: bool) -> Array:
    # The bias of token pairs is O·B·Oᵀ. Appending O·B to the queries and O to the keys makes it, and the mask in it,
    # part of the one product that attention needs anyway, so nothing of the logits' size is gathered or added.
    by_slot = jnp.einsum("rqs,rhst->rhqt", sight.queries, sight.bias, precision="highest")
    q = jnp.concatenate([q * q.shape[-1] ** -0.5, by_slot], -1)
    k = jnp.concatenate([k, jnp.broadcast_to(sight.keys[:, None], (*k.shape[:-1], sight.keys.shape[-1]))], -1)
    if fused and sight.later is None:
        return _fused(q, k, v, dtype)
    logits = matmul(q, k.mT, dtype)
    if sight.later is not None:
        logits = jnp.where(sight.later[:, None], _MASKED, logits)
    weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
    return matmul(weights, v, dtype) / weights.sum(-1, keepdims=True)


def _pick(x: Array, read: Array | None) -> Array:
    return x if read is None else jax.vmap(lambda row, index: row[index])(x, read)


class _Layer(nn.Module):
    architecture: Architecture
    dtype: str
    dropout_rate: float
    fused: bool

    @nn.compact
    def __call__(self, x: Array, sight: _Sight, cache: Cache | None, read: Array | None) -> tuple[Array, Cache]:
        a = self.architecture

        def heads(name: str, y: Array) -> Array:
            return Dense(a.width, self.dtype, name=name)(y).reshape(*y.shape[:2], a.heads, -1).swapaxes(1, 2)

        def add(norm: nn.Module, y: Array, change: Array) -> Array:
            y = y + dropout(self, change, self.dropout_rate)
            return y if a.decoder else norm(y)

        norm = nn.LayerNorm(a.epsilon, name="attention_norm")
        y = norm(x) if a.decoder else x
        seen = Cache(heads("key", y), heads("value", y))
        if cache is not None:
            seen = jax.tree.map(lambda old, new: jnp.concatenate([old, new.astype(old.dtype)], 2), cache, seen)
        x = _pick(x, read)
        y = (
            _attend(heads("query", _pick(y, read)), *seen, sight, self.dtype, self.fused)
            .swapaxes(1, 2)
            .reshape(x.shape)
        )
        x = add(norm, x, Dense(a.width, self.dtype, name="attention_out")(y))

        norm = nn.LayerNorm(a.epsilon, name="feed_forward_norm")
        y = Dense(a.hidden, self.dtype, name="feed_forward_in")(norm(x) if a.decoder else x)
        # jax.nn.gelu's exact form goes through erfc, which takes nearly three times as long as erf on a CPU.
        y = jax.nn.gelu(y) if a.tanh_gelu else 0.5 * y * (1 + jax.lax.erf(y * 0.5**0.5))
        return add(norm, x, Dense(a.width, self.dtype, name="feed_forward_out")(y)), seen


class Transformer(nn.Module):
    """A transformer whose mask, bias and cache are arguments.

    Tokens are grouped into slots, and the mask and bias say what a slot sees of each other slot.
    """

    architecture: Architecture
    dtype: str = "float32"
    dropout_rate: float = 0.0
    fused: bool = False
    rematerialise: bool = False

    @nn.compact
    def __call__(
        self,
        tokens: Int[Array, "rows length"],
        positions: Int[Array, "rows length"],
        slots: Int[Array, "rows cached+length"],
        mask: Bool[Array, "rows slots key_slots"],
        read: Int[Array, "rows reads"] | None,
        bias: Float[Array, "depth rows heads slots key_slots"] | None = None,
        cache: list[Cache] | None = None,
    ) -> tuple[list[Float[Array, "rows reads width"]], list[Cache]]:
        """Returns the states at `read` after 0, 1, ... layers, and each layer's keys and values, the cached first.

        The last layer is computed only at `read`. None is every token.
        """
        a = self.architecture
        initialiser = nn.initializers.normal(0.02)
        x = self.param("word_embeddings", initialiser, (a.vocabulary, a.width))[tokens]
        x += self.param("position_embeddings", initialiser, (a.positions, a.width))[positions + a.first_position]
        if not a.decoder:
            x += self.param("type_embedding", initialiser, (a.width,))
            x = nn.LayerNorm(a.epsilon, name="norm")(x)
        x = dropout(self, x, self.dropout_rate)

        order = jnp.arange(slots.shape[1])
        own = order[-tokens.shape[1] :]
        queries = jax.nn.one_hot(slots[:, -tokens.shape[1] :], mask.shape[1])
        keys = jax.nn.one_hot(slots, mask.shape[2])
        later = jnp.broadcast_to(order > own[:, None], (len(tokens), len(own), len(order)))
        states, seen = [], []
        kind: Any = nn.remat(_Layer) if self.rematerialise else _Layer
        for i in range(a.depth):
            states.append(_pick(x, read))
            only = read if i == a.depth - 1 else None
            slot_bias = jnp.where(mask[:, None], jnp.zeros((a.heads, 1, 1)) if bias is None else bias[i], _MASKED)
            sight = _Sight(_pick(queries, only), keys, slot_bias, _pick(later, only) if a.decoder else None)
            layer = kind(a, self.dtype, self.dropout_rate, self.fused, name=f"layer_{i}")
            x, layer_seen = layer(x, sight, cache[i] if cache else None, only)
            seen.append(layer_seen)
        states.append(nn.LayerNorm(a.epsilon, name="norm")(x) if a.decoder else x)
        return states, seen
