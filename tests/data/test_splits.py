import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.data.splits import fixed_dev, hold_out, labels_of, take_fraction

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)
label_lists = st.lists(st.lists(st.sampled_from([*"aaaabbcde", None]), min_size=1, max_size=3), min_size=1, max_size=25)
fractions = st.floats(0.01, 0.99)
seeds = st.integers(0, 99)


def make(labels):
    return [Conversation(str(i), tuple(Turn("A", "hi", label) for label in each)) for i, each in enumerate(labels)]


def ids(conversations):
    return [int(conversation.id) for conversation in conversations]


@quick
@given(label_lists, fractions, seeds)
def test_hold_out_partitions_in_order_and_keeps_every_class_in_train(labels, fraction, seed):
    conversations = make([*labels, "a", "a"])
    train, dev = hold_out(conversations, fraction, seed)
    assert sorted(ids(train + dev)) == ids(conversations)
    assert (ids(train), ids(dev)) == (sorted(ids(train)), sorted(ids(dev)))
    assert labels_of(train) == labels_of(conversations)
    assert dev and all(labels_of([each]) for each in dev)


@quick
@given(label_lists, fractions, fractions, seeds)
def test_fractions_are_nested_and_keep_every_class(labels, one, other, seed):
    conversations = make(labels)
    small, large = (take_fraction(conversations, fraction, seed) for fraction in sorted((one, other)))
    assert set(ids(small)) <= set(ids(large))
    assert labels_of(small) == labels_of(conversations)


def test_sizes_and_seeds():
    conversations = make(["ab"] * 50)
    assert len(hold_out(conversations, 0.2, 0)[1]) == len(take_fraction(conversations, 0.2, 0)) == 10
    assert hold_out(conversations, 0.2, 0) == hold_out(conversations, 0.2, 0) != hold_out(conversations, 0.2, 1)
    assert take_fraction(conversations, 1, 0) == conversations


def test_the_fixed_dev_set_never_changes():
    """Scores on the corpora that use it are comparable only while this holds."""
    assert ids(fixed_dev(make(["a"] * 20))["dev"]) == [3, 15]


def test_scores_count_as_targets():
    conversations = [Conversation(str(i), (Turn("A", scores={"valence": 0.5}),)) for i in range(4)]
    assert [len(part) for part in hold_out(conversations, 0.5, 0)] == [2, 2]


def test_nothing_to_spare(refusal):
    assert "give a dev file" in refusal(hold_out, make(["a", "b", [None]]), 0.5, 0)


@pytest.mark.parametrize("function", [hold_out, take_fraction])
@pytest.mark.parametrize("fraction", [0, -0.1, 10, float("nan")])
def test_fractions_out_of_range(refusal, function, fraction):
    assert refusal(function, make(["a"] * 4), fraction, 0).endswith(f"not {fraction}")


def test_labels_are_sorted_and_leave_out_context():
    assert labels_of(make([["joy", None], ["anger", "joy"]])) == ("anger", "joy")
