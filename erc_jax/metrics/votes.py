"""Scores against raters' votes. MA turns have a sole winner, and NMA turns a tie."""

import numpy as np
from scipy.special import gammaln, xlogy
from sklearn import metrics


def cross_entropies(votes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """-Σ ȳ_k ln p_k for each turn, where ȳ is the shares of its votes."""
    return -xlogy(votes, np.maximum(probabilities.astype(float), 1e-12)).sum(-1) / votes.sum(-1)


def negative_log_likelihoods(votes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """-ln Multinomial(votes | p) for each turn, divided by its number of votes."""
    orders = gammaln(votes.sum(-1) + 1.0) - gammaln(votes + 1.0).sum(-1)
    return cross_entropies(votes, probabilities) - orders / votes.sum(-1)


def vote_scores(
    votes: np.ndarray, probabilities: np.ndarray, tied: np.ndarray, ambiguity: np.ndarray
) -> dict[str, float]:
    """The votes' likelihood on each kind of turn that there is, and how well `ambiguity` tells the two apart."""
    scores: dict[str, float] = {}
    for name, measure in (("nll", negative_log_likelihoods), ("cross_entropy", cross_entropies)):
        found = measure(votes, probabilities)
        scores |= {f"{name}_{kind}": found[own].mean() for kind, own in (("ma", ~tied), ("nma", tied)) if own.any()}
    if tied.any() and not tied.all():
        scores["auroc"] = metrics.roc_auc_score(tied, ambiguity)
        scores["auprc"] = metrics.average_precision_score(tied, ambiguity)
    return {name: float(score) for name, score in scores.items()}
