import jax
import numpy as np
import pytest

from erc_jax.layers import dropout_scale, matmul


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 2e-2)])
@pytest.mark.parametrize(
    "shapes", [((1, 8), (8, 8)), ((33, 17), (17, 5)), ((128, 64), (64, 96)), ((2, 3, 9, 40), (2, 3, 40, 4))]
)
def test_matmul_and_its_gradients(shapes, dtype, tolerance):
    random = np.random.default_rng(0)
    a, b = (random.normal(size=shape).astype(np.float32) for shape in shapes)
    g = random.normal(size=(a @ b).shape).astype(np.float32)

    @jax.jit
    def both(a, b, g):
        product, back = jax.vjp(lambda a, b: matmul(a, b, dtype), a, b)
        return product, *back(g)

    for found, expected in zip(both(a, b, g), (a @ b, g @ b.mT, a.mT @ g), strict=True):
        assert found.dtype == np.float32
        assert np.abs(found - expected).max() < tolerance * np.abs(expected).max()


def test_dropout_has_its_rate_and_no_pattern():
    first, second = (np.asarray(dropout_scale(key, (500, 768), 0.1)) for key in jax.random.split(jax.random.key(0)))
    assert (first == 0).mean() == pytest.approx(0.1, abs=0.002)
    assert first.mean() == pytest.approx(1, abs=0.003)
    for a, b in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.006
