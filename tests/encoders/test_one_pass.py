"""The packed, cached encoder is the plain definition of the one-pass model."""

import jax
import numpy as np
import pytest
import scipy.special

from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.encoders.text import TextEncoder
from erc_jax.inference.encoding import TurnEncoder
from erc_jax.settings import TextSettings
from erc_jax.views.text import TextView
from erc_jax.views.turns import Task, TurnTable
from tests import tiny


@pytest.fixture(scope="module")
def stored(encoder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored") / "encoder"
    import_encoder(TextSettings(name=encoder), folder)
    return StoredEncoder(folder)


def by_definition(conversation, params, tokenizer, settings):
    """One conversation as one sequence, with a bias for every pair of tokens, in float64."""
    pieces = []
    for number, turn in enumerate(conversation.turns):
        ids = tokenizer.encode([turn.text])[0]
        count = max(-(-len(ids) // (settings.piece_tokens - 2)), 1)
        for i in range(count):
            part = ids[len(ids) * i // count : len(ids) * (i + 1) // count]
            pieces.append((number, turn.speaker, [*tokenizer.opening, *part, *tokenizer.closing]))
    lengths = [len(ids) for _, _, ids in pieces]
    of = np.repeat(np.arange(len(pieces)), lengths)
    bias = np.full((tiny.DEPTH, tiny.HEADS, len(pieces), len(pieces)), -np.inf)
    for i, j in np.ndindex(len(pieces), len(pieces)):
        if 0 <= i - j <= settings.window_turns and sum(lengths[j:i]) <= settings.window_tokens:
            bias[:, :, i, j] = params["turn_bias"][:, :, i - j, int(pieces[i][1] != pieces[j][1])]

    def norm(x, p):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * p["scale"] + p["bias"]

    def dense(x, p):
        return x @ p["kernel"] + p["bias"]

    p = jax.tree.map(np.float64, params["transformer"])
    x = np.concatenate([p["word_embeddings"][ids] + p["position_embeddings"][2 : 2 + len(ids)] for *_, ids in pieces])
    x = norm(x + p["type_embedding"], p["norm"])
    for depth in range(tiny.DEPTH):
        layer = p[f"layer_{depth}"]
        q, k, v = (np.split(dense(x, layer[name]), tiny.HEADS, -1) for name in ("query", "key", "value"))
        heads = [
            scipy.special.softmax(q[h] @ k[h].T / np.sqrt(q[h].shape[-1]) + bias[depth, h][of][:, of], -1) @ v[h]
            for h in range(tiny.HEADS)
        ]
        x = norm(x + dense(np.concatenate(heads, -1), layer["attention_out"]), layer["attention_norm"])
        y = dense(x, layer["feed_forward_in"])
        x = norm(x + dense(y * scipy.special.ndtr(y), layer["feed_forward_out"]), layer["feed_forward_norm"])
    opening, turns = x[np.cumsum(lengths) - lengths], np.array([number for number, _, _ in pieces])
    return np.stack([opening[turns == number].mean(0) for number in range(len(conversation.turns))])


def weights(stored):
    bias = np.random.default_rng(0).normal(size=(tiny.DEPTH, tiny.HEADS, tiny.VIEW["window_turns"] + 1, 2))
    return stored.weights() | {"turn_bias": bias.astype(np.float32)}


@pytest.mark.parametrize("batch_rows", [1, 3])
@pytest.mark.parametrize(("most_turns", "most_words"), [(4, 5), (60, 3), (12, 50)], ids=["packed", "cached", "pieces"])
def test_matches_the_definition(stored, most_turns, most_words, batch_rows):
    settings, params = TextSettings(**tiny.VIEW), weights(stored)
    module = TextEncoder(stored.architecture, settings.window_turns, "float32", 0.1)
    made = tiny.conversations(9, 0, most_turns, most_words)
    found = TurnEncoder(module, params, stored.tokenizer, settings, batch_rows)(TurnTable(made, Task()))
    expected = np.concatenate([by_definition(each, params, stored.tokenizer, settings) for each in made])
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_bfloat16_is_close_to_float32_in_both_passes(stored):
    settings, params = TextSettings(**tiny.VIEW), weights(stored)
    table = TurnTable(tiny.conversations(3, 0), Task())
    view = TextView(table, stored.tokenizer, settings)
    rows = view.lay(view.arrange([table.whole(i) for i in range(3)]), 4)

    def gradient(dtype):
        module = TextEncoder(stored.architecture, settings.window_turns, dtype, 0.1)
        found = jax.jit(jax.grad(lambda p: np.sin(np.arange(16)) @ module.apply({"params": p}, rows)[0].sum((0, 1))))
        return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(found(params))])

    exact, rounded = gradient("float32"), gradient("bfloat16")
    assert 0 < np.linalg.norm(exact - rounded) < 0.02 * np.linalg.norm(exact)


def test_the_bias_starts_nearly_closed(stored):
    table = TurnTable(tiny.conversations(1, 0), Task())
    rows = TextView(table, stored.tokenizer, TextSettings(**tiny.VIEW)).lay([[0]], 1)
    bias = jax.jit(TextEncoder(stored.architecture, 3, "float32", 0.0).init)(jax.random.key(0), rows)["params"]
    first = [[0, 0], [-1.6, -1.6], [-1.7, -1.7], [-1.8, -1.8]]
    last = [[0, 0], [-2.5, -4.0], [-3.5, -5.0], [-4.5, -6.0]]
    np.testing.assert_allclose(bias["turn_bias"], [[first, last]] * tiny.DEPTH, atol=1e-6)
