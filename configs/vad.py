"""Valence, arousal and dominance from categorical labels, by the EMD loss (Park et al. 2021).

    python -m erc_jax.main --config=configs/vad.py:goemotions --workdir=runs/goemotions
    python -m erc_jax.main --config=configs/vad.py:emobank --config.encoder.start_from=runs/goemotions --workdir=...
    python -m erc_jax.main --config=configs/vad.py --config.data.train=mine.csv --workdir=runs/mine

A run on goemotions, isear or semeval is also scored on EmoBank's test set, which it never learns from or is chosen on.
A corpus of conversations is read by the one-pass encoder. With no start_from, emobank first trains on GoEmotions.
docs/vad.md describes the method.

Variants:
  all_labels       GoEmotions' 28 labels, whose coordinates must come from data.lexicon or data.coordinates
  cross_entropy    on each axis, in place of the EMD loss
  unnormalised     the paper's read-out for several labels, which can pass 1
  classifier       the baseline: a plain classifier, which gives no scores
  rated            your own table has the columns valence, arousal and dominance; emobank implies it
  regression       the baseline for such data: a plain linear head
  random, bert     the encoder starts from random weights; is BERT
  paper            the published encoder, head, rate, batch and schedule
"""

from ml_collections import ConfigDict

from erc_jax.config import at_most_one, default_config, split_options
from erc_jax.errors import UserError

CATEGORICAL = ("cross_entropy", "unnormalised", "classifier")
SENTENCES = ("goemotions", "isear", "semeval", "emobank")


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    known = (*CATEGORICAL, "all_labels", "rated", "regression", "random", "bert", "paper")
    corpus, variants = split_options(options, known)
    paper, rated = "paper" in variants, corpus == "emobank" or bool(variants & {"rated", "regression"})
    if rated and (odd := sorted(variants & {*CATEGORICAL, "all_labels"})):
        raise UserError(f"the variant {odd[0]} is for categorical labels; train it first, and give it as start_from")
    config.data.update(corpus=corpus, task="all_labels" if "all_labels" in variants else "")

    size = "large" if paper else "base"
    bert = at_most_one(variants, ("random", "bert")) == "bert"
    config.encoder.name = f"google-bert/bert-{size}-cased" if bert else f"FacebookAI/roberta-{size}"
    config.encoder.update(pretrained="random" not in variants, frozen_embeddings=not paper)
    if corpus in SENTENCES or (rated and "regression" not in variants):
        config.encoder.update(view="turns", piece_tokens=256 if paper else 128)
        config.train.update(batch_size=8)
    if not corpus:
        config.train.update(epochs=0, learning_rate=3e-5)
    if paper:
        config.train.update(batch_size=64, batch_unit="turns", learning_rate=3e-5, head_rate_factor=1.0, epochs=20)
        config.train.update(warmup_steps=1000, max_steps=10_000)

    if not rated:
        _categorical(config, variants)
    else:
        config.data.scale = "0,1"
        config.objectives = {"vad": {"kind": "regression"}}
        if "regression" not in variants:
            _supervised(config, paper)
    return config


def _categorical(config: ConfigDict, variants: set[str]) -> None:
    if "classifier" in variants:
        at_most_one(variants, ("classifier", "cross_entropy", "unnormalised"))
        config.objectives.emotion.dropout = 0.1
        config.data.several = True
        return
    own = {"distance": "cross_entropy" if "cross_entropy" in variants else "emd", "pooler": "paper" in variants}
    config.objectives = {"vad": {"kind": "emd", "normalise": "unnormalised" not in variants, **own}}
    config.data.update(several=True, zero_shot="emobank" if config.data.corpus in SENTENCES else "")


def _supervised(config: ConfigDict, paper: bool) -> None:
    """Three stages: categories, then only the weights of the head's outputs, then everything."""
    first = {
        key: value for key, value in config.train.items() if key != "checkpoint_every" and (key != "max_steps" or paper)
    }
    config.encoder.start_from = "categories"
    config.objectives = {"vad": {"kind": "rated", "start_from": "weights", "pooler": paper}}
    config.stages.categories = {
        "data": {"corpus": "goemotions", "train": "", "dev": "", "test": "", "fraction": 1.0, "scale": ""},
        "encoder": {"start_from": ""},
        "objectives": {"vad": {"kind": "emd", "pooler": paper}},
        "train": first | {"epochs": 20 if paper else 2},
    }
    rate = {"learning_rate": 3e-3 if paper else 3e-2, "head_rate_factor": 1.0, "weight_decay": 0.0}
    length = {"epochs": 5} if paper else {"epochs": 10**6, "max_steps": 600, "evaluate_every": 600}
    config.stages.weights = {
        "encoder": {"frozen": True},
        "objectives": {"vad": {"start_from": "", "frozen_head": True}},
        "train": {"batch_size": 64, "batch_unit": "turns", **length, **rate},
    }
    if paper:
        config.train.update(learning_rate=5e-6, warmup_steps=10, epochs=15, max_steps=0)
