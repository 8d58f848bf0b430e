"""Scores of predictions, as fractions. Nothing here imports the rest of the package."""

from collections.abc import Mapping

import numpy as np
from sklearn import metrics
from sklearn.preprocessing import normalize

_ERRORS = ("mae", "ece", "mce", "nll", "cross_entropy", "loss")  # Names that begin so are better when lower.


def classification(
    truth: np.ndarray,
    probabilities: np.ndarray,
    unscored: int | None = None,
    guess: np.ndarray | None = None,
    confidence: np.ndarray | None = None,
) -> dict[str, float]:
    """Scores class numbers against [turns, classes] probabilities, and against `guess` or else the likeliest class.

    A guess past the last class is no answer. Micro F1 leaves the class `unscored` out.
    """
    guess, classes = probabilities.argmax(-1) if guess is None else guess, probabilities.shape[-1]
    confidence = probabilities[np.arange(len(guess)), guess] if confidence is None else confidence
    counted, seen = [label for label in range(classes) if label != unscored], np.union1d(truth, guess[guess < classes])
    sizes, stated, right = reliability(confidence, guess == truth)
    scores = {
        "weighted_f1": metrics.f1_score(truth, guess, average="weighted", zero_division=0),
        "accuracy": metrics.accuracy_score(truth, guess),
        "macro_f1": metrics.f1_score(truth, guess, average="macro", labels=seen, zero_division=0),
        "micro_f1": metrics.f1_score(truth, guess, average="micro", labels=counted, zero_division=0),
        "uar": metrics.recall_score(truth, guess, average="macro", labels=np.unique(truth), zero_division=0),
        "ece": np.average(np.abs(stated - right), weights=sizes),
        "mce": np.abs(stated - right).max(),
    }
    return {name: float(score) for name, score in scores.items()}


def several_labels(truth: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    """Scores [turns, classes] booleans. `accuracy` asks for the exact set, and `jaccard` gives partial credit."""
    scores = {
        f"{kind}_f1": metrics.f1_score(truth, guess, average=kind, zero_division=0)
        for kind in ("micro", "macro", "weighted")
    }
    scores["accuracy"] = metrics.accuracy_score(truth, guess)
    scores["jaccard"] = metrics.jaccard_score(truth, guess, average="samples", zero_division=1)
    return {name: float(score) for name, score in scores.items()}


def reliability(confidence: np.ndarray, right: np.ndarray, bins: int = 10) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The size, mean confidence and accuracy of each equal-width bin of confidence that is not empty."""
    _, own, sizes = np.unique(np.minimum((confidence * bins).astype(int), bins - 1), False, True, True)
    return sizes, np.bincount(own, confidence) / sizes, np.bincount(own, right) / sizes


def silhouettes(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each vector's silhouette by cosine distance, among at least two classes, and 0 for one alone in its class.

    It equals scikit-learn's `silhouette_samples`, in linear time: a mean cosine is a product with a mean.
    """
    unit, (_, own, sizes) = normalize(vectors.astype(float)), np.unique(classes, False, True, True)
    sums = np.zeros((len(sizes), unit.shape[1]))
    np.add.at(sums, own, unit)
    distances, is_own = sizes - unit @ sums.T, own[:, None] == np.arange(len(sizes))
    within = (distances[is_own] - 1 + (unit**2).sum(1)) / np.maximum(sizes[own] - 1, 1)
    nearest = np.where(is_own, np.inf, distances / sizes).min(1)
    return (sizes[own] > 1) * (nearest - within) / np.maximum(np.maximum(within, nearest), 1e-9)


def regression(truth: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    """The mean, over the columns of [turns, scores], of the absolute error and of Pearson's r (0 for a constant)."""
    pairs = zip(truth.T, guess.T, strict=True)
    correlations = [np.corrcoef(a, b)[0, 1] if np.ptp(a) and np.ptp(b) else 0.0 for a, b in pairs]
    return {"mae": float(metrics.mean_absolute_error(truth, guess)), "pearson_r": float(np.mean(correlations))}


def merit(scores: Mapping[str, float], select: str) -> float:
    """What selection on dev maximises. `select` is a score's name, or several joined by `+`."""
    return sum(-scores[name] if name.startswith(_ERRORS) else scores[name] for name in select.split("+"))
