"""The loop of every recurrent context model, with a backward pass that is fast and takes linear memory.

Differentiating a plain `lax.scan` adds a thin product to each kernel's gradient at every step, and keeps a copy of
the whole history for every step that attends to it. Here a kernel's gradient is one product after the loop, and the
backward pass reads the finished history, which is the same because a step's row is written once.

Arrays are `[directions, lanes, steps, ...]`. Each direction has its own weights.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

Arrays = dict[str, Any]  # Arrays, or lists of them.
Layer = dict[str, Array]  # `kernel` is [directions, inputs, outputs]; `bias`, if any, is [directions, outputs].


class Moment(NamedTuple):
    """What a step sees. All but `history` lack the steps axis."""

    apply: Callable[[str, Array], Array]  # Applies the named layer. A step uses each layer exactly once.
    last: Arrays  # The states after the step before.
    history: Arrays  # Row 0 is zeros, and row j + 1 the states after step j. A step must ignore later rows.
    inputs: Arrays


Step = Callable[[Moment], Arrays]


@jax.custom_vjp
def affine(layer: Layer, x: Float[Array, "directions *rows inputs"]) -> Float[Array, "directions *rows outputs"]:
    y = jnp.einsum("d...i,dio->d...o", x, layer["kernel"])
    return y + jnp.expand_dims(layer["bias"], range(1, y.ndim - 1)) if "bias" in layer else y


def _layer_gradient(layer: Layer, x: Array, g: Array) -> Layer:
    # Autodiff would compute the kernel's transpose, and so transpose both `g`, the larger operand, and the result.
    rows = tuple(range(1, x.ndim - 1))
    gradients = {"kernel": jax.lax.dot_general(x, g, ((rows, rows), ((0,), (0,)))), "bias": g.sum(rows)}
    return {name: gradients[name] for name in layer}


def _transposed(layer: Layer) -> Layer:
    return {"kernel": layer["kernel"].mT}


affine.defvjp(
    lambda layer, x: (affine(layer, x), (layer, x)),
    lambda saved, g: (_layer_gradient(saved[0], saved[1], g), affine(_transposed(saved[0]), g)),
)


def by_gate(layer: Layer, x: Array, gates: int) -> list[Array]:
    """`affine`, gate by gate. On a CPU, XLA fails to vectorise a step that splits its slice of one array."""
    split = {name: jnp.split(weights, gates, -1) for name, weights in layer.items()}
    return [affine({name: split[name][gate] for name in layer}, x) for gate in range(gates)]


def recall(
    history: Float[Array, "directions lanes rows width"], row: Int[Array, "directions lanes"]
) -> Float[Array, "directions lanes width"]:
    """Each lane's own row of a history."""
    return jnp.take_along_axis(history, row[..., None, None], 2, mode="promise_in_bounds")[:, :, 0]


def scan(
    step: Step, layers: dict[str, Layer], sizes: dict[str, tuple[int, ...]], inputs: Arrays, fixed: Arrays
) -> Arrays:
    """Returns the states after each step, starting from zeros.

    Args:
      step: Computes the new states. It must not close over arrays.
      layers: The weights that `step` applies.
      sizes: The shape of each state in one lane.
      inputs: Arrays of which each step sees its own slice.
      fixed: More of them, which need no gradient: indices, masks and dropout factors.
    """
    directions, lanes, steps = next(iter(fixed.values())).shape[:3]
    empty = {name: jnp.zeros((directions, lanes, steps + 1, *size)) for name, size in sizes.items()}
    return {name: rows[:, :, 1:] for name, rows in _scan(step, layers, empty, inputs, fixed).items()}


def _read[T](buffers: T, t: Array) -> T:
    return jax.tree.map(lambda x: jax.lax.dynamic_index_in_dim(x, t, 2, False, allow_negative_indices=False), buffers)


def _write[T](buffers: T, rows: T, t: Array) -> T:
    return jax.tree.map(
        lambda x, row: jax.lax.dynamic_update_index_in_dim(x, row, t, 2, allow_negative_indices=False), buffers, rows
    )


def _forward(step: Step, layers: dict[str, Layer], history: Arrays, inputs: Arrays, fixed: Arrays) -> tuple:
    steps = next(iter(fixed.values())).shape[2]

    def run(last: Arrays, history: Arrays, t: Array) -> tuple[Arrays, tuple[Arrays, Arrays]]:
        operands, results = {}, {}

        def apply(name: str, x: Array) -> Array:
            operands[name], results[name] = x, affine(layers[name], x)
            return results[name]

        return step(Moment(apply, last, history, _read(inputs | fixed, t))), (operands, results)

    def body(carry: tuple, t: Array) -> tuple[tuple, None]:
        last, history, products = carry
        history = _write(history, last, t)  # Written after it is read, the history would be copied at every step.
        new, made = run(last, history, t)
        return (new, history, _write(products, made, t)), None

    first = _read(history, jnp.int32(0))
    _, shapes = jax.eval_shape(run, first, history, jnp.int32(0))
    products = jax.tree.map(lambda x: jnp.zeros((*x.shape[:2], steps, *x.shape[2:])), shapes)
    (last, history, products), _ = jax.lax.scan(body, (first, history, products), jnp.arange(steps))
    history = _write(history, last, jnp.int32(steps))
    return history, (layers, history, inputs, fixed, products)


@jax.custom_vjp
def _replay(x: Array, result: Array, transposed: Layer) -> Array:
    """A layer's saved `result`, which passes gradients to `x` as the layer does."""
    return result


_replay.defvjp(lambda x, result, transposed: (result, transposed), lambda layer, g: (affine(layer, g), g, None))


def _backward(step: Step, saved: tuple, history_gradient: Arrays) -> tuple:
    layers, history, inputs, fixed, (operands, results) = saved
    transposed = {name: _transposed(layer) for name, layer in layers.items()}

    def body(carry: tuple, t: Array) -> tuple[tuple, None]:
        d_new, d_history, d_slices = carry

        def run(last: Arrays, history: Arrays, slices: tuple[Arrays, Arrays]) -> Arrays:
            def apply(name: str, x: Array) -> Array:
                return _replay(x, slices[1][name], transposed[name])

            return step(Moment(apply, last, history, slices[0] | _read(fixed, t)))

        _, pull_back = jax.vjp(run, _read(history, t), history, _read((inputs, d_slices[1]), t))
        d_last, d_read, d_slice = pull_back(d_new)
        d_history = jax.tree.map(jnp.add, d_history, d_read)
        d_last = jax.tree.map(jnp.add, d_last, _read(d_history, t))
        return (d_last, d_history, _write(d_slices, d_slice, t)), None

    steps = next(iter(fixed.values())).shape[2]
    # A step's results are dead once it has read them, so their gradients take their place.
    start = _read(history_gradient, jnp.int32(steps)), history_gradient, (jax.tree.map(jnp.zeros_like, inputs), results)
    (_, _, (d_inputs, d_results)), _ = jax.lax.scan(body, start, jnp.arange(steps), reverse=True)
    d_layers = {name: _layer_gradient(layer, operands[name], d_results[name]) for name, layer in layers.items()}
    return d_layers, None, d_inputs, None


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _scan(step: Step, layers: dict[str, Layer], history: Arrays, inputs: Arrays, fixed: Arrays) -> Arrays:
    return _forward(step, layers, history, inputs, fixed)[0]


_scan.defvjp(_forward, _backward)
