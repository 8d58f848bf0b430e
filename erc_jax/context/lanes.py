"""Which turns of a lane may see which, and the order in which a scan reads them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from erc_jax.views.turns import Turns


def same_conversation(turns: Turns) -> Bool[Array, "lanes steps steps"]:
    conversation = turns.conversation
    return (conversation[:, :, None] == conversation[:, None]) & (conversation[:, None] >= 0)


def same_speaker(turns: Turns) -> Bool[Array, "lanes steps steps"]:
    """Speakers' numbers are compared across conversations too, so combine this with another mask."""
    return turns.speaker[:, :, None] == turns.speaker[:, None]


def earlier(turns: Turns) -> Bool[Array, "lanes steps steps"]:
    return jnp.tril(same_conversation(turns), -1)


def _latest(mask: Bool[Array, "lanes steps steps"]) -> Int[Array, "lanes steps"]:
    return jnp.max(mask * jnp.arange(1, mask.shape[-1] + 1), -1)


def previous_turn(turns: Turns) -> Int[Array, "lanes steps"]:
    """The step of the turn before. Like every `previous`, it counts from 1, and 0 means that there is none."""
    return _latest(earlier(turns))


def previous_own_turn(turns: Turns) -> Int[Array, "lanes steps"]:
    return _latest(earlier(turns) & same_speaker(turns))


def previous_active(active: Bool[Array, "lanes steps"]) -> Int[Array, "lanes steps"]:
    """The latest earlier step that is `active`."""
    latest = jax.lax.cummax(active * jnp.arange(1, active.shape[1] + 1), 1)
    return jnp.pad(latest[:, :-1], ((0, 0), (1, 0)))


def at_previous(
    x: Float[Array, "lanes steps width"], previous: Int[Array, "lanes picks"]
) -> Float[Array, "lanes picks width"]:
    """`x` at the steps `previous`, and zeros where there is none."""
    return jnp.take_along_axis(jnp.pad(x, ((0, 0), (1, 0), (0, 0))), previous[..., None], 1)


def lay(
    x: Any, directions: int = 1, derive: Callable[[Any], Array] = lambda x: x
) -> Shaped[Array, "d lanes steps ..."]:
    """Lays `derive(x)` out for a scan. The second direction reads each lane, and so each conversation, from its end."""
    readings = [x, jax.tree.map(lambda column: column[:, ::-1], x)][:directions]
    return jnp.stack([derive(reading) for reading in readings])


def join(y: Float[Array, "directions lanes steps width"]) -> Float[Array, "lanes steps joined"]:
    """Undoes `lay`, and puts the directions side by side."""
    return jnp.concatenate([y[0], *y[1:, :, ::-1]], -1)
