"""Three conversations, ways to lay them in lanes, and tiny models to read them."""

import jax
import numpy as np

from erc_jax.context import CONTEXTS
from erc_jax.views.turns import Turns, to_grid

SPEAKERS = [[0, 1, 1, 2, 0], [0, 1, 0], [0]]
SPANS = [range(0, 5), range(5, 8), range(8, 9)]
PACKED = to_grid([[*SPANS[1], *SPANS[0]], [*SPANS[2]]], (2, 9))
APART = to_grid([SPANS[2], SPANS[0], SPANS[1]], (4, 5))
WIDTH = 4

_SIZES = {
    "none": {},
    "memory": {},
    "dialogue_rnn": {"global_size": WIDTH, "party_size": 3, "emotion_size": 2, "head_size": 5, "concat_size": 2},
    "c_lstm": {"size": 3, "head_size": 5},
    "memnet": {"size": 3, "window": 3},
    "cmn": {"size": 3, "window": 3},
    "tfn": {"size": 3, "layers": 2, "head_size": 5},
    "mfn": {"size": 3, "memory_size": 2, "hidden_size": 6, "head_size": 5},
    "skaig": {"size": 6, "heads": 2, "hidden_size": 5, "window": 1},
    "skaig_learned_edges": {"size": 6, "heads": 2, "hidden_size": 5},
}
_SHAPES = {
    "none": {"main": (WIDTH,), "audio": (2,)},
    "memory": {"main": (WIDTH,), "memory": (WIDTH,)},
    "tfn": {"main": (WIDTH,), "audio": (2,), "video": (3,)},
    "mfn": {"main": (3, WIDTH), "audio": (3, 2)},
    "skaig": {"main": (WIDTH,)} | dict.fromkeys(("x_effect", "x_intent", "x_want", "o_want"), (2,)),
}


def tiny(kind, **fields):
    """A model and its inputs, which have a row for each turn. Its head is a tanh, which hides no difference."""
    smooth = {"activation": "tanh"} if hasattr(CONTEXTS[kind], "activation") else {}
    return CONTEXTS[kind](**_SIZES[kind] | smooth | fields), features(**_SHAPES.get(kind, {"main": (WIDTH,)}))


def features(**shapes):
    random = np.random.default_rng(0)
    return {name: random.standard_normal((9, *shape), np.float32) for name, shape in shapes.items()}


def laid(inputs, grid, parties=3):
    """A model's arguments. Padding holds a copy of the last turn, not zeros."""
    conversation = np.repeat(range(len(SPANS)), [len(span) for span in SPANS])
    speaker = np.where(grid >= 0, np.concatenate(SPEAKERS)[grid], 0)
    turns = Turns._make([None] * len(Turns._fields))._replace(
        conversation=np.where(grid >= 0, conversation[grid], -1),
        speaker=speaker,
        party=speaker[..., None] == np.arange(parties),
    )
    return {name: x[grid] for name, x in inputs.items()}, turns


def by_turn(x, grid):
    return x[tuple(np.argwhere(grid >= 0)[np.argsort(grid[grid >= 0])].T)]


def weights(model, inputs):
    shapes = jax.eval_shape(model.init, jax.random.key(0), *laid(inputs, PACKED)).get("params", {})
    random = np.random.default_rng(1)
    return jax.tree.map(lambda x: random.uniform(-0.8, 0.8, x.shape).astype(np.float32), shapes)


def jitted(model):
    """`model.apply`, without the function among its results."""
    return jax.jit(lambda *arguments: model.apply(*arguments)._replace(carry=None))


def outputs(model, params, inputs, grid=PACKED, **options):
    return by_turn(model.apply({"params": params}, *laid(inputs, grid), **options).vectors, grid)


def per_conversation(loop, model, params, inputs):
    """The outputs of a plain loop that is given one conversation at a time, in float64."""
    params, inputs = jax.tree.map(np.float64, (params, inputs))
    parts = [{name: x[span] for name, x in inputs.items()} for span in SPANS]
    return np.concatenate([loop(model, params, *pair) for pair in zip(parts, SPEAKERS, strict=True)])
