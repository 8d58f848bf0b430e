"""GRU and LSTM layers, with PyTorch's equations and order of gates."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from erc_jax.context.lanes import join, lay
from erc_jax.context.parts import Weights
from erc_jax.context.scan import Arrays, Moment, by_gate, recall, scan


def gru_update(
    state: Float[Array, "*rows size"], from_input: list[Array], from_state: Float[Array, "*rows gates"]
) -> Float[Array, "*rows size"]:
    """A GRU's new state, given the projections of its input, gate by gate, and of its state."""
    (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = from_input, jnp.split(from_state, 3, -1)
    new = jnp.tanh(x_new + jax.nn.sigmoid(x_reset + h_reset) * h_new)
    return new + jax.nn.sigmoid(x_keep + h_keep) * (state - new)


def _gru_step(now: Moment) -> Arrays:
    state = recall(now.history["state"], now.inputs["previous"])
    return {"state": gru_update(state, now.inputs["gates"], now.apply("state", state))}


def _lstm_step(now: Moment) -> Arrays:
    state, cell = (recall(now.history[name], now.inputs["previous"]) for name in ("state", "cell"))
    write, keep, new, show = map(jnp.add, now.inputs["gates"], jnp.split(now.apply("state", state), 4, -1), strict=True)
    cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(write) * jnp.tanh(new)
    return {"state": jax.nn.sigmoid(show) * jnp.tanh(cell), "cell": cell}


class Gru(nn.Module):
    """A GRU in which each step continues from the state of its `previous` step, so one scan runs many sequences."""

    size: int

    @nn.compact
    def __call__(
        self,
        x: Float[Array, "lanes steps width"],
        previous: Int[Array, "rows slots"],
        windows: Int[Array, "steps slots"] | None = None,
    ) -> Float[Array, "rows slots size"]:
        """A row is a lane, or if `windows` is given, one of the lanes × steps windows. Each input is projected once."""
        gates = by_gate(Weights((1, x.shape[-1], 3 * self.size), self.size, name="input")(), lay(x), 3)
        if windows is not None:
            gates = [gate[:, :, windows].reshape(1, *previous.shape, -1) for gate in gates]
        layers = {"state": Weights((1, self.size, 3 * self.size), self.size, name="state")()}
        states = scan(_gru_step, layers, {"state": (self.size,)}, {"gates": gates}, {"previous": lay(previous)})
        return join(states["state"])


class Lstm(nn.Module):
    """An LSTM in as many directions as `previous` is laid out for. Returns its states and its cells."""

    size: int

    @nn.compact
    def __call__(
        self, x: Float[Array, "lanes steps width"], previous: Int[Array, "directions lanes steps"]
    ) -> tuple[Float[Array, "lanes steps joined"], Float[Array, "lanes steps joined"]]:
        directions, size = len(previous), self.size
        gates = by_gate(Weights((directions, x.shape[-1], 4 * size), size, name="input")(), lay(x, directions), 4)
        layers = {"state": Weights((directions, size, 4 * size), size, name="state")()}
        states = scan(_lstm_step, layers, {"state": (size,), "cell": (size,)}, {"gates": gates}, {"previous": previous})
        return join(states["state"]), join(states["cell"])
