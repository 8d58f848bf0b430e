"""What an objective is."""

import abc

import flax.linen as nn
from jaxtyping import Array, Float

from erc_jax.views.turns import Task, Turns


class Objective(nn.Module):
    """A head, its loss and its predictions. A subclass's further fields, with defaults, are its config keys."""

    task: Task

    @abc.abstractmethod
    def loss(self, vectors: Float[Array, "lanes steps width"], turns: Turns) -> tuple[Array, Array]:
        """Returns a sum over the turns in `turns.scored`, and the weight to divide it by.

        The step divides by the weight of all its batches, so sharding and accumulation leave the gradient as it is.
        """

    def read_out(self, vectors: Float[Array, "lanes steps width"], turns: Turns) -> dict[str, Array]:
        """Returns predictions by field, each [lanes, steps, ...]. An objective that only shapes training has none."""
        return {}
