import numpy as np
import pytest
import scipy.stats

from erc_jax import metrics
from erc_jax.metrics.bootstrap import METRICS, paired_bootstrap, scorer

RANDOM = np.random.default_rng(0)
CONVERSATION, TRUTH = np.sort(RANDOM.integers(40, size=400)), RANDOM.choice(5, 400, p=[0.5, 0.3, 0.1, 0.095, 0.005])


def guesses(accuracy, seed):
    random = np.random.default_rng(seed)
    return np.where(random.random(400) < accuracy, TRUTH, random.integers(4, size=400))


@pytest.mark.parametrize("metric", sorted(set(METRICS) - {"mae"}))
def test_weights_score_as_the_resampled_turns_do(metric):
    guess, weights = guesses(0.5, 1), np.random.default_rng(1).multinomial(40, [1 / 40] * 40, 8)
    drawn = [np.repeat(np.arange(400), each[CONVERSATION]) for each in weights]
    expected = [metrics.classification(TRUTH[i], np.eye(5)[guess[i]], unscored=0)[metric] for i in drawn]
    np.testing.assert_allclose(scorer(metric, CONVERSATION, TRUTH, guess, 0)(weights), expected)


def test_the_interval_is_scipys():
    a, b = guesses(0.6, 1), guesses(0.5, 2)
    fixed, _ = paired_bootstrap(*([scorer("accuracy", CONVERSATION, TRUTH, x, None)] for x in (a, b)), 40)
    data = np.bincount(CONVERSATION, 1.0 * (a == TRUTH) - (b == TRUTH)), np.bincount(CONVERSATION)
    theirs = scipy.stats.bootstrap(
        data, lambda gain, turns, axis: gain.sum(axis) / turns.sum(axis), paired=True, method="percentile", rng=0
    )
    np.testing.assert_allclose(np.quantile(fixed, [0.025, 0.975]), theirs.confidence_interval, atol=0.005)


def test_seeds_that_disagree_widen_the_interval():
    groups = [
        [scorer("accuracy", CONVERSATION, TRUTH, guesses(x, 1), None) for x in each] for each in ([0.2, 0.9], [0.5])
    ]
    fixed, drawn = paired_bootstrap(*groups, 40)
    assert drawn.std() > 3 * fixed.std()
