"""DialogueRNN (Majumder et al. 2019)."""

import functools
from typing import Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Vectors, concatenated
from erc_jax.context.lanes import earlier, join, lay, previous_own_turn, previous_turn
from erc_jax.context.parts import Activation, Weights, attend_to_conversation, hidden_layer, masked_softmax
from erc_jax.context.recurrent import gru_update
from erc_jax.context.scan import Arrays, Layer, Moment, affine, by_gate, recall, scan
from erc_jax.errors import UserError
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns


class DialogueRNN(Context):
    """Tracks a global state g, a state q for each party, and an emotion state e. For turn t by speaker s:

        g_t = GRU_G(g_{t-1}, [x_t; q_s])
        c_t = Σ_{j<t} softmax_j(score(x_t, g_j)) g_j
        q_s ← GRU_P(q_s, [x_t; c_t])
        q_p ← GRU_L(q_p, [x_t; q_s])    for p ≠ s, only with `listener`
        e_t = GRU_E(e_{t-1}, q_s)

    The defaults are the published settings for MELD.
    """

    global_size: PositiveInt = 150
    party_size: PositiveInt = 150
    emotion_size: PositiveInt = 100
    head_size: PositiveInt = 200
    score: Literal["general", "simple", "dot", "general2", "concat"] = "general"
    concat_size: PositiveInt = 100
    bidirectional: bool = True
    attention: bool = True
    listener: bool = False
    party_state: bool = True  # If not, all speakers share one q.
    emotion_gru: bool = True  # If not, e_t is q_s.
    activation: Activation = "relu"
    dropout: Rate = 0.1  # Of each new state, and of the head's hidden layer.
    sequence_dropout: Rate = 0.25  # Of the finished sequence of e.

    @property
    def reads_later_turns(self) -> bool:
        return self.bidirectional or self.attention

    @property
    def counts_parties(self) -> bool:
        return self.listener

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        if self.listener and not self.party_state:
            raise UserError("dialogue_rnn's listener updates the listeners' own states, so it needs party_state")
        x = lay(concatenated(vectors), 1 + self.bidirectional)
        layers, sizes, inputs = self._wire(x, turns)
        fixed = self._fixed(sizes, turns, len(x))
        states = scan(_step, layers, sizes, inputs, fixed)

        emotions = dropout(self, join(states["emotion" if self.emotion_gru else "party"]), self.sequence_dropout)
        if self.attention:
            emotions, attention, _ = attend_to_conversation(emotions, turns)
        else:
            history = {name: jnp.insert(rows, 0, 0, 2) for name, rows in states.items()}
            attention = jax.vmap(functools.partial(_global_attention, history), 2, 2)(inputs | fixed)[0, ..., 1:]
        return Mixed(hidden_layer(self, "head", emotions, self.head_size, self.activation, self.dropout), attention)

    @nn.nowrap
    def _wire(
        self, x: Float[Array, "directions lanes steps width"], turns: Turns
    ) -> tuple[dict[str, Layer], dict[str, tuple[int, ...]], Arrays]:
        """The scan's layers, its states' sizes, and its inputs: all that depends on the turn alone."""
        directions, _, _, width = x.shape
        g, q = self.global_size, self.party_size
        layers: dict[str, Layer] = {}
        sizes: dict[str, tuple[int, ...]] = {}
        inputs: Arrays = {}

        def weights(name: str, rows: int, columns: int, fan: int, bias: bool = False) -> Layer:
            return Weights((directions, rows, columns), fan, bias, name=name)()

        def gru(name: str, shape: tuple[int, ...], input_size: int, reads_turn: bool = True) -> None:
            sizes[name], size = shape, shape[-1]
            layers[f"{name}_input"] = weights(f"{name}_input", input_size, 3 * size, size, bias=True)
            layers[f"{name}_state"] = weights(f"{name}_state", size, 3 * size, size, bias=True)
            if reads_turn:
                inputs[f"{name}_turn"] = by_gate(weights(f"{name}_turn", width, 3 * size, size), x, 3)

        def score_vector(size: int) -> Array:
            vector = weights("score_vector", size, 1, size)["kernel"].mT
            return jnp.broadcast_to(vector[:, None], (*x.shape[:3], size))

        gru("global", (g,), q)
        gru("party", (q,), g)
        if self.emotion_gru:
            gru("emotion", (self.emotion_size,), q, reads_turn=False)
        if self.listener:
            gru("listener", (turns.party.shape[-1], q), q)

        if self.score == "simple":
            inputs["query"] = score_vector(g)
        elif self.score == "dot":
            if width != g:
                raise UserError(
                    f"dialogue_rnn's dot score needs global_size ({g}) to equal the input's width ({width})"
                )
            inputs["query"] = x
        elif self.score == "concat":
            sizes["key"] = (self.concat_size,)
            layers["key"] = weights("key", g, self.concat_size, g + width)
            inputs["query"] = affine(weights("query", width, self.concat_size, g + width), x)
            inputs["score_vector"] = score_vector(self.concat_size)
        else:
            inputs["query"] = affine(weights("query", width, g, width, bias=self.score == "general2"), x)
        return layers, sizes, inputs

    @nn.nowrap
    def _fixed(self, sizes: dict[str, tuple[int, ...]], turns: Turns, directions: int) -> Arrays:
        """The scan's indices, masks and dropout factors."""
        fixed = {
            "continues": lay(turns, directions, previous_turn)[..., None] > 0,
            "earlier": jnp.insert(lay(turns, directions, earlier), 0, False, -1),
        }
        if self.listener:
            fixed["speaks"] = lay(turns.party, directions)[..., None]
        else:
            fixed["previous"] = lay(turns, directions, previous_own_turn if self.party_state else previous_turn)
        for name in sorted(sizes.keys() - {"key"}):
            # A draw for each direction, so that lanes added to fill a mesh leave the others' factors alone.
            ones = jnp.ones((*turns.speaker.shape, *sizes[name]))
            fixed[f"{name}_dropout"] = jnp.stack([dropout(self, ones, self.dropout) for _ in range(directions)])
        return fixed


