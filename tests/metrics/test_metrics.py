import numpy as np
import pytest
import scipy.stats
from sklearn.metrics import silhouette_samples

from erc_jax import metrics


def test_classification_against_counts():
    random = np.random.default_rng(0)
    truth, shares = random.integers(4, size=300), random.dirichlet(np.ones(4), 300)
    guess, confidence = shares.argmax(1), shares.max(1)
    hits, said, true = (np.bincount(x, minlength=4) for x in (truth[truth == guess], guess, truth))
    f1 = 2 * hits / (said + true)
    bins = [(low / 10 <= confidence) & (confidence < (low + 1) / 10) for low in range(10)]
    expected = {
        "weighted_f1": f1 @ true / 300,
        "accuracy": hits.sum() / 300,
        "macro_f1": f1.mean(),
        "micro_f1": 2 * hits[1:].sum() / (said + true)[1:].sum(),
        "uar": (hits / true).mean(),
        "ece": sum(b.mean() * abs((truth == guess)[b].mean() - confidence[b].mean()) for b in bins if b.any()),
        "mce": max(abs((truth == guess)[b].mean() - confidence[b].mean()) for b in bins if b.any()),
    }
    assert metrics.classification(truth, shares, unscored=0) == pytest.approx(expected)


def test_regression_against_scipy():
    truth, noise = np.random.default_rng(0).normal(size=(2, 50, 1))
    expected = {"mae": np.abs(noise).mean(), "pearson_r": scipy.stats.pearsonr(truth, truth + noise).statistic[0]}
    assert metrics.regression(truth, truth + noise) == pytest.approx(expected)
    assert metrics.regression(truth, 0 * truth)["pearson_r"] == 0


def test_silhouettes_against_scikit_learn():
    random = np.random.default_rng(0)
    classes = np.append(random.choice([0, 2, 5], 60), 7)
    vectors = random.normal(size=(61, 8)) + np.eye(8)[classes]
    expected = silhouette_samples(vectors, classes, metric="cosine")
    np.testing.assert_allclose(metrics.silhouettes(vectors, classes), expected, atol=1e-9)


def test_a_lower_error_has_more_merit():
    assert metrics.merit({"mae": 0.1}, "mae") > metrics.merit({"mae": 0.2}, "mae")
    assert metrics.merit({"macro_f1": 0.25, "micro_f1": 0.5}, "macro_f1+micro_f1") == 0.75
