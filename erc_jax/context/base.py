"""What every context model takes and gives."""

import abc
from collections.abc import Callable
from typing import Literal, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from erc_jax.errors import UserError
from erc_jax.views.turns import Turns

Reach = Literal["turn", "conversation"]
Vectors = dict[str, Float[Array, "lanes steps *time width"]]  # By encoder name. `main` is always there.


class Mixed(NamedTuple):
    """A vector a turn and, if the model has one, each turn's attention over the turns of its lane."""

    vectors: Float[Array, "lanes steps width"]
    attention: Float[Array, "lanes steps steps"] | None = None
    # What `vectors` would be if each of n stand-ins took the place of one turn's `main` vector, if the model can say.
    carry: Callable[[Float[Array, "lanes steps n main"]], Float[Array, "lanes steps n width"]] | None = None


class Demands(NamedTuple):
    """What a model asks of its batches. The fields are `Context`'s properties."""

    reach: Reach
    reads_later_turns: bool
    local_inputs: tuple[str, ...]
    speaker_inputs: tuple[str, ...]
    counts_parties: bool


class Context(nn.Module):
    """Mixes the turns' vectors. Padding, and the other conversations in a lane, never change a turn's result."""

    @property
    def reads_later_turns(self) -> bool:
        return False

    @property
    def reach(self) -> Reach:
        """`turn` if nothing is mixed across turns, so that a batch need not hold whole conversations."""
        return "conversation"

    @property
    def local_inputs(self) -> tuple[str, ...]:
        """Encoders whose vector of a turn affects no other turn, and so need encode only the turns that are scored."""
        return ()

    @property
    def speaker_inputs(self) -> tuple[str, ...]:
        """Encoders whose vector of a turn affects only the same speaker's later turns."""
        return ()

    @property
    def counts_parties(self) -> bool:
        """Whether the last axis of `Turns.party` must hold every speaker."""
        return False

    @nn.nowrap
    def demands(self, whole: bool = False) -> Demands:
        """`whole` says that what follows it mixes all of a conversation's turns."""
        if whole:
            return Demands("conversation", True, (), (), self.counts_parties)
        return Demands._make(getattr(self, name) for name in Demands._fields)

    @abc.abstractmethod
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        """Returns a vector for every cell of the lanes."""


def flat_inputs(vectors: Vectors) -> list[Float[Array, "lanes steps _width"]]:
    """The encoders' vectors in order of name. None may have a time axis."""
    for name, x in vectors.items():
        if x.ndim != 3:
            raise UserError(f"encoder {name!r} gives features with a time axis, which only the mfn context reads")
    return [vectors[name] for name in sorted(vectors)]


def concatenated(vectors: Vectors) -> Float[Array, "lanes steps width"]:
    return jnp.concatenate(flat_inputs(vectors), -1)
