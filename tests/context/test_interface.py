"""What the pipeline relies on in every context model."""

import dataclasses
import typing

import jax
import numpy as np
import pydantic
import pytest

from erc_jax.context import CONTEXTS
from erc_jax.errors import UserError
from tests.context.layouts import APART, PACKED, by_turn, features, jitted, laid, outputs, tiny, weights

VARIANTS = [(kind, {}) for kind in CONTEXTS] + [
    ("dialogue_rnn", {"bidirectional": False, "attention": False, "listener": True}),
    ("dialogue_rnn", {"bidirectional": False}),
    ("dialogue_rnn", {"attention": False}),
    ("c_lstm", {"bidirectional": False, "layers": 1}),
    ("c_lstm", {"bidirectional": False, "layers": 1, "attention": True}),
]


@pytest.mark.parametrize(("kind", "fields"), VARIANTS, ids=str)
def test_a_turn_depends_on_just_the_turns_that_the_model_says(kind, fields):
    model, inputs = tiny(kind, **fields)
    variables = {"params": weights(model, inputs)}
    apply = jitted(model)
    mixed = jax.device_get(apply(variables, *laid(inputs, PACKED)))
    assert np.isfinite(mixed.vectors).all()

    # Neither other neighbours, nor more padding, nor room for more parties changes anything.
    apart = variables, *laid(inputs, APART, parties=5 * model.counts_parties)
    elsewhere = jax.device_get(apply(*apart))
    assert np.isfinite(elsewhere.vectors).all()
    np.testing.assert_allclose(by_turn(elsewhere.vectors, APART), by_turn(mixed.vectors, PACKED), atol=1e-5)

    # Turn 1 has one turn before it, and three after it, in its conversation.
    edited = {name: np.concatenate([x[:1], -x[1:2], x[2:]]) for name, x in inputs.items()}
    changed = by_turn(np.asarray(apply(variables, *laid(edited, PACKED)).vectors) != mixed.vectors, PACKED).any(-1)
    assert changed[0] == model.reads_later_turns
    assert changed[1]
    assert changed[2:5].any() == (model.reach == "conversation")
    assert not changed[5:].any()

    for name in model.local_inputs:
        found = apply(variables, *laid(inputs | {name: edited[name]}, PACKED)).vectors
        assert np.flatnonzero(by_turn(np.asarray(found) != mixed.vectors, PACKED).any(-1)).tolist() == [1]

    if mixed.attention is not None:
        conversation = laid(inputs, PACKED)[1].conversation
        assert not mixed.attention[conversation[:, :, None] != conversation[:, None]].any()
        np.testing.assert_allclose(by_turn(mixed.attention, PACKED)[1:5].sum(-1), 1, atol=1e-5)


@pytest.mark.parametrize("kind", sorted(set(CONTEXTS) - {"none"}))
def test_dropout_follows_its_key_and_ignores_lanes_added_at_the_end(kind):
    model, inputs = tiny(kind)
    params, key = weights(model, inputs), jax.random.key(0)

    def dropped(grid):
        return jax.jit(lambda key: outputs(model, params, inputs, grid, rngs={"dropout": key}))

    run = dropped(PACKED)
    assert not np.allclose(run(key), run(jax.random.key(1)))
    np.testing.assert_allclose(dropped(np.pad(PACKED, ((0, 1), (0, 0)), constant_values=-1))(key), run(key), atol=1e-5)


def test_mfn_skips_frames_of_zeros():
    model, inputs = tiny("mfn")
    params = weights(model, inputs)
    padded = {name: np.insert(x, [0, 2, 3], 0, axis=1) for name, x in inputs.items()}
    plain, found = (jax.jit(lambda x: outputs(model, params, x))(x) for x in (inputs, padded))
    np.testing.assert_allclose(found, plain, atol=1e-5)


@pytest.mark.parametrize("kind", CONTEXTS)
def test_every_key_has_a_default_of_its_annotated_type(kind):
    model = CONTEXTS[kind]()
    hints = typing.get_type_hints(type(model), include_extras=True)
    defaults = {
        field.name: field.default for field in dataclasses.fields(model) if field.name not in ("parent", "name")
    }
    checked = {name: pydantic.TypeAdapter(hints[name]).validate_python(value) for name, value in defaults.items()}
    assert checked == defaults


@pytest.mark.parametrize(
    ("kind", "fields", "shapes", "reason"),
    [
        ("dialogue_rnn", {"score": "dot"}, {"main": (4,), "audio": (2,)}, r"global_size \(4\).*width \(6\)"),
        ("dialogue_rnn", {"listener": True, "party_state": False}, {"main": (4,)}, "needs party_state"),
        ("memory", {}, {"main": (4,)}, "main and memory, not main"),
        ("memory", {}, {"main": (4,), "memory": (4,), "audio": (2,)}, "not audio, main, memory"),
        ("skaig", {}, {"main": (4,)}, "without COMET's vectors, use skaig_learned_edges"),
        ("skaig_learned_edges", {"heads": 4}, {"main": (4,)}, "a multiple of its heads"),
        ("tfn", {}, {"main": (4,)}, "two or more encoders"),
        ("tfn", {"size": 1000}, {"main": (4,), "audio": (2,), "video": (2,)}, "lower its size"),
        ("mfn", {}, {"main": (3, 4), "audio": (2,)}, "'audio' has none"),
        ("mfn", {}, {"main": (3, 4), "audio": (5, 2)}, "audio has 5, main has 3"),
        *[(kind, {}, {"main": (3, 4), "memory": (4,)}, "'main'.*time axis") for kind in CONTEXTS if kind != "mfn"],
    ],
    ids=str,
)
def test_what_cannot_work_is_refused_before_any_compute(kind, fields, shapes, reason):
    with pytest.raises(UserError, match=reason):
        weights(tiny(kind, **fields)[0], features(**shapes))
