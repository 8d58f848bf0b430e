import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from erc_jax.reporting.panels.uncertainty import _kept


def test_reliability_matches_scikit_learn(make_run, page_of):
    run = make_run()
    right, confidence = zip(*[(x["label"] == x["emotion"], x["confidence"]) for x in run.labelled], strict=True)
    expected = np.stack(calibration_curve(right, confidence, n_bins=10, strategy="uniform")[::-1], 1)
    page = page_of(run)
    assert np.array(page.section("reliability").rows(), float)[:, :2] == pytest.approx(100 * expected, abs=0.051)
    assert page.section("reject") is page.section("votes") is None


def test_the_least_ambiguous_are_kept_first():
    turns = [{"ambiguity": x} for x in (0.9, 0.1, 0.5, 0.3)]
    assert _kept(turns, np.array([0, 8, 1, 6])) == [(0.25, 8), (0.5, 7), (0.75, 5), (1, 3.75)]


def test_votes_stand_beside_the_predicted_shares(make_run, page_of):
    run = make_run(lengths=(3,))
    for i, turn in enumerate(run.conversations[0]):
        turn |= {
            "ambiguity": -i,
            "votes": {"joy": 2, "anger": i + 1},
            "label": ["joy", None, "anger"][i],
            "text": "<b>",
        }
    page = page_of(run)
    first = page.section("votes").all("article")[0]
    shares = run.conversations[0][2]["probabilities"]
    assert first.rows() == [[x, n, "", f"{100 * shares[x]:.1f}", ""] for x, n in zip(run.labels, "320", strict=True)]
    assert "<b>" in first.text
    assert len(page.section("reject").all("figure")) == 2
