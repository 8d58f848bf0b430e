"""EmoNotOne's soft labels (Lee 2022)."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def self_adjusted(
    teacher: Float[Array, "*items classes"], labels: Int[Array, "*items"]
) -> Float[Array, "*items classes"]:
    """A teacher's probabilities r, corrected so that the true class y has at least a half.

    If r_y < 0.5, it becomes 0.5 and every other r_k becomes 0.5 r_k / (1 - r_y). Use the result as the target of a
    cross-entropy: `optax.softmax_cross_entropy(logits, self_adjusted(teacher, labels))`.
    """
    true = labels[..., None] == jnp.arange(teacher.shape[-1])
    own = jnp.sum(teacher * true, -1, keepdims=True)
    return jnp.where(true, jnp.maximum(own, 0.5), teacher * 0.5 / jnp.maximum(1 - own, 0.5))
