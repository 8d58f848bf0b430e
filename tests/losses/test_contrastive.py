import itertools
import math

import jax
import numpy as np
import pytest

from erc_jax import losses


def double_loop(z, y, neutral, alpha, tau=0.05):
    """The published term: the mean of the anchors' losses above 0.3."""
    kept = []
    for i in range(len(z)):
        positive = different = decoupled = count = 0
        for j in set(range(len(z))) - {i}:
            f = math.exp((1 + z[i] @ z[j] / np.linalg.norm(z[i]) / np.linalg.norm(z[j])) / 2 / tau)
            positive, count = positive + f * (y[i] == y[j]), count + (y[i] == y[j])
            different += f * (y[i] != y[j])
            decoupled += f * ((y[i] == neutral) != (y[j] == neutral))
        if count:
            kept.append(-math.log(positive / (count * (positive + different + alpha * decoupled)) + 1e-8))
    return np.mean([each for each in kept if each > 0.3])


def mean_loss(z, y, mask=None, **options):
    found, counted = losses.cled(z, y, mask, **options)
    return found.sum() / jax.numpy.maximum(counted.sum(), 1)


@pytest.mark.parametrize(("neutral", "alpha"), [(None, 0.0), (1, 0.8), (0, 0.2)])
def test_the_loss_and_its_gradient_match_a_double_loop(neutral, alpha):
    z, y = np.random.default_rng(0).normal(size=(10, 4)), np.array([0, 0, 0, 1, 1, 1, 1, 2, 2, 3])
    z[8] = z[7] + 0.01  # A pair that falls under the threshold. Class 3 has no positive.
    padded = np.concatenate([z, np.full((2, 4), np.nan)]).astype(np.float32), np.append(y, [0, 3]), np.arange(12) < 10
    loss, gradient = jax.value_and_grad(mean_loss)(*padded, neutral=neutral, alpha=alpha)
    assert loss == pytest.approx(double_loop(z, y, neutral, alpha), rel=1e-5)
    assert losses.cled(*padded, neutral=neutral, alpha=alpha)[1].tolist() == [True] * 7 + [False] * 5
    expected = np.zeros((12, 4))
    for place in itertools.product(range(10), range(4)):
        step = np.zeros_like(z)
        step[place] = 1e-6
        expected[place] = (double_loop(z + step, y, neutral, alpha) - double_loop(z - step, y, neutral, alpha)) / 2e-6
    np.testing.assert_allclose(gradient, expected, atol=2e-5)


def test_anchors_taken_in_blocks_give_the_same_losses(monkeypatch):
    random = np.random.default_rng(0)
    z, y = random.normal(size=(23, 4)).astype(np.float32), random.integers(3, size=23)
    monkeypatch.setattr(losses.contrastive, "_ANCHORS_AT_ONCE", 5)
    assert mean_loss(z, y, neutral=0, alpha=0.5) == pytest.approx(double_loop(z.astype(float), y, 0, 0.5), rel=1e-5)


@pytest.mark.parametrize(
    ("scale", "labels", "mask", "temperature"),
    [
        (1, [0, 1, 2], [1, 1, 1], 0.05),
        (1, [0, 0, 1], [0, 0, 0], 0.05),
        (0, [0, 0, 1], [1, 1, 1], 0.05),
        (1e15, [0, 0, 1], [1, 1, 1], 1e-4),
    ],
    ids=["no positive pair", "only padding", "zero vectors", "overflow outside log space"],
)
def test_gradients_are_finite(scale, labels, mask, temperature):
    z = scale * np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
    options = {"neutral": 1, "alpha": 0.8, "temperature": temperature}
    loss, gradient = jax.value_and_grad(mean_loss)(z, np.array(labels), np.array(mask, bool), **options)
    assert np.isfinite(loss)
    assert np.isfinite(gradient).all()


def test_virtual_samples_lie_between_and_pass_gradients_only_to_the_turn():
    random = np.random.default_rng(0)
    h, shares, centroids = random.normal(size=(2, 4)), random.random((2, 3)), random.normal(size=(3, 4))
    expected = [[shares[i, b] * h[i] + (1 - shares[i, b]) * centroids[b] for b in range(3)] for i in range(2)]
    np.testing.assert_allclose(losses.virtual_samples(h, shares, centroids), expected, atol=1e-6)
    gradients = jax.grad(lambda *x: losses.virtual_samples(*x).sum(), (0, 1, 2))(h, shares, centroids)
    assert [bool(each.any()) for each in gradients] == [True, False, False]
