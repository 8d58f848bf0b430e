"""Encoders on word vectors: DialogueRNN's text CNN, and the mean that CoMPM's knowledge variant remembers."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from erc_jax.encoders.text import max_by_slot
from erc_jax.layers import dropout
from erc_jax.views.text import TextRows


class _WordEncoder(nn.Module):
    embeddings: tuple[int, int]  # Words, and their width.

    def embed(self, rows: TextRows) -> Float[Array, "rows length width"]:
        table = self.param("word_embeddings", nn.initializers.normal(0.1), self.embeddings)
        return jnp.asarray(table)[rows.tokens]


class TextCnn(_WordEncoder):
    """Filters of widths 3, 4 and 5, the maximum over time, ReLU, dropout, a dense layer and ReLU (Kim 2014)."""

    dropout_rate: float
    filters: int = 50
    width: int = 100

    @nn.compact
    def __call__(self, rows: TextRows, cache: None = None) -> tuple[Float[Array, "rows slots width"], None]:
        x, length = self.embed(rows), rows.tokens.shape[1]
        slots = jnp.pad(rows.slots, ((0, 0), (0, 4)), constant_values=-1)
        features = []
        for size in (3, 4, 5):
            # One product gives every tap. A filter starts at each token, and reads zeros past the end of its turn.
            taps = nn.Dense(size * self.filters, use_bias=False, name=f"filters_{size}")(x) / size**0.5
            taps = jnp.pad(taps, ((0, 0), (0, size), (0, 0))).reshape(len(x), -1, size, self.filters)
            total = self.param(f"bias_{size}", nn.initializers.zeros, (self.filters,))
            for i in range(size):
                total += taps[:, i : i + length, i] * (slots[:, i : i + length] == rows.slots)[..., None]
            features.append(total)
        pooled = nn.relu(max_by_slot(jnp.concatenate(features, -1), rows))
        return nn.relu(nn.Dense(self.width, name="dense")(dropout(self, pooled, self.dropout_rate))), None


class WordMean(_WordEncoder):
    """The mean vector of the words that have one."""

    @property
    def width(self) -> int:
        return self.embeddings[1]

    @nn.compact
    def __call__(self, rows: TextRows, cache: None = None) -> tuple[Float[Array, "rows slots width"], None]:
        x = self.embed(rows)
        members = jax.nn.one_hot(rows.slots, rows.read.shape[1], axis=1) * x.any(-1)[:, None]
        return jnp.matmul(members, x, precision="highest") / jnp.maximum(members.sum(-1, keepdims=True), 1), None
