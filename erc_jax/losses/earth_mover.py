"""The earth mover's loss that learns valence, arousal and dominance from categories (Park et al. 2021)."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

ByLabel = Float[Array, "*items labels"]


def normalised(x: ByLabel) -> ByLabel:
    """⟨x⟩ = x / (Σx + 1e-5), which is zeros for an item with no label."""
    return x / (x.sum(-1, keepdims=True) + 1e-5)


def cumulative_distance(
    probabilities: ByLabel, targets: ByLabel, coordinates: Sequence[float], names: Sequence[str] | None = None
) -> Float[Array, "*items"]:
    """Σ_k w_k (C_k⟨p⟩ - C_k⟨y⟩)², where C_k sums the first k labels in order of coordinate and w_k is the next gap.

    A gap of zero takes the next one's value, or at the end the last one's, so that tied labels are still told apart.

    Args:
      probabilities: A softmax for single labels, or sigmoids for several.
      targets: 1 for each of an item's labels, and 0 for the rest.
      coordinates: Each label's place on one axis, in any order. They must be known when the function is traced.
      names: Tied labels are ordered by these, and otherwise stay in the order given.
    """
    order = np.lexsort((range(len(coordinates)) if names is None else names, coordinates))
    gaps = np.diff(np.asarray(coordinates, float)[order])
    if (wide := np.flatnonzero(gaps)).size:
        gaps = gaps[wide[np.minimum(np.searchsorted(wide, np.arange(len(gaps))), len(wide) - 1)]]
    difference = jnp.cumsum((normalised(probabilities) - normalised(targets))[..., order], -1)[..., :-1]
    return jnp.sum(gaps * difference**2, -1)


def emd(
    probabilities: ByLabel, targets: ByLabel, coordinates: Sequence[float], names: Sequence[str] | None = None
) -> Float[Array, "*items"]:
    """One axis's loss: `cumulative_distance`, plus the mean of (p_k - y_k)² over the labels.

    loss = sum(emd(p[:, axis], y, coordinates[:, axis]) for axis in range(3)).mean() / 3
    """
    return cumulative_distance(probabilities, targets, coordinates, names) + jnp.mean(
        (probabilities - targets) ** 2, -1
    )
