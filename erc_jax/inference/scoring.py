"""Metrics from a model's fields for the turns that can be scored."""

import numpy as np

from erc_jax import metrics
from erc_jax.data.conversation import AXES
from erc_jax.errors import UserError
from erc_jax.inference.verdicts import Fields, Verdicts
from erc_jax.manifest import Manifest
from erc_jax.metrics.votes import vote_scores


def score_fields(fields: Fields, manifest: Manifest, verdicts: Verdicts) -> tuple[dict[str, float], Fields]:
    """The metrics, and the `conversation`, `truth`, `guess` and any `probabilities` of the turns that are not tied.

    Besides the model's own, `fields` has `conversation` and `truth`, and for classes `votes`, `voted` and `targeted`.
    A tied turn's truth is -1. Any `rated` are the three axes' true scores, or NaN. `vectors` may stop short.
    """
    if not all(np.isfinite(each).all() for name, each in fields.items() if name != "rated"):
        raise UserError("the model's predictions are not finite; lower train.learning_rate, in a new workdir")
    task, truth = manifest.task, fields["truth"]
    if task.scores:
        scores = metrics.regression(truth, fields["scores"])
        if sorted(task.scores) == sorted(AXES):
            order = [task.scores.index(axis) for axis in AXES]
            scores |= _by_axis(truth[:, order], fields["scores"][:, order])
        return scores, {"conversation": fields["conversation"], "truth": truth, "guess": fields["scores"]}
    scores, kept, targeted = {}, Fields(), fields["targeted"]
    if targeted.any():
        scores, kept = _classes(
            {name: each[targeted[: len(each)]] for name, each in fields.items()}, manifest, verdicts
        )
    if "rated" in fields and (rated := ~np.isnan(fields["rated"]).any(1)).any():
        for suffix in ("", "_unnormalised"):
            if f"vad{suffix}" in fields:
                scores |= _by_axis(fields["rated"][rated], fields[f"vad{suffix}"][rated], suffix)
    return scores, kept


def _by_axis(truth: np.ndarray, guess: np.ndarray, suffix: str = "") -> dict[str, float]:
    return {
        f"pearson_{x[0]}{suffix}": metrics.regression(truth[:, [i]], guess[:, [i]])["pearson_r"]
        for i, x in enumerate(AXES)
    }


def _classes(fields: Fields, manifest: Manifest, verdicts: Verdicts) -> tuple[dict[str, float], Fields]:
    if manifest.task.several:
        kept = {name: fields[name] for name in ("conversation", "probabilities")}
        kept |= {"truth": fields["votes"] > 0, "guess": verdicts.apply(fields)["chosen"]}
        return metrics.several_labels(kept["truth"], kept["guess"]), kept
    truth = fields["truth"]
    if not (known := truth >= 0).any():
        raise UserError("the raters tie on every turn, so there is no label to score")
    found = verdicts.apply(fields)
    kept = {"conversation": np.unique(fields["conversation"][known], return_inverse=True)[1], "truth": truth[known]}
    kept |= {"guess": found["choice"][known], "probabilities": found["probabilities"][known]}
    given = kept["truth"], kept["probabilities"], manifest.unscored
    scores = metrics.classification(*given, kept["guess"], found["confidence"][known])
    if verdicts.settings.confidence in ("calibrated", "evidence"):
        scores["ece_max_p"] = metrics.classification(*given)["ece"]
    if (voted := fields["voted"]).any():
        scores |= vote_scores(
            *(each[voted] for each in (fields["votes"], found["probabilities"], ~known, found["ambiguity"]))
        )
    if "vectors" in fields:
        first = np.flatnonzero(known[: len(fields["vectors"])])
        if manifest.neutral in truth[first] and np.ptp(truth[first]):
            silhouettes = metrics.silhouettes(fields["vectors"][first], truth[first])
            scores["neutral_silhouette"] = float(silhouettes[truth[first] == manifest.neutral].mean())
    return scores, kept
