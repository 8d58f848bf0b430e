import jax
import numpy as np
import optax
import pytest
import scipy.special

from erc_jax.context import CONTEXTS
from erc_jax.model import Model
from erc_jax.objectives import CrossEntropy
from erc_jax.settings import TrainSettings
from erc_jax.training.optimiser import build_optimiser, schedule
from erc_jax.training.step import loss_and_gradient
from erc_jax.views.batch import Batch
from erc_jax.views.turns import Task, Turns


@pytest.mark.parametrize("parts", [1, 3])
def test_the_loss_is_the_weighted_mean_however_it_is_accumulated(parts):
    random, counts = np.random.default_rng(0), np.array([1, 3, 6])
    x, label = random.normal(size=(6, 5, 4)).astype(np.float32), random.integers(3, size=(6, 5))
    scored = random.random((6, 5)) < np.array([0.9, 0.9, 0.3, 0.3, 0, 0])[:, None]
    turns = Turns(0 * label, 0 * label, label, np.zeros((6, 5, 0)), scored, np.zeros((6, 5, 0), bool), *[None] * 4)
    batches = jax.tree.map(lambda y: np.stack(np.split(y, parts)), Batch({}, {"main": x}, turns))
    objective = CrossEntropy(Task(("a", "b", "c"), tuple(counts)), class_weights="inverse_frequency")
    model = Model({}, CONTEXTS["none"](), {"own": objective})
    head = {"kernel": random.normal(size=(4, 3)).astype(np.float32), "bias": np.zeros(3, np.float32)}
    params = {"objectives_own": {"head": head}}

    loss, gradient, _ = loss_and_gradient(model, {"own": 2.0}, params, {}, batches, jax.random.key(0))

    p, weights = scipy.special.softmax(x[scored] @ head["kernel"], -1), 1 / counts[label[scored]]
    weights, truth = 2 * weights / weights.sum(), np.eye(3)[label[scored]]
    assert loss == pytest.approx(-weights @ np.log((p * truth).sum(-1)), rel=1e-5)
    expected = x[scored].T @ (weights[:, None] * (p - truth))
    np.testing.assert_allclose(gradient["objectives_own"]["head"]["kernel"], expected, atol=1e-5)


def test_the_rate_rises_and_falls():
    share = schedule(TrainSettings(warmup=0.3), 10)
    expected = [0.25, 0.5, 0.75, *(np.arange(7, 0, -1) / 7)]
    np.testing.assert_allclose([share(step) for step in range(10)], expected, atol=1e-6)
    assert schedule(TrainSettings(warmup=0, schedule="constant"), 10)(9) == 1


def test_the_cosine_starts_again_each_epoch():
    share = schedule(TrainSettings(warmup_steps=1, schedule="cosine_each_epoch"), 5, [3, 5])
    np.testing.assert_allclose([share(step) for step in range(5)], [0.5, 1, 0.5, 1, 0.5], atol=1e-6)


def test_the_noam_schedule():
    share, steps = schedule(TrainSettings(schedule="noam", warmup_steps=200), 20_000), np.array([1, 100, 200, 800])
    np.testing.assert_allclose(share(steps - 1), [0.005, 0.5, 1, 0.5])


def test_adafactor_is_optaxs():
    params = {"context": {"w": np.random.default_rng(0).normal(size=(130, 140)).astype(np.float32)}}
    settings = TrainSettings(
        optimizer="adafactor", learning_rate=1e-3, head_rate_factor=1, weight_decay=0.1, clip_norm=0
    )
    theirs = optax.adafactor(1e-3, multiply_by_parameter_scale=False, weight_decay_rate=1e-4)
    found, expected = (x.update(params, x.init(params), params)[0] for x in (build_optimiser(settings, 1), theirs))
    np.testing.assert_allclose(found["context"]["w"], expected["context"]["w"], rtol=1e-4)


def test_each_group_has_its_rate():
    one = np.ones((2, 2), np.float32)
    params = {
        "encoders_main": {"turn_bias": one, "transformer": {"kernel": one, "bias": one[0]}},
        "context": {"w": one},
    }
    optimiser = build_optimiser(TrainSettings(learning_rate=1e-3, bias_learning_rate=0.5, weight_decay=0.1), 1)
    updates, _ = optimiser.update(optax.tree.ones_like(params), optimiser.init(params), params)
    # Adam's first step is the rate itself, and decay adds a tenth for matrices.
    expected = {"turn_bias": -0.5, "kernel": -1.1e-3, "bias": -1e-3, "w": -1.1e-2}
    found = {path[-1].key: float(leaf.mean()) for path, leaf in jax.tree.leaves_with_path(updates)}
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("most", [0, 0.5, 100])
def test_the_gradient_is_clipped_as_optax_does(most):
    random = np.random.default_rng(0)
    params = {"context": {"w": np.zeros((3, 2), np.float32), "b": np.zeros(2, np.float32)}}
    gradient = jax.tree.map(lambda x: random.normal(size=x.shape).astype(np.float32), params)
    optimiser = build_optimiser(TrainSettings(clip_norm=most), 1)
    _, state = optimiser.update(gradient, optimiser.init(params), params)
    expected = optax.clip_by_global_norm(most).update(gradient, optax.EmptyState())[0] if most else gradient
    # Adam's update ignores the gradient's scale, but its first moment is a tenth of it.
    [moment] = [each for _, each in optax.tree.get_all_with_path(state, "mu") if jax.tree.leaves(each)]
    jax.tree.map(lambda a, b: np.testing.assert_allclose(10 * a, b, rtol=1e-5), moment, expected)
