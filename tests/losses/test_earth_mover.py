import jax
import numpy as np
import pytest
import scipy.stats

from erc_jax import losses

RANDOM, NAMES = np.random.default_rng(0), ["joy", "sadness", "anger", "disgust", "fear"]


def loop(p, y, coordinates):
    order = sorted(range(5), key=lambda k: (coordinates[k], NAMES[k]))
    gaps = [coordinates[order[k + 1]] - coordinates[order[k]] for k in range(4)]
    total = 0
    for k in range(4):
        weight = next(gap for gap in [*gaps[k:], *gaps[::-1]] if gap)
        total += weight * (p[order[: k + 1]].sum() / (p.sum() + 1e-5) - y[order[: k + 1]].sum() / (y.sum() + 1e-5)) ** 2
    return total + sum((p[k] - y[k]) ** 2 for k in range(5)) / 5


@pytest.mark.parametrize("coordinates", [[0.98, 0.052, 0.167, 0.052, 0.073], [0.9, 0.2, 0.9, 0.2, 0.2]])
def test_against_a_loop_in_any_order_of_the_labels(coordinates):
    p, y = RANDOM.random((6, 5)), np.array([*np.eye(5)[:3], [1, 0, 1, 0, 1], [1] * 5, [0] * 5])
    expected = [loop(*row, coordinates) for row in zip(p, y, strict=True)]
    for order in (RANDOM.permutation(5) for _ in range(5)):
        found = losses.emd(p[:, order], y[:, order], np.array(coordinates)[order], np.array(NAMES)[order])
        np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert np.isfinite(jax.grad(lambda x: losses.emd(x, y, coordinates).sum())(0 * p)).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_cumulative_term_is_half_the_squared_energy_distance(seed):
    p, y, places = np.random.default_rng(seed).random((3, 7))
    expected = scipy.stats.energy_distance(places, places, p, y) ** 2 / 2
    assert losses.cumulative_distance(p, y, places) == pytest.approx(expected, rel=1e-3)
