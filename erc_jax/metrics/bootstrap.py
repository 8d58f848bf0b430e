"""A paired bootstrap over conversations, for two groups of runs scored on the same turns."""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse

METRICS = ("weighted_f1", "macro_f1", "micro_f1", "accuracy", "uar", "mae")
_WEIGHTS_AT_ONCE = 2**22
Scorer = Callable[[np.ndarray], np.ndarray]  # From [resamples, conversations] weights to a score for each resample.


def scorer(metric: str, conversation: np.ndarray, truth: np.ndarray, guess: np.ndarray, unscored: int | None) -> Scorer:
    """One run's metric, from counts by conversation: scikit-learn would take minutes over so many resamples."""
    if metric == "mae":
        errors, turns = np.bincount(conversation, np.abs(truth - guess).mean(1)), np.bincount(conversation)
        return lambda weights: (weights @ errors) / (weights @ turns)
    shape = (conversation.max() + 1, max(truth.max(), guess.max()) + 1)
    entries = ((truth == guess, truth), (np.ones(len(truth)), truth), (np.ones(len(truth)), guess))
    counts = [scipy.sparse.csr_array((ones.astype(float), (conversation, label)), shape) for ones, label in entries]

    def score(weights: np.ndarray) -> np.ndarray:
        right, true, guessed = (weights @ each for each in counts)
        if metric == "uar":
            return (right / np.maximum(true, 1)).sum(1) / (true > 0).sum(1)
        if metric in ("accuracy", "micro_f1"):
            kept = np.arange(shape[1]) != (unscored if metric == "micro_f1" else None)
            return 2 * (right @ kept) / np.maximum((true + guessed) @ kept, 1)
        f1 = 2 * right / np.maximum(true + guessed, 1)
        return np.average(f1, 1, true if metric == "weighted_f1" else true + guessed > 0)

    return score


def paired_bootstrap(
    first: Sequence[Scorer], second: Sequence[Scorer], conversations: int, resamples: int = 10_000
) -> tuple[np.ndarray, np.ndarray]:
    """The first group's mean score less the second's, in each resample of the conversations.

    Returns it for the runs as they are, and with each group's runs resampled too (Sellam et al. 2022).
    """
    generator, blocks = np.random.default_rng(0), []
    for part in np.array_split(np.arange(resamples), min(resamples, 1 + resamples * conversations // _WEIGHTS_AT_ONCE)):
        weights = _resample(generator, conversations, len(part))
        blocks.append(np.stack([score(weights) for score in (*first, *second)], 1))
    a, b = np.split(np.concatenate(blocks), [len(first)], 1)
    drawn = [np.average(each, 1, _resample(generator, each.shape[1], resamples)) for each in (a, b)]
    return a.mean(1) - b.mean(1), drawn[0] - drawn[1]


def _resample(generator: np.random.Generator, items: int, resamples: int) -> np.ndarray:
    return generator.multinomial(items, np.full(items, 1 / items), resamples).astype(float)
