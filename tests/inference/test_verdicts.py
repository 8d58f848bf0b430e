import numpy as np
import pytest
import scipy.special

from erc_jax.inference.verdicts import Verdicts
from erc_jax.settings import VerdictSettings
from erc_jax.views.turns import Task

TASK, RANDOM = Task(("a", "b", "c"), (80, 15, 5)), np.random.default_rng(0)
LOGITS = RANDOM.normal(size=(4000, 3))
SHARES = scipy.special.softmax(LOGITS, 1)
FIELDS = {"probabilities": SHARES, "choice": SHARES.argmax(1), "uncertainty": RANDOM.random(4000)}


@pytest.mark.parametrize("confidence", ["calibrated", "temperature"])
def test_the_temperature_that_made_the_labels_is_found(confidence):
    truth = (LOGITS / 0.5 + RANDOM.gumbel(size=LOGITS.shape)).argmax(1)
    verdicts = Verdicts(VerdictSettings(confidence=confidence), TASK).fit(FIELDS, truth)
    assert verdicts.temperature == pytest.approx(0.5, rel=0.06)
    found = verdicts.apply(FIELDS)
    assert found["confidence"].mean() == pytest.approx((found["choice"] == truth).mean(), abs=0.02)
    assert np.array_equal(found["probabilities"], SHARES) == (confidence == "calibrated")


@pytest.mark.parametrize("signal", ["uncertainty", "top", "margin"])
def test_dev_chooses_what_flags_a_tie(signal):
    top = np.sort(SHARES)
    doubt = {"uncertainty": FIELDS["uncertainty"], "top": -top[:, 2], "margin": top[:, 1] - top[:, 2]}[signal]
    tied = doubt > np.quantile(doubt, 0.9)
    verdicts = Verdicts(VerdictSettings(ambiguity=True), TASK).fit(FIELDS, np.where(tied, -1, 0))
    assert verdicts.signal == signal
    assert (verdicts.apply(FIELDS)["ambiguous"] == tied).all()


def test_favouring_rare_classes_divides_by_their_share():
    found = Verdicts(VerdictSettings(favour_rare=0.5), TASK).apply(FIELDS)
    assert (found["choice"] == (SHARES / np.sqrt([80, 15, 5])).argmax(1)).all()
    assert (found["confidence"] == SHARES[range(4000), found["choice"]]).all()
