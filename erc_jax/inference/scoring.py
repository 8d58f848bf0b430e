"""Metrics from a model's fields for the turns that can be scored."""

import numpy as np

from erc_jax import metrics
from erc_jax.errors import UserError
from erc_jax.inference.verdicts import Fields, Verdicts
from erc_jax.manifest import Manifest
from erc_jax.metrics.votes import vote_scores


def score_fields(fields: Fields, manifest: Manifest, verdicts: Verdicts) -> tuple[dict[str, float], Fields]:
    """The metrics, and the `conversation`, `truth`, `guess` and any `probabilities` of the turns that are not tied.

    Besides the model's own, `fields` has `conversation` and `truth`, and for classes `votes` and `voted`. A tied turn's
    truth is -1. `vectors` may stop short of the rest.
    """
    if not all(np.isfinite(each).all() for each in fields.values()):
        raise UserError("the model's predictions are not finite; lower train.learning_rate, in a new workdir")
    truth = fields["truth"]
    if manifest.task.scores:
        kept = {"conversation": fields["conversation"], "truth": truth, "guess": fields["scores"]}
        return metrics.regression(truth, fields["scores"]), kept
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
