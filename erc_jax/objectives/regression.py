"""Real-valued scores, by squared error."""

import flax.linen as nn
from jaxtyping import Array, Float

from erc_jax.errors import UserError
from erc_jax.layers import Dense
from erc_jax.objectives.base import Objective
from erc_jax.views.turns import Turns


class Regression(Objective):
    """A linear head with an output for each score."""

    @nn.compact
    def scores(self, vectors: Float[Array, "lanes steps width"]) -> Float[Array, "lanes steps scores"]:
        if not self.task.scores:
            raise UserError("regression needs scores, but the data has labels; use the cross_entropy objective")
        return Dense(len(self.task.scores), "float32", name="head")(vectors) + 0.5 * self.task.bounded

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        errors = ((self.scores(vectors) - turns.scores) ** 2).mean(-1)
        return (errors * turns.scored).sum(), turns.scored.sum().astype(errors.dtype)

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        return {"scores": self.scores(vectors).clip(0, 1) if self.task.bounded else self.scores(vectors)}
