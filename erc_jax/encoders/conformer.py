"""The Conformer (Gulati et al. 2020), in w2v-BERT 2.0's shape or USM's. Clips share rows, and never see each other."""

import dataclasses
import functools
from typing import Any, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from erc_jax.layers import Dense, dropout, matmul
from erc_jax.views.speech import SpeechRows

States = Float[Array, "rows length width"]
FrontEnd = Literal["stacked", "convolutional"]
Positions = Literal["relative_key", "rotary"]


@dataclasses.dataclass(frozen=True)
class ConformerShape:
    width: int
    depth: int
    heads: int
    hidden: int
    front_end: FrontEnd  # Two frames side by side, or four through two strided convolutions.
    mels: int
    positions: Positions
    kernel: int
    causal_kernel: bool
    left: int = 64  # Relative keys tell this many distances apart, backwards and forwards.
    right: int = 8
    epsilon: float = 1e-5
    channels: tuple[int, int] = (128, 32)  # Of the convolutional front end.

    @property
    def stride(self) -> int:
        """Frames of 10 ms to a token."""
        return 2 if self.front_end == "stacked" else 4


PRESETS = {
    "usm_300m": ConformerShape(1024, 12, 8, 4096, "convolutional", 128, "relative_key", 5, False, right=64),
    "small": ConformerShape(192, 6, 4, 768, "convolutional", 80, "relative_key", 15, False, 32, 32, channels=(16, 16)),
}


def _neighbours(x: Array, slots: Int[Array, "rows length"], before: int, after: int) -> list[Array]:
    """`x` from `before` places earlier to `after` places later, with zeros past the ends of each place's own clip."""
    # On a CPU, slices of one padded array are eight times as fast as a padding for each.
    length, padded = x.shape[1], jnp.pad(x, [(0, 0), (before, after), *[(0, 0)] * (x.ndim - 2)])
    around = jnp.pad(slots, ((0, 0), (before, after)), constant_values=-1)
    return [
        padded[:, i : i + length] * jnp.expand_dims(around[:, i : i + length] == slots, range(2, x.ndim))
        for i in range(before + 1 + after)
    ]


def _by_pair(by_distance: Float[Array, "*rows length distances"], left: int) -> Float[Array, "*rows length length"]:
    """Entry [i, j] is `by_distance[i, clip(j - i + left)]`, by skewing (Huang et al. 2019) rather than a gather."""
    *rows, length, count = by_distance.shape
    ends = [jnp.repeat(each, length, -1) for each in (by_distance[..., :1], by_distance[..., -1:])]
    wide = jnp.concatenate([ends[0], by_distance, ends[1]], -1).reshape(*rows, -1)
    width = 2 * length + count - 1
    return wide[..., : length * width].reshape(*rows, length, width)[..., length + left : 2 * length + left]


def _rotated(x: Float[Array, "rows heads length size"], positions: Int[Array, "rows length"]) -> Array:
    a, b = jnp.split(x, 2, -1)
    angles = positions[:, None, :, None] * 10000.0 ** -(jnp.arange(a.shape[-1]) / a.shape[-1])
    return jnp.concatenate([a * jnp.cos(angles) - b * jnp.sin(angles), b * jnp.cos(angles) + a * jnp.sin(angles)], -1)


