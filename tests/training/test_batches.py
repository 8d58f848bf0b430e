import collections
import dataclasses

import hypothesis
import numpy as np
import pytest
from hypothesis import strategies as st

from erc_jax.context import CONTEXTS
from erc_jax.data.conversation import Conversation, Turn
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.settings import TextSettings, TrainSettings
from erc_jax.training.batches import Batches
from erc_jax.views.text import TextView
from erc_jax.views.turns import Task, TurnTable
from tests import tiny

TASK = Task(tuple(tiny.CUES))


@pytest.fixture(scope="module")
def tokenizer(encoder, tmp_path_factory):
    import_encoder(TextSettings(name=encoder), folder := tmp_path_factory.mktemp("stored") / "encoder")
    return StoredEncoder(folder).tokenizer


def batches_of(made, tokenizer, view="one_pass", context="none", devices=1, seed=0, **settings):
    table = TurnTable(made, TASK)
    views = {"main": TextView(table, tokenizer, TextSettings(**tiny.VIEW, view=view))}
    return Batches(table, views, CONTEXTS[context]().demands(), TrainSettings(**settings), seed, devices)


@hypothesis.settings(derandomize=True, max_examples=120, deadline=None, database=None)
@hypothesis.given(
    seed=st.integers(0, 99),
    view=st.sampled_from(["one_pass", "turns", "history"]),
    context=st.sampled_from(["none", "memory", "dialogue_rnn"]),
    batch_unit=st.sampled_from(["rows", "turns", "conversations"]),
    batch_size=st.integers(1, 5),
    accumulate=st.integers(1, 3),
    devices=st.sampled_from([1, 3]),
)
def test_an_epoch_scores_each_labelled_turn_once_from_its_own_tokens(tokenizer, seed, **options):
    made = tiny.conversations(7, seed, most_turns=14, most_words=20)
    made[0] = Conversation("", tuple(dataclasses.replace(turn, label=None) for turn in made[0].turns))
    batches = batches_of(made, tokenizer, seed=seed, epochs=2, **options)
    table, seen = batches.table, collections.Counter()
    for step in range(*batches.epoch_ends):
        batch = batches.batch(step, {"number": np.arange(len(table))})
        rows, turns, numbers = batch.rows["main"], batch.turns, batch.vectors["number"]
        assert rows.tokens.shape[1] % options["devices"] == turns.label.shape[1] % options["devices"] == 0
        seen.update(numbers[turns.scored].tolist())
        assert (turns.label == table.label[numbers])[turns.scored].all()
        for part, cell in zip(*np.nonzero(turns.scored.reshape(len(numbers), -1)), strict=True):
            places = zip(*np.nonzero(rows.turn[part] == cell), strict=True)
            read = np.concatenate([rows.tokens[part, r][rows.slots[part, r] == slot] for r, slot in places])
            cue = tiny.CUES[table.turns[numbers[part].ravel()[cell]].label]
            assert cue in tokenizer.backend.decode(read.tolist())
    assert seen == collections.Counter(np.flatnonzero(table.has_target).tolist())


def test_the_order_follows_the_seed_and_the_epoch(tokenizer):
    made = tiny.conversations(40, 0)
    first, again, other = (batches_of(made, tokenizer, seed=seed) for seed in (0, 0, 1))
    tokens = [each.batch(step, {}).rows["main"].tokens for each, step in ((first, 0), (again, 0), (other, 0))]
    assert (tokens[0] == tokens[1]).all()
    assert (tokens[0] != tokens[2]).any()
    assert (tokens[0] != first.batch(first.epoch_ends[0], {}).rows["main"].tokens).any()


@pytest.mark.parametrize(("conversations", "epochs"), [(2, 30), (600, 3)])
def test_automatic_epochs_follow_the_size(tokenizer, conversations, epochs):
    assert len(batches_of(tiny.conversations(conversations, 0), tokenizer, epochs=0).epoch_ends) == epochs


def test_a_turn_too_long_to_train_on_is_refused(tokenizer, refusal):
    made = [Conversation("", (Turn("a", "the " * 20000, "joy", line=7),))]
    assert "the turn at line 7 of data.train" in refusal(batches_of, made, tokenizer)


def test_the_memory_reads_just_the_turns_that_are_remembered(tokenizer):
    table = TurnTable(tiny.conversations(12, 0, most_turns=12), TASK)
    views = {
        name: TextView(table, tokenizer, TextSettings(**tiny.VIEW, view=view))
        for name, view in (("main", "history"), ("memory", "tail"))
    }
    batches = Batches(table, views, CONTEXTS["memory"]().demands(), TrainSettings(epochs=1), 0, 1)
    for step in range(batches.steps):
        batch = batches.batch(step, {"number": np.arange(len(table))})
        numbers, cells = batch.vectors["number"].ravel(), batch.rows["memory"].turn
        expected = {
            earlier
            for turn in numbers[batch.turns.scored.ravel()]
            for earlier in range(table.bounds[table.conversation[turn]], turn)
            if table.speaker[earlier] == table.speaker[turn]
        }
        assert sorted(numbers[cells[cells >= 0]]) == sorted(expected)
