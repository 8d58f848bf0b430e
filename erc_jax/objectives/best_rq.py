"""BEST-RQ (Chiu et al. 2022), with several codebooks as in USM (Zhang et al. 2023)."""

from typing import Annotated

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int
from pydantic import Field, PositiveFloat, PositiveInt

from erc_jax.layers import Dense
from erc_jax.objectives.base import Encoded, Objective
from erc_jax.views.speech import SpeechRows
from erc_jax.views.turns import Turns

_FRAME_SECONDS = 0.01
_NOISE = 0.1


class BestRq(Objective):
    """Hides spans of a clip under noise, and predicts the codes that fixed random quantisers give what was there."""

    codebooks: PositiveInt = 16
    codes: PositiveInt = 8192
    code_size: PositiveInt = 16
    mask_probability: Annotated[float, Field(gt=0, lt=1)] = 0.01  # That a span starts at a frame of 10 ms.
    mask_seconds: PositiveFloat = 0.4

    @property
    def pretrains(self) -> bool:
        return True

    @nn.nowrap
    def hide(self, rows: SpeechRows, stride: int) -> tuple[SpeechRows, Bool[Array, "rows length"]]:
        """Outside training, the draw is fixed, so that evaluations can be compared."""
        key = self.make_rng("dropout") if self.has_rng("dropout") else jax.random.key(0)
        spans, noise = jax.random.split(key)
        starts = jax.random.bernoulli(spans, 1 - (1 - self.mask_probability) ** stride, rows.slots.shape)
        place, length = jnp.arange(starts.shape[1]), max(round(self.mask_seconds / _FRAME_SECONDS / stride), 1)
        since = place - jax.lax.cummax(jnp.where(starts, place, -length), 1)
        hidden = (since < length) & (since <= rows.positions) & rows.real
        frames = jnp.where(hidden[..., None], _NOISE * jax.random.normal(noise, rows.frames.shape), rows.frames)
        return rows._replace(frames=frames), hidden

    @nn.nowrap
    def quantise(self, frames: Float[Array, "*places width"]) -> Int[Array, "*places codebooks"]:
        def fixed(name: str, *shape: int) -> Array:
            return self.variable("state", name, lambda: jax.random.normal(self.make_rng("params"), shape)).value

        projection = fixed("projection", self.codebooks, frames.shape[-1], self.code_size)
        codes = fixed("codes", self.codebooks, self.codes, self.code_size)
        projected = jnp.einsum("...w,bws->...bs", frames, projection, precision="highest")
        # Of unit vectors the nearest has the largest product, whatever the projection's own length.
        codes /= jnp.linalg.norm(codes, axis=-1, keepdims=True)
        return jnp.einsum("...bs,bcs->...bc", projected, codes, precision="highest").argmax(-1)

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        raise self.refusal("predicts hidden frames, so config.encoder must be a conformer that is not frozen")

    @nn.compact
    def full_loss(self, encoded: Encoded, turns: Turns) -> tuple[Array, Array]:
        if encoded.heard is None:
            return self.loss(encoded.vectors, turns)
        # The head is most of the cost, so it reads a row's first hidden places, up to 1.5 times the usual number.
        share = 1 - (1 - self.mask_probability) ** (self.mask_seconds / _FRAME_SECONDS)
        room = max(round(1.5 * share * encoded.heard.hidden.shape[1]), 16)
        order = jnp.argsort(~encoded.heard.hidden, stable=True)[:, :room]
        frames, states, hidden = (jax.vmap(lambda row, at: row[at])(each, order) for each in encoded.heard[:3])
        labels = self.quantise(frames)
        logits = Dense(self.codebooks * self.codes, encoded.heard.dtype, name="head")(states)
        found = optax.softmax_cross_entropy_with_integer_labels(logits.reshape(*labels.shape, -1), labels).mean(-1)
        return (found * hidden).sum(), hidden.sum(dtype=found.dtype)
