"""The memory fusion network (Zadeh et al. 2018)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Reach, Vectors
from erc_jax.context.lanes import at_previous, join, lay, previous_active
from erc_jax.context.parts import Activation, Weights, dense, hidden_layer
from erc_jax.context.recurrent import Lstm
from erc_jax.context.scan import Arrays, Layer, Moment, affine, scan
from erc_jax.errors import UserError
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class Mfn(Context):
    """Fuses the aligned frames of one turn. An LSTM reads each encoder's frames; with c all their cells,

        a_i = softmax(D_a([c_{i-1}; c_i])) ⊙ [c_{i-1}; c_i]
        u_i = σ(D_keep([a_i; u_{i-1}])) ⊙ u_{i-1} + σ(D_write([a_i; u_{i-1}])) ⊙ tanh(D_u(a_i))

    where each D has one hidden layer. The head reads the last LSTM states and the last u. A frame that is zero in
    every encoder is padding, and is skipped.
    """

    size: PositiveInt = 64  # Of each LSTM.
    memory_size: PositiveInt = 128
    hidden_size: PositiveInt = 128  # Of each D.
    head_size: PositiveInt = 128
    activation: Activation = "relu"
    dropout: Rate = 0.2  # Of every hidden layer.

    @property
    def reach(self) -> Reach:
        return "turn"

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        frames = _frames(vectors)
        active = jnp.stack([jnp.any(x != 0, -1) for x in frames.values()]).any(0)
        previous = previous_active(active)
        lstms = [Lstm(self.size, name=f"lstm_{name}")(x, lay(previous)) for name, x in frames.items()]
        states, cells = (jnp.concatenate(parts, -1) for parts in zip(*lstms, strict=True))

        def network(name: str, x: Array, size: int) -> Array:
            return dense(name, hidden_layer(self, f"{name}_hidden", x, self.hidden_size, "relu", self.dropout), size)

        both = jnp.concatenate([at_previous(cells, previous), cells], -1)
        attended = jax.nn.softmax(network("attention", both, both.shape[-1])) * both
        memories = self._remember(attended, jnp.tanh(network("proposal", attended, self.memory_size)), active)
        last = jnp.where(active[:, -1:], active.shape[1], previous[:, -1:])
        x = at_previous(jnp.concatenate([states, memories], -1), last).reshape(*turns.speaker.shape, -1)
        return Mixed(hidden_layer(self, "head", x, self.head_size, self.activation, self.dropout))

    @nn.nowrap
    def _remember(
        self,
        attended: Float[Array, "rows time width"],
        proposal: Float[Array, "rows time memory"],
        active: Bool[Array, "rows time"],
    ) -> Float[Array, "rows time memory"]:
        width, hidden, memory = attended.shape[-1], self.hidden_size, self.memory_size
        layers: dict[str, Layer] = {}
        inputs, fixed = {"proposal": lay(proposal)}, {"active": lay(active)[..., None]}
        for gate in ("keep", "write"):
            inputs[gate] = affine(Weights((1, width, hidden), width + memory, name=f"{gate}_input")(), lay(attended))
            layers[f"{gate}_state"] = Weights((1, memory, hidden), width + memory, False, name=f"{gate}_state")()
            layers[gate] = Weights((1, hidden, memory), hidden, name=gate)()
            fixed[f"{gate}_dropout"] = lay(dropout(self, jnp.ones((*active.shape, hidden)), self.dropout))
        return join(scan(_step, layers, {"memory": (memory,)}, inputs, fixed)["memory"])


def _frames(vectors: Vectors) -> dict[str, Float[Array, "rows time _width"]]:
    """Each encoder's frames, with a row for each turn."""
    for name, x in vectors.items():
        if x.ndim != 4:
            raise UserError(f"the mfn context needs features with a time axis, and encoder {name!r} has none")
    lengths = {name: vectors[name].shape[2] for name in sorted(vectors)}
    if len(set(lengths.values())) > 1:
        found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise UserError(f"the mfn context needs the same number of frames from every encoder, but {found}")
    return {name: vectors[name].reshape(-1, *vectors[name].shape[2:]) for name in lengths}


def _step(now: Moment) -> Arrays:
    memory = now.last["memory"]

    def gate(name: str) -> Array:
        hidden = jax.nn.relu(now.inputs[name] + now.apply(f"{name}_state", memory))
        return jax.nn.sigmoid(now.apply(name, hidden * now.inputs[f"{name}_dropout"]))

    new = gate("keep") * memory + gate("write") * now.inputs["proposal"]
    return {"memory": jnp.where(now.inputs["active"], new, memory)}
