import itertools

import numpy as np
import pytest
import scipy.special

from erc_jax import losses


@pytest.mark.parametrize("seed", range(4))
def test_against_enumeration_of_all_labellings(seed):
    random = np.random.default_rng(seed)
    emissions, transitions = (2 * random.normal(size=shape).astype(np.float32) for shape in ((6, 3), (3, 3)))
    continues, known = random.random((2, 6)) < 0.7
    labels, paths = random.integers(3, size=6), np.array(list(itertools.product(range(3), repeat=6)))
    scores = [
        sum(emissions[t, y[t]] + (transitions[y[t - 1], y[t]] if t and continues[t] else 0) for t in range(6))
        for y in paths
    ]
    p, chain = scipy.special.softmax(np.array(scores, float)), (emissions, transitions, continues)
    expected = -np.log(p[(paths == labels)[:, known].all(1)].sum())
    assert losses.crf_negative_log_likelihood(*chain, labels, known) == pytest.approx(expected, abs=1e-4)
    np.testing.assert_allclose(losses.crf_marginals(*chain), np.tensordot(p, np.eye(3)[paths], 1), atol=1e-5)
    assert losses.crf_decode(*chain).tolist() == paths[p.argmax()].tolist()
