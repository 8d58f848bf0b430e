import numpy as np

from erc_jax import losses


def test_a_teacher_who_is_unsure_of_the_label_is_corrected():
    teacher = np.array([[0.2, 0.6, 0.2], [0.2, 0.6, 0.2], [0, 1, 0], [0, 1, 0]])
    expected = [[0.2, 0.6, 0.2], [0.5, 0.375, 0.125], [0, 1, 0], [0, 0.5, 0.5]]
    np.testing.assert_allclose(losses.self_adjusted(teacher, np.array([1, 0, 1, 2])), expected, atol=1e-6)
