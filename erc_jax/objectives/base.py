"""What an objective is."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from erc_jax.errors import UserError
from erc_jax.views.edits import Edit
from erc_jax.views.turns import Task, Turns, TurnTable


class Heard(NamedTuple):
    """The main encoder's rows of speech, after an objective has hidden some of them."""

    frames: Float[Array, "rows length stride*mels"]  # As they were.
    states: Float[Array, "rows length width"]
    hidden: Bool[Array, "rows length"]
    dtype: str  # Of the encoder's products.


class Encoded(NamedTuple):
    """A batch's turns on their way through the model, for objectives that need more than the last vectors."""

    vectors: Float[Array, "lanes steps width"]  # The context model's.
    # What a stand-in takes the place of: the main encoder's vectors if the context model can carry one, else `vectors`.
    sources: Float[Array, "lanes steps source"]
    carry: Callable[[Float[Array, "lanes steps n source"]], Float[Array, "lanes steps n width"]]
    layers: list[Float[Array, "lanes steps source"]]  # `sources` after 0, 1, ... layers of a trained transformer.
    edited: Float[Array, "lanes steps width"] | None  # `vectors` for the edited text, if an objective has an `edit`.
    heard: Heard | None = None


class TrainingSet(Protocol):
    """The training turns, and the model as it now is, without dropout."""

    table: TurnTable

    def sample(self, per_class: int) -> Bool[np.ndarray, " turns"]:
        """Labelled turns that are cheap to encode, with at least that many of each class that has them. 0 is all."""

    def encode(self, chosen: Bool[np.ndarray, " turns"], field: str = "vectors") -> Float[np.ndarray, "chosen width"]:
        """The chosen turns' `vectors` or `sources`."""


class Objective(nn.Module):
    """A head, its loss and its predictions. A subclass's further fields, with defaults, are its config keys.

    What is not learned by gradient goes in `self.state(...)`, which is checkpointed. `loss` may assign to it.
    """

    task: Task

    @abc.abstractmethod
    def loss(self, vectors: Float[Array, "lanes steps width"], turns: Turns) -> tuple[Array, Array]:
        """Returns a sum over the turns in `turns.scored`, and the weight to divide it by, or a vector of each.

        The step divides by the weight of all its batches, so sharding and accumulation leave the gradient as it is.
        """

    def full_loss(self, encoded: Encoded, turns: Turns) -> tuple[Array, Array]:
        """What training calls. Override it in place of `loss` to see more of the model."""
        return self.loss(encoded.vectors, turns)

    def read_out(self, vectors: Float[Array, "lanes steps width"], turns: Turns) -> dict[str, Array]:
        """Returns predictions by field, each [lanes, steps, ...]. An objective that only shapes training has none."""
        return {}

    @nn.nowrap
    def refresh(self, training: TrainingSet, last: bool) -> dict[str, np.ndarray]:
        """New values for its state, by name. It is called on the host before the first epoch and after each.

        After the `last`, only what `read_out` uses matters. Under the name `difficulty`, a number for each turn orders
        the curriculum.
        """
        return {}

    @property
    def contrasts_turns(self) -> bool:
        """Whether a turn's loss depends on the other turns of its batch."""
        return False

    @property
    def reads_conversations(self) -> bool:
        """Whether it needs whole conversations, later turns included."""
        return False

    @property
    def reads_votes(self) -> bool:
        """Whether it learns from `turns.votes`, so that batches are to hold the tied turns too."""
        return False

    @property
    def reads_several_labels(self) -> bool:
        """Whether it can learn from turns with any number of labels, which are then 1 in `turns.votes`."""
        return False

    @property
    def pretrains(self) -> bool:
        """Whether it needs no targets and makes no predictions. It must then have `hide`, as `BestRq` does."""
        return False

    @property
    def has_curriculum(self) -> bool:
        return False

    @property
    def edit(self) -> Edit | None:
        """A change of the text, if the main encoder is to read each batch a second time with it."""
        return None

    @property
    def taught_by(self) -> str:
        """The stage or workdir whose probabilities it reads as `turns.teacher`, if any."""
        return ""

    @nn.nowrap
    def state(self, name: str, *shape: int, dtype: Any = jnp.float32) -> nn.Variable[Array]:
        """A variable that starts as zeros."""
        return self.variable("state", name, jnp.zeros, shape, dtype)

    @nn.nowrap
    def need_labels(self) -> int:
        """The number of classes, which must not be 0."""
        if not self.task.labels:
            raise self.refusal("needs labels, but the data has only scores; use the regression objective")
        if self.task.several and not self.reads_several_labels:
            raise self.refusal("needs one label a turn, but some have several or none; use cross_entropy or emd")
        return len(self.task.labels)

    @nn.nowrap
    def refusal(self, reason: str) -> UserError:
        return UserError(f"config.{(self.name or 'objectives').replace('_', '.', 1)} {reason}")


def class_means(vectors: np.ndarray, labels: np.ndarray, classes: int) -> Float[np.ndarray, "classes width"]:
    """Zeros for a class with no turn."""
    sums = np.zeros((classes, vectors.shape[-1]))
    np.add.at(sums, labels, vectors)
    return (sums / np.maximum(np.bincount(labels, minlength=classes), 1)[:, None]).astype(np.float32)


def flat(*arrays: Array) -> list[Array]:
    """Joins the lanes and steps axes."""
    return [jax.lax.collapse(jnp.asarray(each), 0, 2) for each in arrays]
