"""Heads that average many softmaxes, all in one matrix product."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float
from pydantic import PositiveInt

from erc_jax.layers import Dense, dropout_scale, matmul
from erc_jax.objectives.base import Objective
from erc_jax.objectives.cross_entropy import CrossEntropy
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns

_MOST_COPIES = 8  # A Poisson count of mean 1 passes this once in a million.


class McDropout(CrossEntropy):
    """Monte Carlo dropout (Gal and Ghahramani 2016). Every turn gets the same masks, so a prediction repeats."""

    dropout: Rate = 0.5
    passes: PositiveInt = 100

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        if self.is_initializing():
            self.head(vectors)
        head, width = self.head.variables["params"], vectors.shape[-1]
        kernels = head["kernel"][:, None] * dropout_scale(jax.random.key(0), (width, self.passes, 1), self.dropout)
        logits = matmul(vectors.reshape(-1, width), kernels.reshape(width, -1), "float32")
        return {
            "probabilities": jax.nn.softmax(logits.reshape(*vectors.shape[:2], self.passes, -1) + head["bias"]).mean(2)
        }


class Bagged(Objective):
    """Linear heads that each learn from their own Poisson bootstrap of the conversations (Oza and Russell 2001)."""

    members: PositiveInt = 10

    def setup(self) -> None:
        self.heads = Dense(self.members * self.need_labels(), "float32")
        self.bags = self.variable("state", "bags", lambda: jax.random.key_data(self.make_rng("params")))

    def logits(self, vectors: Array) -> Float[Array, "lanes steps members labels"]:
        return self.heads(vectors).reshape(*vectors.shape[:2], self.members, -1)

    @nn.nowrap
    def copies(self, conversation: Array) -> Float[Array, " members"]:
        """How often each member's bag holds a conversation."""
        lots = jax.random.uniform(
            jax.random.fold_in(jax.random.wrap_key_data(self.bags.value), conversation), (self.members,)
        )
        return jnp.sum(lots[:, None] > jax.scipy.stats.poisson.pmf(jnp.arange(_MOST_COPIES), 1.0).cumsum(), -1, float)

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        logits = self.logits(vectors)
        found = optax.softmax_cross_entropy(logits, jax.nn.one_hot(turns.label, logits.shape[-1])[:, :, None])
        weights = jax.vmap(jax.vmap(self.copies))(turns.conversation) * turns.scored[..., None]
        return (weights * found).sum((0, 1)) / self.members, weights.sum((0, 1))

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        return {"probabilities": jax.nn.softmax(self.logits(vectors)).mean(2)}
