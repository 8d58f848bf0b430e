"""Every model matches its plain loop, although its conversations share lanes with each other and with padding."""

import functools

import jax
import numpy as np
import pytest

from tests.context import loops
from tests.context.layouts import (
    PACKED,
    SPANS,
    SPEAKERS,
    by_turn,
    features,
    jitted,
    laid,
    outputs,
    per_conversation,
    tiny,
    weights,
)

BASE = {"bidirectional": False, "attention": False}
close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)


def check_with_gradients(loop, model, inputs):
    """Compares each array's gradient, along a random direction, with a central difference of the loop in float64."""
    params, random = weights(model, inputs), np.random.default_rng(2)
    expected = per_conversation(loop, model, params, inputs)
    probe = random.standard_normal(expected.shape, np.float32)

    def run(params, inputs):
        found, pull_back = jax.vjp(functools.partial(outputs, model), params, inputs)
        return found, pull_back(probe)

    found, gradients = jax.jit(run)(params, inputs)
    close(found, expected)
    leaves, tree = jax.tree.flatten((params, inputs))
    for i, (path, gradient) in enumerate(jax.tree.leaves_with_path(gradients)):
        change = random.standard_normal(gradient.shape)
        ends = [tree.unflatten([*leaves[:i], leaves[i] + step * change, *leaves[i + 1 :]]) for step in (1e-6, -1e-6)]
        above, below = (np.sum(per_conversation(loop, model, *end) * probe) for end in ends)
        close(np.sum(np.asarray(gradient) * change), (above - below) / 2e-6, err_msg=str(path))


@pytest.mark.parametrize(
    "fields",
    [
        BASE,
        BASE | {"listener": True},
        {"attention": False},
        {"bidirectional": False},
        {"activation": "relu"},
        BASE | {"score": "simple"},
        BASE | {"score": "dot"},
        BASE | {"score": "general2"},
        {"score": "concat", "listener": True},
        {"party_state": False},
        {"emotion_gru": False},
    ],
    ids=str,
)
def test_dialogue_rnn(fields):
    check_with_gradients(loops.dialogue_rnn, *tiny("dialogue_rnn", **fields))


@pytest.mark.parametrize(("fields", "width"), [({}, 4), ({"project": True, "layers": 1}, 4), ({"layers": 1}, 3)])
def test_memory(fields, width):
    check_with_gradients(loops.memory, tiny("memory", **fields)[0], features(main=(4,), memory=(width,)))


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("none", {}),
        ("c_lstm", {"attention": True}),
        ("c_lstm", {"bidirectional": False, "layers": 1}),
        ("memnet", {}),
        ("cmn", {}),
        ("cmn", {"window": 40, "hops": 1}),
        ("tfn", {}),
        ("mfn", {}),
        ("skaig", {}),
        ("skaig_learned_edges", {}),
    ],
    ids=str,
)
def test_baseline(kind, fields):
    check_with_gradients(getattr(loops, kind), *tiny(kind, **fields))


def test_a_stand_in_reads_the_real_turns_and_no_turn_reads_it():
    model, inputs = tiny("skaig")
    params, stand_ins = weights(model, inputs), -inputs["main"]
    carried = jax.jit(lambda x: model.apply({"params": params}, *laid(inputs, PACKED)).carry(x))(
        stand_ins[PACKED, None]
    )
    close(
        by_turn(carried, PACKED)[:, 0], per_conversation(loops.skaig, model, params, inputs | {"stand_ins": stand_ins})
    )


@pytest.mark.parametrize("score", ["general", "concat"])
def test_without_emotion_attention_dialogue_rnn_reports_its_forward_global_attention(score):
    model, inputs = tiny("dialogue_rnn", attention=False, score=score)
    arguments = {"params": weights(model, inputs)}, *laid(inputs, PACKED)
    found = by_turn(np.asarray(jitted(model)(*arguments).attention), PACKED)
    forward = loops.direction(arguments[0]["params"])
    _, expected = loops.dialogue_rnn_one_way(model, forward, inputs["main"][SPANS[0]], SPEAKERS[0])
    close(found[SPANS[0]], np.pad(expected, ((0, 0), (3, 1))))


def test_gradients_are_those_of_the_forward_pass_under_dropout():
    model, inputs = tiny("dialogue_rnn", **BASE, dropout=0.3)
    params = weights(model, inputs)
    run = jax.value_and_grad(lambda x: outputs(model, params, {"main": x}, rngs={"dropout": jax.random.key(0)}).sum())
    x, change = inputs["main"], inputs["main"][::-1]
    run = jax.jit(run)
    slope = (run(x + 0.01 * change)[0] - run(x - 0.01 * change)[0]) / 0.02
    np.testing.assert_allclose(np.sum(run(x)[1] * change), slope, rtol=0.01)
