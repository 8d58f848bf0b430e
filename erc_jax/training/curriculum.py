"""SPCL's curriculum: each epoch learns from half the turns, the easy ones first."""

import numpy as np
from jaxtyping import Bool, Float


def choose_turns(
    has_target: Bool[np.ndarray, " turns"],
    difficulty: Float[np.ndarray, " turns"],
    progress: float,
    generator: np.random.Generator,
) -> Bool[np.ndarray, " turns"]:
    """Keeps a turn with a probability that runs, by rank, from 1 - `progress` (easiest) to `progress` (hardest)."""
    ranked = np.flatnonzero(has_target)[np.argsort(difficulty[has_target], kind="stable")]
    chances = np.linspace(1 - progress, progress, len(ranked)) if len(ranked) > 1 else np.ones(len(ranked))
    # Systematic sampling keeps those probabilities, and fixes the number kept.
    passed = np.floor(np.cumsum(chances) + generator.random())
    chosen = np.zeros_like(has_target)
    chosen[ranked] = np.diff(passed, prepend=0) > 0
    return chosen
