import jax
import numpy as np
import pytest
import scipy.spatial.distance

from erc_jax.objectives.prototypes import Prototypes
from erc_jax.training.curriculum import choose_turns
from tests.objectives.test_cled import LAYERS, STATE, TABLE, TASK, TURNS

X = LAYERS[0]


def start(objective):
    variables = objective.init(jax.random.key(0), X, TURNS, method="loss")
    return variables | {"state": variables["state"] | {"centroids": STATE["centroids"]}}


def test_pools_keep_the_latest_vectors_of_each_class():
    objective = Prototypes(TASK, pool=3, support=2)
    variables = start(objective)
    for x in (X, 2 * X):
        variables |= objective.apply(variables, x, TURNS, method="loss", mutable="state")[1]
    assert variables["state"]["pooled"].tolist() == [4, 0, 4, 4]
    np.testing.assert_array_equal(variables["state"]["pools"][0], [2 * X[1, 1], X[1, 1], 2 * X[0, 0]])


def test_real_turns_are_the_anchors_and_centroids_the_first_prototypes():
    objective = Prototypes(TASK)
    (sums, _), _ = objective.apply(start(objective), X, TURNS, method="loss", mutable="state")
    z, y = (
        np.concatenate([X[TURNS.scored], STATE["centroids"][[0, 2, 3]]]),
        np.append(TURNS.label[TURNS.scored], [0, 2, 3]),
    )
    f = np.exp((2 - scipy.spatial.distance.cdist(z, z, "cosine")) / 2 / 0.05) * (1 - np.eye(len(z)))
    expected = sum(-np.log(f[i, y == y[i]].sum() / (2 * f[i].sum()) + 1e-8) for i in range(6))
    assert sums[0] == pytest.approx(expected, rel=1e-4)


def test_it_predicts_the_nearest_centroid_of_a_class_that_has_one():
    objective = Prototypes(TASK)
    found = objective.apply(start(objective), X, TURNS, method="read_out")["probabilities"].argmax(-1)
    nearest = scipy.spatial.distance.cdist(X.reshape(-1, 5), STATE["centroids"][[0, 2, 3]], "cosine").argmin(1)
    assert found.ravel().tolist() == np.array([0, 2, 3])[nearest].tolist()


def test_difficulty_is_the_share_of_the_distance_to_the_own_centroid():
    vectors = X.reshape(-1, 5)[:7][TABLE.has_target]

    class Training:
        table = TABLE
        sample = staticmethod(lambda _: TABLE.has_target)
        encode = staticmethod(lambda _: vectors)

    labels = np.searchsorted([0, 2, 3], TABLE.label[TABLE.has_target])
    distances = scipy.spatial.distance.cdist(vectors, [vectors[labels == k].mean(0) for k in range(3)], "cosine")
    found = Prototypes(TASK).refresh(Training(), last=False)["difficulty"][TABLE.has_target]
    np.testing.assert_allclose(found, distances[range(6), labels] / distances.sum(1), rtol=1e-4)


@pytest.mark.parametrize("progress", [0, 0.25, 0.9])
def test_the_curriculum_moves_from_easy_turns_to_hard_ones(progress):
    has_target, generator = np.array([1, 1, 0, 1, 1, 1], bool), np.random.default_rng(0)
    draws = np.array([choose_turns(has_target, -np.arange(6.0), progress, generator) for _ in range(2000)])
    np.testing.assert_allclose(draws.mean(0), np.insert(np.linspace(progress, 1 - progress, 5), 2, 0), atol=0.04)
