"""SKAIG's graph transformer (Li et al. 2021), which the CLED paper calls Psychological."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float
from pydantic import PositiveInt

from erc_jax.context.base import Context, Mixed, Vectors, flat_inputs
from erc_jax.context.lanes import same_conversation, same_speaker
from erc_jax.context.parts import masked_softmax
from erc_jax.errors import UserError
from erc_jax.layers import dropout
from erc_jax.settings import Rate
from erc_jax.views.turns import Turns

# The encoders that give COMET's vectors. The first is for a turn's edge to itself.
RELATIONS = ("x_effect", "x_intent", "x_want", "o_want")
Nodes = Float[Array, "lanes steps n size"]
Edges = Bool[Array, "lanes relations-1 targets sources"]


def edges(turns: Turns, window: int) -> Edges:
    """A turn sends to its speaker's previous and next `window` turns, and to each other speaker's next `window`."""
    together, own = same_conversation(turns), same_speaker(turns)
    spoken = jnp.cumsum(together & own, -1)  # By the target's speaker, up to the source.
    near = together & (jnp.abs(spoken - jnp.diagonal(spoken, axis1=1, axis2=2)[..., None]) <= window)
    return jnp.stack([jnp.triu(near & own, 1), jnp.tril(near & own, -1), jnp.tril(near & ~own, -1)], 1)


class _Layer(nn.Module):
    heads: int
    hidden_size: int
    dropout: float

    @nn.compact
    def __call__(
        self, x: Nodes, real: Array, knowledge: Float[Array, "lanes steps relations size"], sent: Edges
    ) -> Nodes:
        """Each of a turn's n nodes reads itself, and the `real` nodes of the turns that send to it."""
        size = x.shape[-1]

        def split(y: Array) -> Array:
            return y.reshape(*y.shape[:-1], self.heads, -1)

        key, value = nn.Dense(size, name="key"), nn.Dense(size, name="value")
        query = split(nn.Dense(size, name="query")(x)) * (size // self.heads) ** -0.5
        edge = split(nn.Dense(size, False, name="edge")(knowledge))
        own_key, own_value = (split(layer(x)) + edge[:, :, :1] for layer in (key, value))
        keys, values = (split(layer(real))[:, :, None] + edge[:, :, 1:] for layer in (key, value))

        # At most one relation joins two turns, so the relations share one table of scores.
        by_relation = [(sent[:, r, :, None, None], keys[:, :, r], values[:, :, r]) for r in range(sent.shape[1])]
        scores = sum(mask * jnp.einsum("ljnhd,lihd->ljnhi", query, k) for mask, k, _ in by_relation)
        scores = jnp.concatenate([jnp.sum(query * own_key, -1, keepdims=True), scores], -1)
        weights = masked_softmax(scores, jnp.insert(sent.any(1), 0, True, -1)[:, :, None, None])
        heard = sum(jnp.einsum("ljnhi,lihd->ljnhd", mask * weights[..., 1:], v) for mask, _, v in by_relation)
        message = (weights[..., :1] * own_value + heard).reshape(x.shape)

        root = nn.Dense(size, name="root")(x)
        gate = jax.nn.sigmoid(nn.Dense(1, False, name="gate")(jnp.concatenate([message, root, message - root], -1)))
        x = nn.LayerNorm(1e-5, name="attention_norm")(gate * root + (1 - gate) * message)
        change = nn.Dense(size, name="feed_forward_out")(nn.relu(nn.Dense(self.hidden_size, name="feed_forward_in")(x)))
        return nn.LayerNorm(1e-5, name="feed_forward_norm")(x + dropout(self, change, self.dropout))


class Skaig(Context):
    """Attention along edges between nearby turns, each carrying COMET's vector for its sender and relation.

    The defaults are the published settings for MELD.
    """

    size: PositiveInt = 200
    layers: PositiveInt = 2
    heads: PositiveInt = 4
    hidden_size: PositiveInt = 200
    window: PositiveInt = 2
    dropout: Rate = 0.1

    @property
    def reads_later_turns(self) -> bool:
        return True

    @nn.nowrap
    def knowledge(self, vectors: Vectors) -> Float[Array, "lanes steps relations size"]:
        given = [vectors[name] for name in RELATIONS if name in vectors]
        if set(vectors) != {"main", *RELATIONS} or len({each.shape for each in given}) > 1:
            raise UserError(
                f"the skaig context needs the encoder main, and {', '.join(RELATIONS)} of one width; "
                "without COMET's vectors, use skaig_learned_edges"
            )
        return nn.Dense(self.size, name="knowledge")(jnp.stack(given, 2))

    @nn.compact
    def __call__(self, vectors: Vectors, turns: Turns) -> Mixed:
        flat_inputs(vectors)
        if self.size % self.heads:
            raise UserError(f"skaig's size ({self.size}) must be a multiple of its heads ({self.heads})")
        rest = {"knowledge": self.knowledge(vectors), "sent": edges(turns, self.window)}
        project = nn.Dense(self.size, name="projection")
        layers: list[Callable[[Nodes], Nodes]] = []
        x = project(vectors["main"])
        for i in range(self.layers):
            layer = _Layer(self.heads, self.hidden_size, self.dropout, name=f"layer_{i}")
            layers.append(functools.partial(layer, real=x, **rest))
            x = layers[-1](x[:, :, None])[:, :, 0]
        # A stand-in reads the real turns, and no turn reads it.
        return Mixed(x, carry=lambda v: functools.reduce(lambda y, layer: layer(y), layers, project(v)))


class SkaigLearnedEdges(Skaig):
    """SKAIG with one learned vector for each relation, in place of COMET's for each turn."""

    @nn.nowrap
    def knowledge(self, vectors: Vectors) -> Float[Array, "lanes steps relations size"]:
        if set(vectors) != {"main"}:
            raise UserError(f"the skaig_learned_edges context needs one encoder, not {', '.join(sorted(vectors))}")
        learned = self.param("relations", nn.initializers.normal(1.0), (len(RELATIONS), self.size))
        return jnp.broadcast_to(learned, (*vectors["main"].shape[:2], *learned.shape))
