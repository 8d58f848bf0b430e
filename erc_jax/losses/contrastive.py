"""CLED's contrastive loss and its virtual samples (Kang and Cho 2024)."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

_NEVER = -1e30  # Minus infinity would give an empty sum a gradient of NaN.
_LOG_FLOOR = math.log(1e-8)
_ANCHORS_AT_ONCE = 1024


def cled(
    vectors: Float[Array, "items width"],
    labels: Int[Array, " items"],
    mask: Bool[Array, " items"] | None = None,
    *,
    neutral: int | None = None,
    alpha: float = 0.0,
    temperature: float = 0.05,
    threshold: float = 0.3,
) -> tuple[Float[Array, " items"], Bool[Array, " items"]]:
    """Supervised contrastive loss, with the positives summed inside the logarithm and a decoupled neutral term.

        F_ij  = exp((1 + cos(z_i, z_j)) / 2τ)
        Pos_i = Σ F_ij over the n_i other items with i's label
        ℓ_i   = -log(Pos_i / (n_i (Pos_i + Nsup_i + α Nneu_i)) + 1e-8)

    Nsup_i sums F_ij over the items with another label, and Nneu_i over those pairs of which exactly one is neutral.
    Time is quadratic in the items, and memory linear.

    Args:
      vectors: The z_i. Their lengths do not matter.
      labels: Class numbers.
      mask: False for padding, which is neither an anchor nor contrasted with one.
      neutral: The neutral class's number, if there is one.
      alpha: α. With 0 this is plain supervised contrastive learning.
      temperature: τ.
      threshold: Anchors whose loss is no more than this are left out, as in the official code.

    Returns:
      Each anchor's loss, and whether it counts. One that is masked, has no positive or is under the threshold does
      not, and its loss is 0. The paper's term is the mean over those that count:

        losses, counted = cled(vectors, labels, neutral=4, alpha=0.8)
        loss = losses.sum() / jnp.maximum(counted.sum(), 1)
    """
    labels, index = jnp.asarray(labels), jnp.arange(len(labels))
    real = jnp.ones(len(labels), bool) if mask is None else jnp.asarray(mask)
    unit = jnp.where(real[:, None], vectors, 0).astype(jnp.promote_types(vectors.dtype, jnp.float32))
    unit *= jax.lax.rsqrt(jnp.maximum(jnp.sum(unit**2, -1, keepdims=True), 1e-16))
    is_neutral = jnp.zeros_like(real) if neutral is None else labels == neutral

    @jax.checkpoint
    def anchor(item: tuple[Array, ...]) -> tuple[Array, Array]:
        i, vector, label, own_neutral = item
        # F's constant factor exp(1 / 2τ) cancels.
        logits = jnp.matmul(unit, vector, precision="highest") / (2 * temperature)
        others = real & (index != i)
        positives = others & (labels == label)
        weighted = logits + jnp.where(is_neutral != own_neutral, jnp.log1p(alpha), 0)
        above = jax.nn.logsumexp(jnp.where(positives, logits, _NEVER))
        below = jax.nn.logsumexp(jnp.where(others, weighted, _NEVER)) + jnp.log(jnp.maximum(positives.sum(), 1))
        return -jnp.logaddexp(above - below, _LOG_FLOOR), positives.any()

    losses, paired = jax.lax.map(anchor, (index, unit, labels, is_neutral), batch_size=_ANCHORS_AT_ONCE)
    counted = real & paired & ~(losses <= threshold)  # A NaN counts, so that it is seen.
    return jnp.where(counted, losses, 0), counted


def virtual_samples(
    vectors: Float[Array, "*items width"],
    shares: Float[Array, "*items classes"],
    centroids: Float[Array, "classes width"],
) -> Float[Array, "*items classes width"]:
    """v_ib = Λ_ib h_i + (1 - Λ_ib) μ_b, which is labelled b.

    Args:
      vectors: The h_i. Only they get a gradient.
      shares: Λ_ib, the probability that class b follows item i.
      centroids: The μ_b.
    """
    shares, centroids = jax.lax.stop_gradient((shares[..., None], centroids))
    return shares * vectors[..., None, :] + (1 - shares) * centroids
