"""Objectives for ambiguous emotion (Wu et al. 2024) that learn from the raters' votes."""

from typing import Literal

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array
from pydantic import NonNegativeFloat

from erc_jax import losses
from erc_jax.losses.evidential import Evidence
from erc_jax.objectives.cross_entropy import CrossEntropy
from erc_jax.views.turns import Turns


class VoteShares(CrossEntropy):
    """MLE*: a softmax, trained by its divergence from the shares of the votes."""

    @property
    def reads_votes(self) -> bool:
        return True

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        shares = turns.votes / jnp.maximum(turns.votes.sum(-1, keepdims=True), 1)
        found = optax.losses.kl_divergence(jax.nn.log_softmax(self.logits(vectors)), shares)
        return self.weighted(found, turns, shares)


class Evidential(CrossEntropy):
    """A Dirichlet over the votes' shares. `target` is the label (EDL), the votes (EDL*), or their exact likelihood."""

    target: Literal["label", "votes", "exact"] = "votes"
    regulariser: Literal["r1", "r2"] = "r2"  # For the votes.
    strength: NonNegativeFloat = 0.2
    evidence: Evidence = "softplus"

    @property
    def reads_votes(self) -> bool:
        return self.target != "label"

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        alpha = losses.concentrations(self.logits(vectors), self.evidence)
        if self.target == "label":
            return self.weighted(losses.edl(alpha, turns.label, self.strength), turns)
        found = losses.edl_star(alpha, turns.votes, self.strength, self.regulariser, self.target == "exact")
        return self.weighted(found, turns, turns.votes / jnp.maximum(turns.votes.sum(-1, keepdims=True), 1))

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        alpha = losses.concentrations(self.logits(vectors), self.evidence)
        return {"probabilities": alpha / alpha.sum(-1, keepdims=True), "uncertainty": 1 / alpha.mean(-1)}
