import itertools
import math

import jax
import numpy as np
import pytest
import scipy.special
import scipy.stats

from erc_jax import losses

RANDOM = np.random.default_rng(0)
ALPHA = (1 + RANDOM.exponential(1, (12, 4)) * np.logspace(-1, 5, 12)[:, None]).astype(np.float32)
VOTES = np.array([RANDOM.multinomial(n, [0.5, 0.3, 0.1, 0.1]) for n in (1, 2, 3, 5, 9, 40) * 2], np.float32)


def from_uniform(alpha):
    """KL(Dir(alpha) ‖ Dir(1)): the uniform density is the constant Γ(K)."""
    return -scipy.stats.dirichlet(alpha).entropy() - math.lgamma(len(alpha))


def orders(votes):
    return math.lgamma(votes.sum() + 1) - scipy.special.gammaln(votes + 1).sum()


@pytest.mark.parametrize("regulariser", ["r1", "r2"])
@pytest.mark.parametrize("exact", [False, True])
def test_edl_star_against_scipy(regulariser, exact):
    expected = []
    for alpha, votes in zip(ALPHA.astype(float), VOTES.astype(int), strict=True):
        p, voted = alpha / alpha.sum(), votes / votes.sum()
        law = (
            scipy.stats.dirichlet_multinomial(alpha, votes.sum()) if exact else scipy.stats.multinomial(votes.sum(), p)
        )
        penalty = from_uniform(voted + (1 - voted) * alpha) if regulariser == "r1" else scipy.stats.entropy(voted, p)
        expected.append(orders(votes) - law.logpmf(votes) + 0.7 * penalty)
    np.testing.assert_allclose(losses.edl_star(ALPHA, VOTES, 0.7, regulariser, exact), expected, rtol=1e-4, atol=1e-4)


def test_edl_against_scipy_and_one_vote_reduces_edl_star_to_it():
    labels = np.arange(12) % 4
    true = np.eye(4)[labels]
    expected = [0.7 * from_uniform(y + (1 - y) * a) - np.log(a @ y / a.sum()) for a, y in zip(ALPHA, true, strict=True)]
    for found in (losses.edl(ALPHA, labels, 0.7), *(losses.edl_star(ALPHA, true, 0.7, "r1", x) for x in (False, True))):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)


def test_the_divergences_gradient_is_the_formulas():
    a = ALPHA.astype(float)
    total = a.sum(-1, keepdims=True)
    expected = (a - 1) * scipy.special.polygamma(1, a) - (total - 4) * scipy.special.polygamma(1, total)
    np.testing.assert_allclose(jax.grad(lambda x: losses.dirichlet_divergence(x).sum())(ALPHA), expected, 2e-3, 1e-6)


@pytest.mark.parametrize(
    ("evidence", "function"),
    [("relu", lambda x: np.maximum(x, 0)), ("softplus", lambda x: np.log1p(np.exp(x))), ("exponential", np.exp)],
)
def test_gradients_are_finite_at_zero_and_at_very_large_evidence(evidence, function):
    np.testing.assert_allclose(losses.concentrations(x := np.linspace(-9, 9, 7), evidence), 1 + function(x), 1e-6)
    logits = np.array([[0, 0, 0], [-1e4] * 3, [1e9, 0, -1e9], [1e9] * 3, [90, 1e4, 0], [1, 2, 3]], np.float32)
    votes = np.array([[1, 0, 0], [2, 2, 0], [0, 1, 8], [3, 0, 0], [1000, 0, 1], [0, 0, 0]], np.float32)

    def all_losses(logits):
        alpha = losses.concentrations(logits, evidence)
        stars = [losses.edl_star(alpha, votes, 0.2, *each) for each in itertools.product(["r1", "r2"], [False, True])]
        return jax.numpy.stack([losses.edl(alpha, votes.argmax(1), 0.2), *stars])

    found, gradients = jax.jit(lambda x: (all_losses(x), jax.jacrev(all_losses)(x)))(logits)
    assert np.isfinite(gradients).all()
    assert (found >= -1e-3).all()
    np.testing.assert_allclose(found[1:, -1], 0, atol=1e-6)  # No votes.
