"""CoMPM's memory (Lee and Lee 2022)."""

import flax.linen as nn
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Vectors, flat_inputs
from erc_jax.context.lanes import at_previous, previous_own_turn
from erc_jax.context.parts import dense
from erc_jax.context.recurrent import Gru
from erc_jax.errors import UserError
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class Memory(Context):
    """c_t + W_p m_t, where c is the `main` encoder's vector.

    m_t is the last output of a GRU over the `memory` encoder's vectors of the speaker's earlier turns, or 0 if there
    are none. The GRU is as wide as that encoder.
    """

    layers: PositiveInt = 2
    dropout: Rate = 0.3  # Between layers.
    project: bool = False  # Whether W_p is a dense layer rather than the identity. It always is if the widths differ.

    @property
    def local_inputs(self) -> tuple[str, ...]:
        return ("main",)

    @property
    def speaker_inputs(self) -> tuple[str, ...]:
        return ("memory",)

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        if set(vectors) != {"main", "memory"}:
            raise UserError(f"the memory context needs two encoders, main and memory, not {', '.join(sorted(vectors))}")
        main, x = flat_inputs(vectors)
        previous = previous_own_turn(turns)
        for layer in range(self.layers):
            x = Gru(x.shape[-1], name=f"gru_{layer}")(dropout(self, x, self.dropout) if layer else x, previous)
        if self.project or x.shape[-1] != main.shape[-1]:
            x = dense("projection", x, main.shape[-1])
        memory = at_previous(x, previous)
        return Mixed(main + memory, carry=lambda stand_ins: stand_ins + memory[:, :, None])
