"""Valence, arousal and dominance (Park et al. 2021): from categories alone, and then from rated sentences."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from erc_jax import losses
from erc_jax.data.conversation import AXES
from erc_jax.layers import Dense, dropout
from erc_jax.objectives.base import Objective
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns

ByAxis = Float[Array, "lanes steps 3 labels"]


class _Axes(Objective):
    """A head with a block of logits for each axis."""

    dropout: Rate = 0.1
    pooler: bool = False  # Whether a dense layer and tanh come first, as in the official code.

    @property
    def coordinates(self) -> Float[np.ndarray, "3 labels"]:
        return np.array([point for _, point in self.task.anchors]).T

    @nn.nowrap
    def logits(self, vectors: Array) -> ByAxis:
        if self.pooler:
            vectors = jnp.tanh(Dense(vectors.shape[-1], "float32", name="pooler")(vectors))
        found = Dense(self.coordinates.size, "float32", name="axes")(dropout(self, vectors, self.dropout))
        return found.reshape(*vectors.shape[:2], *self.coordinates.shape)


class Emd(_Axes):
    """Each axis predicts the labels, and pays by how far along that axis its mistakes lie."""

    distance: Literal["emd", "cross_entropy"] = "emd"
    normalise: bool = True  # If not, several labels' sigmoids are summed as they are, and a score can pass 1.

    @property
    def reads_several_labels(self) -> bool:
        return True

    @nn.compact
    def _outputs(self, vectors: Array) -> tuple[ByAxis, ByAxis]:
        self.need_labels()
        logits = self.logits(vectors)
        return logits, jax.nn.sigmoid(logits) if self.task.several else jax.nn.softmax(logits)

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        (logits, p), targets = self._outputs(vectors), turns.votes
        if not self.task.several:
            targets = jax.nn.one_hot(turns.label, p.shape[-1])
        if self.distance == "emd":
            by_axis = [
                losses.emd(p[:, :, i], targets, each, self.task.labels) for i, each in enumerate(self.coordinates)
            ]
            found = jnp.stack(by_axis, -1)
        elif self.task.several:
            found = optax.sigmoid_binary_cross_entropy(logits, targets[:, :, None]).mean(-1)
        else:
            found = optax.softmax_cross_entropy(logits, targets[:, :, None])
        return (found.mean(-1) * turns.scored).sum(), turns.scored.sum(dtype=found.dtype)

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        logits, p = self._outputs(vectors)
        if not self.task.several:
            return {"probabilities": jax.nn.softmax(logits.mean(2)), "vad": (p * self.coordinates).sum(-1).clip(0, 1)}
        logs, summed = jax.nn.log_sigmoid(logits), (p * self.coordinates).sum(-1)
        # The softmax divides the sigmoids by their sum, even when all are tiny.
        expected = (jax.nn.softmax(logs) * self.coordinates).sum(-1).clip(0, 1)
        return {
            "probabilities": jnp.exp(logs.mean(2)),
            "vad": expected if self.normalise else summed,
            "vad_unnormalised": summed,
        }


class Rated(_Axes):
    """Scores from an `emd` run's head: ωᵀ sigmoid(logits) on a scale of 1 to 5, where ω starts as the coordinates."""

    start_from: str = ""  # The stage or workdir that has the head. By default, the one that the encoder starts from.
    frozen_head: bool = False  # If so, only ω learns.

    @nn.compact
    def _scores(self, vectors: Array) -> Float[Array, "lanes steps 3"]:
        if sorted(self.task.scores) != sorted(AXES):
            raise self.refusal("needs data with valence, arousal and dominance")
        logits = self.logits(vectors)
        weights = self.param("weights", lambda _: jnp.asarray(self.coordinates, jnp.float32))
        summed = (weights * jax.nn.sigmoid(jax.lax.stop_gradient(logits) if self.frozen_head else logits)).sum(-1)
        return ((summed - 1) / 4)[..., [AXES.index(name) for name in self.task.scores]]

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        errors = ((4 * (self._scores(vectors) - turns.scores)) ** 2).mean(-1)
        return (errors * turns.scored).sum(), turns.scored.sum(dtype=errors.dtype)

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        return {"scores": self._scores(vectors).clip(0, 1)}
