"""Ambiguous emotion by evidential learning (Wu et al. 2024): the shares of the raters' votes, and a flag for a tie.

    python -m erc_jax.main --config=configs/evidential.py:crema_d --workdir=runs/crema_d
    python -m erc_jax.main --config=configs/evidential.py --config.data.train=clips.csv --workdir=runs/mine

Speech is read by the first 12 blocks of w2v-BERT 2.0, frozen, since USM's weights are not public. `emotionlines` is
text, and is read by the one-pass encoder. docs/speech.md describes the methods, and docs/results.md has their scores.

Variants:
  edl, r1, r2, exact                     EDL; EDL* with either regulariser; EDL* with the exact likelihood
  relu, softplus, exponential            their evidence function
  mle, mle_plus, mle_star, mc_dropout, ensemble, temperature   a baseline instead; the last is temperature-scaled MLE
  by_actor, acted                        CREMA-D: test on unseen actors; learn what was acted, not what was heard
  superb1 ... superb5                    IEMOCAP: SUPERB's four classes, tested on that session
  text                                   your own table has text, not audio
  fine_tune                              the Conformer is trained too
  paper                                  the published head, optimiser, schedule, sampling and use of ties
"""

from typing import Any

from ml_collections import ConfigDict

from erc_jax.config import at_most_one, default_config, split_options
from erc_jax.errors import UserError

EVIDENTIAL: dict[str, dict[str, Any]] = {
    "edl": {"target": "label"},
    "r1": {"regulariser": "r1"},
    "r2": {},
    "exact": {"target": "exact"},
}
BASELINES = {
    **dict.fromkeys(("mle", "mle_plus", "temperature"), "cross_entropy"),
    **{"mle_star": "vote_shares", "mc_dropout": "mc_dropout", "ensemble": "bagged"},
}
EVIDENCE = ("relu", "softplus", "exponential")
FOLDS = tuple(f"superb{session}" for session in range(1, 6))


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    known = (*EVIDENTIAL, *EVIDENCE, *BASELINES, "by_actor", "acted", *FOLDS, "text", "fine_tune", "paper")
    corpus, variants = split_options(options, known)
    method, paper = at_most_one(variants, (*EVIDENTIAL, *BASELINES)) or "r2", "paper" in variants
    config.data.update(corpus="iemocap_audio" if corpus == "iemocap" else corpus, task=at_most_one(variants, FOLDS))
    if variants & {"by_actor", "acted"}:
        if config.data.task:
            raise UserError(f"the variant {config.data.task} is IEMOCAP's, and by_actor and acted are CREMA-D's")
        config.data.task = ("acted" if "acted" in variants else "votes") + "_by_actor" * ("by_actor" in variants)

    evidence = at_most_one(variants, EVIDENCE)
    if method in EVIDENTIAL:
        own = {
            "evidence": evidence or ("relu" if paper else "softplus"),
            "strength": 0.8 if corpus == "iemocap" else 0.2,
        }
        config.objectives.emotion = {"kind": "evidential", **own, **EVIDENTIAL[method]}
    elif evidence:
        raise UserError(f"the variant {evidence} does not apply to {method}")
    else:
        config.objectives.emotion = {"kind": BASELINES[method]}
    config.data.ties = "class" if method == "mle_plus" else "test" if paper else "learn"
    published = "evidence" if method in EVIDENTIAL else "model"
    confidence = "temperature" if method == "temperature" else published if paper else "calibrated"
    config.verdict.update(confidence=confidence, ambiguity=True)

    if corpus in ("", "crema_d", "iemocap", "iemocap_audio") and "text" not in variants:
        _speech(config, paper, "fine_tune" in variants)
    elif "fine_tune" in variants:
        raise UserError("the variant fine_tune goes with speech; a text encoder is always trained")
    elif not corpus:
        config.train.update(epochs=0, learning_rate=3e-5)
    return config


def _speech(config: ConfigDict, paper: bool, fine_tune: bool) -> None:
    config.encoder = {"kind": "conformer", "frozen": not fine_tune}
    train = config.train
    if fine_tune:
        train.update(batch_size=4, learning_rate=1e-5, head_rate_factor=50.0)
        return
    train.update(batch_size=256, batch_unit="turns", head_rate_factor=1.0, epochs=10**6, checkpoint_every=10**4)
    if paper:
        train.update(optimizer="adafactor", schedule="noam", learning_rate=8.84e-4, warmup_steps=200, weight_decay=0.0)
        train.update(
            max_steps=20_000, evaluate_every=1000, clip_norm=0.0, balance=float(config.data.corpus == "crema_d")
        )
    else:
        train.update(learning_rate=1e-3, max_steps=1500, evaluate_every=250)
