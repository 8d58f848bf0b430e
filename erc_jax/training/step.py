"""The training step."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from erc_jax import trees
from erc_jax.model import Model
from erc_jax.views.batch import Batch


class State(NamedTuple):
    """All that changes in training, and so all that a checkpoint holds."""

    step: Array
    params: trees.Tree
    optimiser: optax.OptState
    loss_sum: Array  # Since the last evaluation.


def loss_and_gradient(
    model: Model, factors: Mapping[str, float], params: trees.Tree, fixed: trees.Tree, batches: Batch, key: Array
) -> tuple[Array, trees.Tree]:
    """The loss of `batches`, stacked along their first axis, taken as one batch, and its gradient in `params`."""

    def terms(params: trees.Tree, batch: Batch, key: Array) -> Any:
        return model.apply({"params": trees.merge(fixed, params)}, batch, rngs={"dropout": key})

    def share(params: trees.Tree, batch: Batch, key: Array, weights: Mapping[str, Array] | None) -> Array:
        found = terms(params, batch, key)
        weights = weights or {name: jax.lax.stop_gradient(weight) for name, (_, weight) in found.items()}
        parts = [factors[name] * found[name][0] / jnp.where(weight > 0, weight, 1) for name, weight in weights.items()]
        return jnp.stack(parts).sum()

    keys = jax.random.split(key, len(batches.turns.scored))
    if len(keys) == 1:
        return jax.value_and_grad(share)(params, jax.tree.map(lambda x: x[0], batches), keys[0], None)

    # Only the weights are used, so the compiler drops the encoders from this pass.
    each = jax.lax.map(lambda x: {name: pair[1] for name, pair in terms(params, *x).items()}, (batches, keys))
    weights = jax.tree.map(jnp.sum, each)

    def add(total: Any, x: tuple[Batch, Array]) -> tuple[Any, None]:
        return optax.tree.add(total, jax.value_and_grad(share)(params, *x, weights)), None

    return jax.lax.scan(add, (jnp.zeros(()), optax.tree.zeros_like(params)), (batches, keys))[0]


def make_step(
    model: Model, factors: Mapping[str, float], optimiser: optax.GradientTransformation
) -> Callable[[State, trees.Tree, Batch, Array], tuple[State, Array]]:
    """Returns `step(state, fixed, batches, key) -> (state, loss)`. The state is donated."""

    @jax.jit(donate_argnums=0)
    def step(state: State, fixed: trees.Tree, batches: Batch, key: Array) -> tuple[State, Array]:
        key = jax.random.fold_in(key, state.step)
        loss, gradient = loss_and_gradient(model, factors, state.params, fixed, batches, key)
        updates, moments = optimiser.update(gradient, state.optimiser, state.params)
        params: Any = optax.apply_updates(state.params, updates)
        return State(state.step + 1, params, moments, state.loss_sum + loss), loss

    return step
