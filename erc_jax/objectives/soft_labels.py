"""EmoNotOne-SA's student (Lee 2022)."""

from typing import Annotated

import jax.numpy as jnp
import optax
from jaxtyping import Array
from pydantic import Field, NonNegativeFloat

from erc_jax import losses
from erc_jax.objectives.cross_entropy import CrossEntropy
from erc_jax.views.turns import Turns


class SoftLabels(CrossEntropy):
    """Cross-entropy with the label, plus `soft_weight` times that with a teacher's self-adjusted probabilities."""

    teacher: Annotated[str, Field(min_length=1)] = "teacher"  # A stage, or a finished workdir.
    soft_weight: NonNegativeFloat = 1.0

    @property
    def taught_by(self) -> str:
        return self.teacher

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        logits = self.logits(vectors)
        total, weight = self.cross_entropy(logits, turns)
        soft = optax.softmax_cross_entropy(logits, losses.self_adjusted(turns.teacher, turns.label))
        return jnp.stack([total, self.soft_weight * (soft * turns.scored).sum()]), jnp.stack(
            [weight, turns.scored.sum()]
        )