class _Block(nn.Module):
    shape: ConformerShape
    dtype: str
    dropout_rate: float

    @nn.compact
    def __call__(self, x: States, rows: SpeechRows) -> States:
        x += 0.5 * dropout(self, self._feed_forward("first", x), self.dropout_rate)
        x += dropout(self, self._attend(self._norm("attention", x), rows), self.dropout_rate)
        x += dropout(self, self._convolve(self._norm("convolution", x), rows), self.dropout_rate)
        x += 0.5 * dropout(self, self._feed_forward("second", x), self.dropout_rate)
        return self._norm("final", x)

    @nn.nowrap
    def _norm(self, name: str, x: States) -> States:
        return nn.LayerNorm(self.shape.epsilon, use_fast_variance=False, name=f"{name}_norm")(x)

    @nn.nowrap
    def _feed_forward(self, name: str, x: States) -> States:
        y = nn.swish(Dense(self.shape.hidden, self.dtype, name=f"{name}_in")(self._norm(name, x)))
        return Dense(self.shape.width, self.dtype, name=f"{name}_out")(y)

    @nn.nowrap
    def _attend(self, x: States, rows: SpeechRows) -> States:
        s, size = self.shape, self.shape.width // self.shape.heads
        q, k, v = (
            Dense(s.width, self.dtype, name=name)(x).reshape(*x.shape[:2], s.heads, size).swapaxes(1, 2)
            for name in ("query", "key", "value")
        )
        q *= size**-0.5
        if s.positions == "rotary":
            logits = matmul(_rotated(q, rows.positions), _rotated(k, rows.positions).mT, self.dtype)
        else:
            keys = self.param("distance_keys", nn.initializers.normal(0.02), (s.left + s.right + 1, size))
            by_distance = matmul(q.reshape(-1, size), keys.T, self.dtype).reshape(*q.shape[:3], -1)
            logits = matmul(q, k.mT, self.dtype) + _by_pair(by_distance, s.left)
        logits = jnp.where((rows.slots[:, :, None] == rows.slots[:, None])[:, None], logits, -1e9)
        weights = jnp.exp(logits - jax.lax.stop_gradient(logits.max(-1, keepdims=True)))
        y = matmul(weights, v, self.dtype) / weights.sum(-1, keepdims=True)
        return Dense(s.width, self.dtype, name="attention_out")(y.swapaxes(1, 2).reshape(x.shape))

    @nn.nowrap
    def _convolve(self, x: States, rows: SpeechRows) -> States:
        s = self.shape
        y = nn.glu(Dense(2 * s.width, self.dtype, bias=False, name="convolution_in")(x))
        taps = self.param("depthwise", nn.initializers.normal(s.kernel**-0.5), (s.kernel, s.width))
        before = s.kernel - 1 if s.causal_kernel else s.kernel // 2
        y = functools.reduce(
            jnp.add, map(jnp.multiply, _neighbours(y, rows.slots, before, s.kernel - 1 - before), taps, strict=True)
        )
        return Dense(s.width, self.dtype, bias=False, name="convolution_out")(nn.swish(self._norm("depthwise", y)))


class Conformer(nn.Module):
    """Gives each piece of a speech view's rows its mean state after 0, 1, ... blocks."""

    shape: ConformerShape
    dtype: str = "float32"
    dropout_rate: float = 0.0
    rematerialise: bool = False

    @property
    def vector_shape(self) -> tuple[int, int]:
        return self.shape.depth + 1, self.shape.width

    @nn.compact
    def __call__(self, rows: SpeechRows) -> tuple[Float[Array, "rows slots layers width"], States]:
        """Returns the means, and the last block's states."""
        s = self.shape
        if s.front_end == "stacked":
            x = nn.LayerNorm(s.epsilon, use_fast_variance=False, name="front_norm")(rows.frames)
        else:
            x = self._subsample(rows)
        x = dropout(self, Dense(s.width, self.dtype, name="front")(x), self.dropout_rate)
        members = jax.nn.one_hot(rows.slots, rows.turn.shape[1], axis=1)
        members /= jnp.maximum(members.sum(-1, keepdims=True), 1)
        means = [matmul(members, x, "float32")]
        block: Any = nn.remat(_Block) if self.rematerialise else _Block
        for i in range(s.depth):
            x = block(s, self.dtype, self.dropout_rate, name=f"block_{i}")(x, rows)
            means.append(matmul(members, x, "float32"))
        return jnp.stack(means, 2), x

    @nn.nowrap
    def _subsample(self, rows: SpeechRows) -> Array:
        """Two 3×3 convolutions of stride 2 over time and frequency, with zeros around each clip."""
        count, length, _ = rows.frames.shape
        x = rows.frames.reshape(count, 4 * length, -1, 1)
        for i, channels in enumerate(self.shape.channels):
            even, odd = x[:, ::2], x[:, 1::2]
            slots = jnp.repeat(rows.slots, even.shape[1] // length, 1)
            x = jnp.concatenate([_neighbours(odd, slots, 1, 0)[0], even, odd], -1)
            x = jnp.pad(x, ((0, 0), (0, 0), (1, 0), (0, 0)))
            patches = jnp.concatenate([x[:, :, :-2:2], x[:, :, 1:-1:2], x[:, :, 2::2]], -1)
            # The gain lets the layer's small first weights keep the frames' scale.
            x = nn.relu(
                Dense(channels, self.dtype, name=f"subsample_{i}")(patches) * 50 * (2 / patches.shape[-1]) ** 0.5
            )
        return x.reshape(count, length, -1)
