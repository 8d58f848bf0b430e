"""The training step."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array

from erc_jax import devices, trees
from erc_jax.model import Model, learned, variables
from erc_jax.views.batch import Batch


class State(NamedTuple):
    """All that changes in training, and so all that a checkpoint holds."""

    step: Array
    params: trees.Tree  # With the objectives' state, if they have any, under `state`.
    optimiser: optax.OptState
    loss_sum: Array  # Since the last evaluation.


def loss_and_gradient(
    model: Model, factors: Mapping[str, float], params: trees.Tree, fixed: trees.Tree, batches: Batch, key: Array
) -> tuple[Array, trees.Tree, trees.Tree]:
    """The loss of `batches`, stacked along their first axis and taken as one, its gradient, and the new state."""
    trained, before = learned(params), params.get("state", {})

    def terms(params: trees.Tree, state: trees.Tree, batch: Batch, key: Array) -> Any:
        given = {"params": trees.merge(fixed, params), "state": state}
        found, changed = model.apply(given, batch, rngs={"dropout": key}, mutable="state")
        return found, changed.get("state", {})

    @functools.partial(jax.value_and_grad, has_aux=True)
    def share(params: trees.Tree, state: trees.Tree, batch: Batch, key: Array, weights: Any) -> tuple[Array, Any]:
        found, state = terms(params, state, batch, key)
        weights = weights or {name: jax.lax.stop_gradient(weight) for name, (_, weight) in found.items()}
        parts = [factors[name] * found[name][0] / jnp.where(weight > 0, weight, 1) for name, weight in weights.items()]
        return jnp.stack(list(map(jnp.sum, parts))).sum(), state

    keys = jax.random.split(key, len(batches.turns.scored))
    if len(keys) == 1:
        (loss, state), gradient = share(trained, before, jax.tree.map(lambda x: x[0], batches), keys[0], None)
        return loss, gradient, state

    def weigh(x: tuple[Batch, Array]) -> dict[str, Array]:
        # Only the weights are used, so the compiler drops the encoders from this pass.
        return {name: weight for name, (_, weight) in terms(trained, before, *x)[0].items()}

    weights = jax.tree.map(lambda x: x.sum(0), jax.lax.map(weigh, (batches, keys)))

    def add(total: Any, x: tuple[Batch, Array]) -> tuple[Any, None]:
        (loss, state), gradient = share(trained, total[2], *x, weights)
        return (*optax.tree.add(total[:2], (loss, gradient)), state), None

    return jax.lax.scan(add, (jnp.zeros(()), optax.tree.zeros_like(trained), before), (batches, keys))[0]


@jax.jit(static_argnums=0)
def held_out_loss(model: Model, params: trees.Tree, batches: Batch) -> tuple[Array, Array]:
    """The sum and the weight of a model's only objective on one batch, without dropout."""
    found: Any = model.apply(variables(params), jax.tree.map(lambda x: x[0], batches))
    return next(iter(found.values()))


def make_step(
    model: Model, factors: Mapping[str, float], optimiser: optax.GradientTransformation
) -> Callable[[State, trees.Tree, dict[str, Array], Batch, Array], tuple[State, Array]]:
    """Returns `step(state, fixed, vectors, batches, key) -> (state, loss)`. The state is donated.

    `vectors` has those of every training turn from each encoder that is not trained. They stay on the device.
    """

    @jax.jit(donate_argnums=0)
    def step(
        state: State, fixed: trees.Tree, vectors: dict[str, Array], batches: Batch, key: Array
    ) -> tuple[State, Array]:
        batches = batches._replace(vectors={name: each[batches.turns.number] for name, each in vectors.items()})
        key = jax.random.fold_in(key, state.step)
        whole, fixed = devices.gathered((state.params, fixed))
        loss, gradient, own = loss_and_gradient(model, factors, whole, fixed, batches, key)
        updates, moments = optimiser.update(
            devices.keep_spread(devices.gathered(gradient)), state.optimiser, learned(state.params)
        )
        params: Any = optax.apply_updates(learned(state.params), updates)
        params |= {"state": own} if own else {}
        return devices.keep_spread((State(state.step + 1, params, moments, state.loss_sum + loss), loss))

    return step
