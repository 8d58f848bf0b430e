import jax
import numpy as np
import pytest

from erc_jax.data.conversation import Conversation, Turn
from erc_jax.objectives.base import Encoded
from erc_jax.objectives.cled import Cled, count_transitions
from erc_jax.training.training_set import TrainingPass
from erc_jax.views.turns import Task, TurnTable
from tests.losses.test_contrastive import double_loop

TASK = Task(("anger", "fear", "joy", "Neutral"), (2, 0, 2, 2))
SCRIPTS = [["anger", "joy", None, "Neutral"], ["Neutral", "anger", "joy"]]
TABLE = TurnTable([Conversation("", tuple(Turn("a", "", label) for label in each)) for each in SCRIPTS], TASK)
TURNS = TABLE.lay(np.array([[0, 1, 2, 3], [4, 5, 6, -1]]), np.arange(7))
LAYERS = list(np.random.default_rng(0).normal(size=(3, 2, 4, 5)).astype(np.float32))
STATE = {
    "centroids": np.random.default_rng(1).normal(size=(4, 5)).astype(np.float32),
    "transitions": np.random.default_rng(2).dirichlet(np.ones(4), 4).astype(np.float32),
}


def terms(objective, params=None, last=LAYERS[-1]):
    encoded = Encoded(last, last, lambda x: x, [*LAYERS[:-1], last], None)
    sums, weights = objective.apply({"params": params or {}, "state": STATE}, encoded, TURNS, method="full_loss")
    return sums / weights


def test_transitions_join_only_labelled_neighbours_in_one_conversation():
    third = 1 / 3
    expected = [[0, 0, 1, 0], [third, 0, third, third], [third, 0, third, third], [1, 0, 0, 0]]
    np.testing.assert_allclose(count_transitions(TABLE, TASK.label_counts), expected)


@pytest.mark.parametrize(("layers", "numbers"), [("last", [2]), ("0+1", [0, 1])])
def test_each_turn_yields_a_sample_for_each_emotion_but_neutral(layers, numbers):
    labels = TURNS.label[TURNS.scored]
    z, y = list(LAYERS[-1][TURNS.scored]), list(labels)
    for number in numbers:
        for h, label in zip(LAYERS[number][TURNS.scored], labels, strict=True):
            for b in (0, 2):  # Fear has no training turn, so no centroid.
                share = STATE["transitions"][label, b]
                z, y = [*z, share * h + (1 - share) * STATE["centroids"][b]], [*y, b]
    [found] = terms(Cled(TASK, alpha=0.8, layers=layers))
    assert found == pytest.approx(double_loop(np.array(z, float), y, 3, 0.8), rel=1e-4)


def test_the_learned_transition_learns_only_from_the_next_label():
    objective = Cled(TASK, transition="learned")
    params = {"transition": {"kernel": np.zeros((9, 4), np.float32), "bias": np.zeros(4, np.float32)}}
    by_params, by_vectors = jax.jacrev(lambda p, x: terms(objective, p, x), (0, 1))(params, LAYERS[-1])
    assert by_params["transition"]["kernel"].any((1, 2)).tolist() == [False, True]
    assert by_vectors.any((1, 2, 3)).tolist() == [True, False]
    counted = STATE["transitions"][[0, 3, 0], [2, 0, 2]]
    assert terms(objective, params)[1] == pytest.approx(-np.log(counted).mean(), abs=5e-3)


@pytest.mark.parametrize("together", [False, True])
def test_a_sample_of_the_training_set_has_every_class(together):
    training = TrainingPass(TABLE, lambda: None, together, np.random.default_rng(0))
    assert sorted(TABLE.label[training.sample(1)]) == [0, 2, 3]
    assert (training.sample(0) == TABLE.has_target).all()
