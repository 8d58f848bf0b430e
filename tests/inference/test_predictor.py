"""What a turn's prediction may and may not depend on."""

import dataclasses

import numpy as np
import pytest

import erc_jax
from erc_jax.data.conversation import Conversation, Turn
from erc_jax.inference import predictor
from tests import tiny

MADE = tiny.conversations(8, 7, most_turns=30)


@pytest.fixture(scope="module")
def model(trained):
    return erc_jax.load(trained)


def shares(model, conversations):
    """Logarithms, because probabilities near 0 or 1 would hide differences."""
    return [np.log([list(turn["probabilities"].values()) for turn in each]) for each in model.predict(conversations)]


def same(found, expected):
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-4)


def changed(change):
    return [Conversation(each.id, tuple(change(each.turns))) for each in MADE]


def test_later_turns_change_nothing(model):
    for kept in (1, 3, 11):
        early = shares(model, changed(lambda turns, kept=kept: turns[:kept]))
        same(early, [each[:kept] for each in shares(model, MADE)])


def test_names_change_nothing(model):
    names = {"a": "zoe", "b": "great", "c": ""}
    renamed = changed(lambda turns: [dataclasses.replace(turn, speaker=names[turn.speaker]) for turn in turns])
    same(shares(model, renamed), shares(model, MADE))


def test_other_conversations_change_nothing(model, monkeypatch):
    together = shares(model, MADE)
    same([shares(model, [each])[0] for each in MADE], together)
    same(shares(model, MADE[::-1])[::-1], together)
    monkeypatch.setattr(predictor, "_TURNS_AT_ONCE", 20)
    same(shares(model, MADE), together)


@pytest.mark.parametrize("batch_rows", [1, 3])
def test_the_batch_size_changes_nothing(model, trained, batch_rows):
    same(shares(erc_jax.load(trained, batch_rows=batch_rows), MADE), shares(model, MADE))


def test_earlier_turns_and_who_said_them_matter(model):
    last = Turn("a", "the parcel is here")
    openings = [Turn("a", "great great great"), Turn("a", "awful awful awful"), Turn("b", "awful awful awful")]
    first, second, third = (each[1] for each in shares(model, [Conversation("", (x, last)) for x in openings]))
    assert np.abs(first - second).max() > 1e-2
    assert np.abs(second - third).max() > 1e-3


def test_the_end_of_a_long_turn_is_read(model):
    first, second = shares(
        model, [Conversation("", (Turn("a", "the " * 900 + end * 9),)) for end in (" great", " awful")]
    )
    assert np.abs(first - second).max() > 1e-2


def test_nothing_to_predict(model):
    assert model.predict([]) == []
    assert [len(each) for each in model.predict([Conversation("", ()), MADE[0]])] == [0, len(MADE[0].turns)]
