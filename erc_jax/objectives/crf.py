"""EmotionFlow's head (Song et al. 2022)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array

from erc_jax import losses
from erc_jax.objectives.cross_entropy import CrossEntropy
from erc_jax.views.turns import Turns


class Crf(CrossEntropy):
    """Cross-entropy, plus the likelihood of the conversation's labels under a CRF on the same logits.

    It predicts the likeliest labelling of the whole conversation, with each turn's marginal probabilities.
    """

    @property
    def reads_conversations(self) -> bool:
        return True

    def setup(self) -> None:
        super().setup()
        self.transitions = self.param("transition_bias", nn.initializers.zeros, (len(self.task.labels),) * 2)

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        logits = self.logits(vectors)
        total, weight = self.cross_entropy(logits, turns)
        likelihood = jax.vmap(losses.crf_negative_log_likelihood, (0, None, 0, 0, 0))
        chains = likelihood(logits, self.transitions, _continues(turns), turns.label, turns.scored)
        return jnp.stack([total, chains.sum()]), jnp.stack([weight, turns.scored.sum()])

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        chains = self.logits(vectors), self.transitions, _continues(turns)
        return {
            "probabilities": jax.vmap(losses.crf_marginals, (0, None, 0))(*chains),
            "choice": jax.vmap(losses.crf_decode, (0, None, 0))(*chains),
        }


def _continues(turns: Turns) -> Array:
    before = jnp.pad(turns.conversation[:, :-1], ((0, 0), (1, 0)), constant_values=-1)
    return (turns.conversation == before) & (before >= 0)
