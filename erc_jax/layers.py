"""Matrix products and dropout, written so that they are fast on a CPU as well as on accelerators."""

import functools
import math
import pathlib
import re
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.experimental.layout import Layout, with_layout_constraint
from jaxtyping import Array, Float


def product_dtype(precision: str) -> str:
    """Resolves `auto` to `bfloat16` where the device multiplies it faster, and to `float32` elsewhere."""
    if precision != "auto":
        return precision
    device = jax.local_devices()[0]
    if device.platform == "cpu":
        cpuinfo = pathlib.Path("/proc/cpuinfo")
        fast = cpuinfo.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", cpuinfo.read_text()))
    else:
        fast = float(getattr(device, "compute_capability", 8)) >= 8
    return "bfloat16" if fast else "float32"


def rounded_kernels(params: Any, dtype: str) -> Any:
    """Parameters for inference, with `Dense`'s kernels rounded once and not again in every call."""
    kind = jnp.dtype(dtype)
    return jax.tree.map_with_path(lambda path, x: x.astype(kind, copy=False) if path[-1].key == "kernel" else x, params)


def _product(a: Array, b: Array, dtype: str, b_axis: int = -2) -> Array:
    """Contracts the last axis of `a` with an axis of `b`."""
    batch = tuple(range(a.ndim - 2))
    axes = (((a.ndim - 1,), (b.ndim + b_axis,)), (batch, batch))

    def exact(a: Array, b: Array) -> Array:
        return jax.lax.dot_general(a.astype(jnp.float32), b.astype(jnp.float32), axes, precision="highest")

    def rounded(a: Array, b: Array) -> Array:
        return jax.lax.dot_general(a.astype(dtype), b.astype(dtype), axes, preferred_element_type=jnp.float32)

    if dtype == "float32":
        return exact(a, b)
    # On a CPU, attention's small batched products gain nothing from bfloat16.
    return jax.lax.platform_dependent(a, b, cpu=exact, default=rounded) if batch else rounded(a, b)


def _transposed(x: Array) -> Array:
    """Swaps the last two axes, in memory on a CPU.

    Left alone, XLA folds the transpose into the product that follows, and its CPU backend then falls back from the
    bfloat16 kernel to the float32 one, at half the speed. It sees through an optimisation barrier, but not a layout.
    """
    row_major = Layout(tuple(range(x.ndim)))
    return jax.lax.platform_dependent(x.mT, cpu=lambda y: with_layout_constraint(y, row_major), default=lambda y: y)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def matmul(a: Float[Array, "*batch m k"], b: Float[Array, "*batch k n"], dtype: str) -> Float[Array, "*batch m n"]:
    """`a @ b` with operands rounded to `dtype` and sums in float32, in the backward pass too."""
    return _product(a, b, dtype)


def _matmul_forward(a: Array, b: Array, dtype: str) -> tuple[Array, tuple[Array, Array]]:
    if a.ndim == 2:
        a, b = a.astype(dtype), b.astype(dtype)
    return _product(a, b, dtype), (a, b)


def _matmul_backward(dtype: str, saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    a, b = saved
    # Attention's weights are far larger than their product's result, so there it is cheaper to transpose the latter.
    if a.ndim > 2 and a.size > 2 * g.size:
        b_gradient = _transposed(_product(_transposed(g), a, dtype))
    else:
        b_gradient = _product(_transposed(a), g, dtype)
    return _product(g, b, dtype, b_axis=-1), b_gradient


matmul.defvjp(_matmul_forward, _matmul_backward)


class Dense(nn.Module):
    """`nn.Dense` on `matmul`: float32 parameters and results, products in `dtype`."""

    features: int
    dtype: str
    bias: bool = True

    @nn.compact
    def __call__(self, x: Float[Array, "*batch width"]) -> Float[Array, "*batch features"]:
        kernel = self.param("kernel", nn.initializers.normal(0.02), (x.shape[-1], self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,)) if self.bias else 0
        return (matmul(x.reshape(-1, x.shape[-1]), kernel, self.dtype) + bias).reshape(*x.shape[:-1], self.features)


def dropout_scale(key: Array, shape: tuple[int, ...], rate: float) -> Array:
    """Independent factors that are 0 with probability `rate`, and otherwise 1 / (1 - rate).

    Each is MurmurHash3's finaliser of its index and the key. That fuses into its neighbours, where Threefry's twenty
    rounds do not, and rows added at the end to fill a mesh leave the other rows' factors as they were.
    """
    first, second = jax.random.key_data(key)
    bits = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape) + first
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B) + second
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return jnp.where((bits ^ (bits >> 16)) >= jnp.uint32(rate * 2**32), 1 / (1 - rate), 0.0)


def dropout(module: nn.Module, x: Array, rate: float) -> Array:
    """Dropout if `module` was applied with a `dropout` key, as in training, and otherwise `x`."""
    if rate == 0 or not module.has_rng("dropout"):
        return x
    return x * dropout_scale(module.make_rng("dropout"), x.shape, rate)
