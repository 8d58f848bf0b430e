"""CLED (Kang and Cho 2024), and the augmentations that it was compared with."""

import re
from typing import Annotated, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from erc_jax import losses
from erc_jax.layers import dropout
from erc_jax.objectives.base import Encoded, Objective, TrainingSet, class_means, flat
from erc_jax.settings import Rate
from erc_jax.views.edits import EDITS, Edit
from erc_jax.views.turns import Turns, TurnTable


class Cled(Objective):
    """Contrasts a batch's turns, and virtual samples that lie between each turn and the centroid of each emotion.

    It makes no predictions, so it goes beside another objective.
    """

    alpha: NonNegativeFloat = 0.5
    temperature: PositiveFloat = 0.05
    neutral: str = "neutral"  # In any letter case. Empty if the data has no such class.
    augment: Literal["virtual", "none", "dropout", "delete", "swap", "insert", "replace"] = "virtual"
    transition: Literal["counted", "learned"] = "counted"
    layers: Annotated[str, Field(pattern=r"^(last|[0-9]+([+,][0-9]+)*)$", coerce_numbers_to_str=True)] = "last"
    centroid_turns: NonNegativeInt = 256  # Of each class, at least. 0 is all.
    dropout: Rate = 0.1  # For that augmentation.
    edit_rate: Rate = 0.2  # For those that change words.
    wordnet: str = "/usr/share/wordnet"

    @property
    def contrasts_turns(self) -> bool:
        return True

    @property
    def edit(self) -> Edit | None:
        return Edit(self.augment, self.edit_rate, self.wordnet) if self.augment in EDITS else None

    def loss(self, vectors: Array, turns: Turns) -> tuple[Array, Array]:
        return self.full_loss(Encoded(vectors, vectors, lambda x: x, [], None), turns)

    @nn.compact
    def full_loss(self, encoded: Encoded, turns: Turns) -> tuple[Array, Array]:
        neutral, label, terms = self._neutral(), turns.label[..., None], []
        groups = [(encoded.vectors[:, :, None], label)]
        if self.augment == "virtual":
            shares = self.state("transitions", *[len(self.task.labels)] * 2).value[turns.label]
            if self.transition == "learned":
                shares, term = self._learned(shares, encoded.vectors, turns)
                terms.append(term)
            groups.append(self._virtual(encoded, shares, neutral))
        elif self.transition == "learned" or self.layers != "last":
            raise self.refusal("makes no virtual samples, so it has no use for `transition` or `layers`")
        elif self.augment == "dropout":
            groups.append((encoded.carry(dropout(self, encoded.sources, self.dropout)[:, :, None]), label))
        elif encoded.edited is not None:
            groups.append((encoded.edited[:, :, None], label))

        vectors = jnp.concatenate([each for each, _ in groups], 2)
        labels = jnp.concatenate([jnp.broadcast_to(own, each.shape[:3]) for each, own in groups], 2)
        items = flat(*flat(vectors, labels, jnp.broadcast_to(turns.scored[..., None], labels.shape)))
        found, counted = losses.cled(*items, neutral=neutral, alpha=self.alpha, temperature=self.temperature)
        sums, weights = zip((found.sum(), counted.sum(dtype=found.dtype)), *terms, strict=True)
        return jnp.stack(sums), jnp.stack(weights)

    @nn.nowrap
    def _neutral(self) -> int | None:
        self.need_labels()
        found = self.task.find(self.neutral)
        if found is None and self.neutral and (self.alpha or self.augment == "virtual"):
            raise self.refusal(
                f"finds no class {self.neutral!r}; set its `neutral` to one of {', '.join(self.task.labels)}, "
                "or to nothing if none is neutral"
            )
        return found

    @nn.nowrap
    def _virtual(self, encoded: Encoded, shares: Array, neutral: int | None) -> tuple[Array, Array]:
        """A vector for each turn, layer and emotion that has a centroid, and their labels."""
        sources = [encoded.sources]
        if self.layers != "last":
            numbers = sorted({int(each) for each in re.split("[+,]", self.layers)})
            if not encoded.layers:
                raise self.refusal("has `layers`, which need a trained transformer, alone or under memory or skaig")
            if numbers[-1] >= len(encoded.layers):
                raise self.refusal(f"has layer {numbers[-1]}, but the encoder has {len(encoded.layers) - 1}")
            sources = [encoded.layers[number] for number in numbers]
        centroids = self.state("centroids", len(self.task.labels), encoded.sources.shape[-1]).value
        classes = np.array([i for i, count in enumerate(self.task.label_counts) if count and i != neutral], int)
        samples = [losses.virtual_samples(each, shares[..., classes], centroids[classes]) for each in sources]
        return encoded.carry(jnp.concatenate(samples, 2)), jnp.tile(classes, len(sources))

    @nn.nowrap
    def _learned(self, counted: Array, vectors: Array, turns: Turns) -> tuple[Array, tuple[Array, Array]]:
        """p(next emotion | this emotion, the turn's vector), which starts as the counted one, and its loss."""
        context = jax.nn.standardize(jax.lax.stop_gradient(vectors))
        inputs = jnp.concatenate([context, jax.nn.one_hot(turns.label, counted.shape[-1])], -1)
        change = nn.Dense(counted.shape[-1], kernel_init=nn.initializers.zeros, name="transition")(inputs)
        logits, known = jnp.log(counted + 1e-4) + change, turns.scored & (turns.next_label >= 0)
        errors = optax.softmax_cross_entropy_with_integer_labels(logits, jnp.maximum(turns.next_label, 0))
        return jax.nn.softmax(logits), ((errors * known).sum(), known.sum(dtype=errors.dtype))

    @nn.nowrap
    def refresh(self, training: TrainingSet, last: bool) -> dict[str, np.ndarray]:
        if last or self.augment != "virtual":
            return {}
        chosen, classes = training.sample(self.centroid_turns), len(self.task.labels)
        centroids = class_means(training.encode(chosen, "sources"), training.table.label[chosen], classes)
        return {"centroids": centroids, "transitions": count_transitions(training.table, self.task.label_counts)}


def count_transitions(table: TurnTable, label_counts: tuple[int, ...]) -> Float[np.ndarray, "classes classes"]:
    """How often each class (column) follows each (row). A class that nothing follows gets the classes' shares."""
    counts, pairs = np.zeros((len(label_counts),) * 2), (table.label >= 0) & (table.next_label >= 0)
    np.add.at(counts, (table.label[pairs], table.next_label[pairs]), 1)
    counts[~counts.any(1)] = label_counts
    return (counts / counts.sum(1, keepdims=True)).astype(np.float32)
