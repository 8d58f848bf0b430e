"""One emotion a turn, by softmax, or several, by a sigmoid each."""

from typing import Literal

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from erc_jax.layers import Dense, dropout
from erc_jax.objectives.base import Objective
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class CrossEntropy(Objective):
    """A linear head. With `inverse_frequency`, a turn weighs 1 / its class's share of the training turns."""

    class_weights: Literal["none", "inverse_frequency"] = "none"
    dropout: Rate = 0.0

    @property
    def reads_several_labels(self) -> bool:
        return type(self) is CrossEntropy and self.class_weights == "none"

    def setup(self) -> None:
        self.head = Dense(self.need_labels(), "float32")

    def logits(self, vectors: Float[Array, "lanes steps width"]) -> Float[Array, "lanes steps labels"]:
        return self.head(dropout(self, vectors, self.dropout))

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        if self.task.several:
            return self.weighted(optax.sigmoid_binary_cross_entropy(self.logits(vectors), turns.votes).mean(-1), turns)
        return self.cross_entropy(self.logits(vectors), turns)

    def cross_entropy(self, logits: Float[Array, "lanes steps labels"], turns: Turns) -> tuple[Array, Array]:
        return self.weighted(optax.softmax_cross_entropy_with_integer_labels(logits, turns.label), turns)

    def weighted(
        self, losses: Float[Array, "lanes steps"], turns: Turns, shares: Array | None = None
    ) -> tuple[Array, Array]:
        """The sum and weight of the scored turns' losses. Given the votes' `shares`, tied turns count too."""
        weights = (turns.scored if shares is None else turns.votes.any(-1)).astype(jnp.float32)
        if self.class_weights == "inverse_frequency":
            counts = jnp.maximum(jnp.array(self.task.label_counts), 1)
            rarity = counts.sum() / counts
            weights *= rarity[turns.label] if shares is None else (shares * rarity).sum(-1)
        return (weights * losses).sum(), weights.sum()

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        return {"probabilities": (jax.nn.sigmoid if self.task.several else jax.nn.softmax)(self.logits(vectors))}
