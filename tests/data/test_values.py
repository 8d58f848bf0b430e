import numpy as np
import pytest

from erc_jax.data.values import FeatureShapes, as_score


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 1e39, "1", None, True, [1.0]])
def test_a_score_is_one_finite_number(refusal, value):
    assert refusal(as_score, "valence", value) == "the score 'valence' must be a finite number"


def test_only_time_may_vary(refusal):
    shapes = FeatureShapes()
    assert shapes.check({"audio": np.ones((3, 2))})["audio"].dtype == np.float32
    assert shapes.check({"audio": [[1, 2]]})["audio"].shape == (1, 2)
    assert "[time, 3], but the first turn's have [time, 2]" in refusal(shapes.check, {"audio": np.ones((3, 3))})
    assert "the features are absent" in refusal(shapes.check, {})


@pytest.mark.parametrize("value", [[], 1.0, ["a"], [1, float("nan")], [[1], [1, 2]], np.ones((1, 1, 1))])
def test_malformed_features(refusal, value):
    assert "the 'audio' features must be" in refusal(FeatureShapes().check, {"audio": value})
