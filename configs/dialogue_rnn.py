"""DialogueRNN (Majumder et al. 2019) and its baselines. One command trains the turn encoder, then the context model.

    python -m erc_jax.main --config=configs/dialogue_rnn.py:meld --workdir=runs/dialogue_rnn

docs/results.md has the scores and times. With no variant it is bidirectional, with attention, on the text CNN.

Variants:
  base, listener, bidirectional, attention   only the parts named; they combine
  no_party_state, no_emotion_gru             the ablations
  general, general2, simple, dot, concat     the attention score
  cnn, c_lstm, memnet, cmn, tfn, mfn         a baseline instead; c_lstm combines with attention
  transformer                                fine-tuned roberta-base in place of the CNN; with frozen, not fine-tuned
  features                                   the data's own text features in place of the CNN
  audio, video                               the data's own features as well
  sentiment; valence, arousal, expectancy, power   the target
  paper                                      the published word vectors, rate, batch and schedule
"""

from typing import Any

from ml_collections import ConfigDict

from erc_jax.config import at_most_one, default_config, split_options
from erc_jax.errors import UserError

PARTS = ("base", "listener", "bidirectional", "attention")
ABLATIONS = ("no_party_state", "no_emotion_gru")
SCORES = ("general", "general2", "simple", "dot", "concat")
BASELINES = ("cnn", "c_lstm", "memnet", "cmn", "tfn", "mfn")
INPUTS = ("transformer", "frozen", "features", "audio", "video")
TASKS = ("sentiment", "valence", "arousal", "expectancy", "power")

# The official code's global, party, emotion and head sizes, and its rate, L2 and epochs. Other corpora take MELD's.
SIZES = {"iemocap": (500, 500, 300, 600), "meld": (150, 150, 100, 200), "avec": (100, 100, 100, 100)}
SCHEDULES = {"iemocap": (1e-4, 1e-5, 60), "meld": (5e-4, 1e-5, 100), "avec": (1e-4, 1e-4, 100)}


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    corpus, variants = split_options(options, (*PARTS, *ABLATIONS, *SCORES, *BASELINES, *INPUTS, *TASKS, "paper"))
    corpus, baseline = corpus.removesuffix("_features"), at_most_one(variants, BASELINES)
    if baseline in ("tfn", "mfn"):
        variants |= {"audio"} | ({"video"} if corpus == "iemocap" else set())
    if baseline == "mfn" or (corpus == "avec" and "transformer" not in variants):
        variants.add("features")
    pickled = corpus in ("meld", "iemocap") and variants & {"features", "audio", "video"}
    config.data.update(corpus=f"{corpus}_features" if pickled else corpus, task=at_most_one(variants, TASKS))

    config.context = _context(corpus, baseline, variants)
    config.more_encoders = {name: {"kind": "features", "name": name} for name in ("audio", "video") if name in variants}
    if corpus == "avec" or config.data.task in TASKS[1:]:
        config.objectives = {"score": {"kind": "regression"}}
    elif corpus == "iemocap":
        config.objectives.emotion.class_weights = "inverse_frequency"

    train = config.train
    train.update(batch_size=30, batch_unit="conversations", head_rate_factor=1.0)
    if "paper" in variants:
        train.learning_rate, train.weight_decay, train.epochs = SCHEDULES.get(corpus, SCHEDULES["meld"])
        train.update(optimizer="adam", schedule="constant", warmup=0.0, clip_norm=0.0)
    else:
        train.update(learning_rate=1e-3, epochs=15)
        if corpus in ("iemocap", "avec"):  # A hundred long conversations, or fewer.
            train.update(batch_size=8, epochs=30)
    _set_encoder(config, baseline, variants)
    return config


def _context(corpus: str, baseline: str, variants: set[str]) -> dict[str, Any]:
    head = {"activation": "tanh"} if corpus == "avec" else {}
    if baseline:
        allowed = {"attention"} if baseline == "c_lstm" else set()
        if unused := sorted(variants & {*PARTS, *ABLATIONS, *SCORES} - allowed):
            raise UserError(f"the variant {unused[0]} does not apply to {baseline}")
        if baseline == "c_lstm":
            return {"kind": baseline, "attention": "attention" in variants, **head}
        return {"kind": "none" if baseline == "cnn" else baseline}
    parts = variants & set(PARTS) or ({"base"} if corpus == "avec" else {"bidirectional", "attention"})
    names = ("global_size", "party_size", "emotion_size", "head_size")
    context: dict[str, Any] = {
        "kind": "dialogue_rnn",
        "score": at_most_one(variants, SCORES) or ("simple" if corpus == "avec" else "general"),
        **dict(zip(names, SIZES.get(corpus, SIZES["meld"]), strict=True)),
        **{part: part in parts for part in PARTS[1:]},
        **{ablation.removeprefix("no_"): ablation not in variants for ablation in ABLATIONS},
        **head,
    }
    if context["score"] == "dot":
        context["global_size"] = 768 if "transformer" in variants else 100  # The input's width.
    return context | ({"dropout": 0.0, "sequence_dropout": 0.0} if corpus == "avec" else {})


def _set_encoder(config: ConfigDict, baseline: str, variants: set[str]) -> None:
    """Sets the main encoder, and the stage that first trains it on turns alone."""
    source = at_most_one(variants, ("transformer", "features"))
    if "frozen" in variants and source != "transformer":
        raise UserError("the variant frozen goes with transformer")
    if source == "features":
        config.encoder = {"kind": "features", "name": "text"}
        return
    config.encoder.view = "turns"
    first = default_config().train
    if source == "transformer":
        first.update(batch_size=4)
    else:
        config.encoder.update(kind="cnn", dropout=0.5, piece_tokens=256)
        first.update(batch_size=64, batch_unit="turns", epochs=12)
        first.update(learning_rate=1e-3, head_rate_factor=1.0)
        if "paper" in variants:
            config.encoder.name = "glove.840B.300d.txt"
    if "frozen" in variants:
        config.encoder.frozen = True
    elif baseline == "cnn":
        config.train = first
    else:
        config.encoder.update(frozen=True, start_from="turns")
        shared = ("max_steps", "checkpoint_every")
        config.stages.turns = {
            "encoder": {"frozen": False, "start_from": ""},
            "context": {"kind": "none"},
            "train": {key: value for key, value in first.items() if key not in shared},
        }
