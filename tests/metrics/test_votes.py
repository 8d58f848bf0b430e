import numpy as np
import pytest
import scipy.stats

from erc_jax.metrics.votes import vote_scores


def test_against_scipy():
    random = np.random.default_rng(0)
    shares, ambiguity = random.dirichlet(np.ones(3), 80), random.random(80)
    votes = np.array([random.multinomial(random.integers(2, 9), p) for p in shares])
    tied = (votes == votes.max(1, keepdims=True)).sum(1) > 1
    nll = -scipy.stats.multinomial.logpmf(votes, votes.sum(1), shares) / votes.sum(1)
    plain = scipy.stats.entropy(votes, axis=1) + scipy.stats.entropy(votes, shares, axis=1)
    ranked = tied[np.argsort(-ambiguity)]
    assert vote_scores(votes, shares, tied, ambiguity) == pytest.approx(
        {
            "nll_ma": nll[~tied].mean(),
            "nll_nma": nll[tied].mean(),
            "cross_entropy_ma": plain[~tied].mean(),
            "cross_entropy_nma": plain[tied].mean(),
            "auroc": (ambiguity[tied, None] > ambiguity[~tied]).mean(),
            "auprc": (ranked.cumsum() / np.arange(1, 81))[ranked].mean(),
        }
    )
