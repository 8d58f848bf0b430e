"""The contextual LSTM (Poria et al. 2017), as DialogueRNN's authors built it."""

import flax.linen as nn
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Vectors, concatenated
from erc_jax.context.lanes import lay, previous_turn
from erc_jax.context.parts import Activation, attend_to_conversation, hidden_layer
from erc_jax.context.recurrent import Lstm
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class ContextualLstm(Context):
    """A stack of LSTMs over the turns, which knows nothing of speakers."""

    size: PositiveInt = 100  # Of each direction.
    layers: PositiveInt = 2
    head_size: PositiveInt = 100
    bidirectional: bool = True
    attention: bool = False
    activation: Activation = "relu"
    dropout: Rate = 0.25  # Between layers, and of the head's hidden layer.

    @property
    def reads_later_turns(self) -> bool:
        return self.bidirectional or self.attention

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        x = concatenated(vectors)
        previous = lay(turns, 1 + self.bidirectional, previous_turn)
        for layer in range(self.layers):
            x, _ = Lstm(self.size, name=f"lstm_{layer}")(dropout(self, x, self.dropout) if layer else x, previous)
        x, attention, _ = attend_to_conversation(x, turns) if self.attention else Mixed(x)
        return Mixed(hidden_layer(self, "head", x, self.head_size, self.activation, self.dropout), attention)
