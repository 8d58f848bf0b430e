import flax.linen as nn
import jax
import numpy as np
import pytest
import scipy.spatial.distance
import scipy.special

from erc_jax.layers import dropout_scale
from erc_jax.objectives import Bagged, BestRq, McDropout, VoteShares
from erc_jax.views.speech import SpeechRows
from tests.objectives.test_cled import LAYERS, TASK, TURNS

X = 20 * LAYERS[0]


def start(objective):
    return objective.init(jax.random.key(0), X, TURNS, method="loss")


def test_mc_dropout_is_the_mean_of_its_passes():
    variables = start(objective := McDropout(TASK))
    masks, kernel = dropout_scale(jax.random.key(0), (5, 100), 0.5).T, variables["params"]["head"]["kernel"]
    expected = np.mean([scipy.special.softmax((X * mask) @ kernel, -1) for mask in masks], 0)
    np.testing.assert_allclose(
        objective.apply(variables, X, TURNS, method="read_out")["probabilities"], expected, atol=1e-5
    )


def test_each_member_of_the_ensemble_has_its_own_bag():
    variables = start(objective := Bagged(TASK))
    copies = np.array(jax.vmap(lambda i: objective.apply(variables, i, method="copies"))(np.arange(3000)))
    assert (copies.mean(), copies.var(), (copies == 0).mean()) == pytest.approx((1, 1, 1 / np.e), abs=0.03)
    assert np.abs(np.corrcoef(copies.T) - np.eye(10)).max() < 0.08
    members = [scipy.special.softmax(X @ each, -1) for each in np.split(variables["params"]["heads"]["kernel"], 10, 1)]
    found = objective.apply(variables, X, TURNS, method="read_out")["probabilities"]
    np.testing.assert_allclose(found, np.mean(members, 0), atol=1e-5)
    errors = [-np.log((p * np.eye(4)[TURNS.label]).sum(-1)) * TURNS.scored for p in members]
    expected = [each.sum(1) @ copies[:2, i] / 10 for i, each in enumerate(errors)]
    np.testing.assert_allclose(objective.apply(variables, X, TURNS, method="loss")[0], expected, rtol=1e-4)


def test_vote_shares_learn_from_a_tie_and_not_from_context():
    variables, votes = start(objective := VoteShares(TASK)), np.zeros((2, 4, 4), np.float32)
    votes[0, 2] = [2, 2, 1, 0]
    total, weight = objective.apply(variables, X, TURNS._replace(votes=votes), method="loss")
    p = scipy.special.softmax(X[0, 2] @ variables["params"]["head"]["kernel"])
    assert (total, weight) == pytest.approx((scipy.special.rel_entr(votes[0, 2] / 5, p).sum(), 1), rel=1e-4)


@pytest.mark.parametrize("stride", [2, 4])
def test_best_rq_hides_spans_of_400_ms_at_either_stride(stride):
    positions, slots = np.tile(np.arange(1024) % 500, (64, 1)), np.tile(np.arange(1024) // 500, (64, 1))
    rows = SpeechRows(np.ones((64, 1024, 3), np.float32), positions, slots, np.zeros((64, 3), int))
    covered, hidden = jax.device_get(BestRq(TASK).apply({}, rows, stride, method="hide"))
    assert not hidden[:, 1000:].any()
    assert hidden[:, 100:500].mean() == pytest.approx(1 - 0.99**40, abs=0.04)
    starts, stops = (np.flatnonzero(np.diff(hidden.ravel().astype(int), prepend=0) == edge) for edge in (1, -1))
    assert np.median(stops - starts) == 40 // stride
    assert (covered.frames[~hidden] == 1).all()
    assert covered.frames[hidden].std() == pytest.approx(0.1, abs=0.005)


def test_a_frames_code_is_the_nearest_by_cosine():
    class Quantiser(BestRq):
        __call__ = nn.compact(lambda self, x: self.quantise(x))

    frames = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)
    found, variables = Quantiser(TASK, codebooks=3, codes=20).init_with_output(jax.random.key(0), frames)
    books = zip(variables["state"]["projection"], variables["state"]["codes"], strict=True)
    expected = [scipy.spatial.distance.cdist(frames @ matrix, codes, "cosine").argmin(1) for matrix, codes in books]
    assert found.T.tolist() == np.array(expected).tolist()
    assert "params" not in variables
