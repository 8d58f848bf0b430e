"""SPCL: supervised prototypical contrastive learning with a curriculum (Song et al. 2022)."""

from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from erc_jax import losses
from erc_jax.layers import Dense
from erc_jax.objectives.base import Objective, TrainingSet, class_means, flat
from erc_jax.views.turns import Turns


class Prototypes(Objective):
    """Contrasts each turn with the batch and with a prototype of each class, and predicts the nearest centroid.

    A prototype is the mean of `support` vectors drawn from the class's latest `pool`, or its centroid until there are
    that many. A linear probe learns beside it, and passes no gradient back.
    """

    temperature: PositiveFloat = 0.05
    pool: PositiveInt = 256
    support: PositiveInt = 64
    curriculum: bool = True
    predict_by: Literal["centroid", "probe"] = "centroid"
    centroid_turns: NonNegativeInt = 256  # Of each class, at least. 0 is all, as is any pass for the curriculum.

    @property
    def contrasts_turns(self) -> bool:
        return True

    @property
    def has_curriculum(self) -> bool:
        return self.curriculum

    @nn.compact
    def _parts(self, vectors: Array) -> tuple[Array, nn.Variable[Array], nn.Variable[Array], nn.Variable[Array]]:
        """The probe's logits, the centroids, the pools, and how many vectors each pool has been given."""
        classes, width = self.need_labels(), vectors.shape[-1]
        if self.support > self.pool:
            raise self.refusal("can't draw a `support` larger than its `pool`")
        return (
            Dense(classes, "float32", name="probe")(jax.lax.stop_gradient(vectors)),
            self.state("centroids", classes, width),
            self.state("pools", classes, self.pool, width),
            self.state("pooled", classes, dtype=jnp.int32),
        )

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        vectors, labels, scored = flat(vectors, turns.label, turns.scored)
        logits, centroids, pools, pooled = self._parts(vectors)
        prototypes = self._draw(pools.value, pooled.value, centroids.value)
        found, counted = losses.cled(
            jnp.concatenate([vectors, prototypes]),
            jnp.concatenate([labels, jnp.arange(len(prototypes))]),
            jnp.concatenate([scored, jnp.array(self.task.label_counts) > 0]),
            temperature=self.temperature,
        )
        if not self.is_initializing():
            members = jax.nn.one_hot(labels, len(prototypes), dtype=jnp.int32) * scored[:, None]
            place, total = (
                pooled.value[labels] + ((members.cumsum(0) - 1) * members).sum(1),
                pooled.value + members.sum(0),
            )
            # No two may land in one place, where the winner would be the device's choice.
            place = jnp.where(scored & (place >= total[labels] - self.pool), place % self.pool, self.pool)
            pools.value = jnp.asarray(pools.value).at[labels, place].set(jax.lax.stop_gradient(vectors), mode="drop")
            pooled.value = total
        probe = optax.softmax_cross_entropy_with_integer_labels(logits, labels) * scored
        sums, weights = [found[: len(labels)].sum(), probe.sum()], [counted[: len(labels)].sum(), scored.sum()]
        return jnp.stack(sums), jnp.stack(weights).astype(jnp.float32)

    @nn.nowrap
    def _draw(self, pools: Array, pooled: Array, centroids: Array) -> Float[Array, "classes width"]:
        key = self.make_rng("dropout") if self.has_rng("dropout") else jax.random.key(0)
        lots = jnp.where(jnp.arange(self.pool) < pooled[:, None], jax.random.uniform(key, pools.shape[:2]), -1)
        drawn = jnp.take_along_axis(pools, jax.lax.top_k(lots, self.support)[1][..., None], 1)
        return jnp.where(pooled[:, None] >= self.support, drawn.mean(1), centroids)

    def read_out(self, vectors: Array, turns: Turns) -> dict[str, Array]:
        logits, centroids, _, _ = self._parts(vectors)
        if self.predict_by == "centroid":
            logits = _cosines(vectors, centroids.value) / (2 * self.temperature)
        return {"probabilities": jax.nn.softmax(logits, where=jnp.array(self.task.label_counts) > 0)}

    @nn.nowrap
    def refresh(self, training: TrainingSet, last: bool) -> dict[str, np.ndarray]:
        ranks = self.curriculum and not last
        chosen = training.sample(0 if ranks else self.centroid_turns)
        vectors, labels = training.encode(chosen), training.table.label[chosen]
        centroids = class_means(vectors, labels, len(self.task.labels))
        if not ranks:
            return {"centroids": centroids}
        distances = (1 - np.asarray(_cosines(vectors, centroids))) * (np.array(self.task.label_counts) > 0)
        difficulty = np.zeros(len(chosen), np.float32)
        difficulty[chosen] = distances[np.arange(len(labels)), labels] / np.maximum(distances.sum(1), 1e-12)
        return {"centroids": centroids, "difficulty": difficulty}


def _cosines(vectors: Array | np.ndarray, centroids: Array | np.ndarray) -> Float[Array, "*turns classes"]:
    a, b = (x / jnp.maximum(jnp.linalg.norm(x, axis=-1, keepdims=True), 1e-8) for x in (vectors, centroids))
    return jnp.matmul(a, b.T, precision="highest")