def _global_attention(history: Arrays, inputs: Arrays) -> Float[Array, "directions lanes rows"]:
    """One turn's attention over the global states of its lane."""
    keys, query = history["global"], inputs["query"]
    if "key" in history:
        keys, query = jnp.tanh(history["key"] + query[:, :, None]), inputs["score_vector"]
    return masked_softmax(jnp.einsum("dljw,dlw->dlj", keys, query), inputs["earlier"])


def _step(now: Moment) -> Arrays:
    def gru(name: str, state: Array, x: Array) -> Array:
        gates = list(
            map(
                jnp.add,
                jnp.split(now.apply(f"{name}_input", x), 3, -1),
                now.inputs.get(f"{name}_turn", [0] * 3),
                strict=True,
            )
        )
        if name == "listener":
            gates = [gate[:, :, None] for gate in gates]
        return gru_update(state, gates, now.apply(f"{name}_state", state)) * now.inputs[f"{name}_dropout"]

    continues: Bool[Array, "directions lanes 1"] = now.inputs["continues"]
    if "listener" in now.last:
        parties = now.last["listener"] * continues[..., None]
        speaker = jnp.sum(parties * now.inputs["speaks"], 2)
    else:
        # A party's state is the one from its latest turn, so the number of parties costs nothing.
        speaker = recall(now.history["party"], now.inputs["previous"])
    context = jnp.einsum("dlj,dljw->dlw", _global_attention(now.history, now.inputs), now.history["global"])

    new = {"global": gru("global", now.last["global"] * continues, speaker), "party": gru("party", speaker, context)}
    if "key" in now.last:
        new["key"] = now.apply("key", new["global"])
    if "listener" in now.last:
        listeners = gru("listener", parties, new["party"])
        new["listener"] = jnp.where(now.inputs["speaks"], new["party"][:, :, None], listeners)
    if "emotion" in now.last:
        new["emotion"] = gru("emotion", now.last["emotion"] * continues, new["party"])
    return new
