"""CLED (Kang and Cho 2024) on its six hosts, and on the one-pass encoder.

    python -m erc_jax.main --config=configs/cled.py:meld --workdir=runs/cled

docs/cled.md describes the hosts, and docs/results.md has their scores and times.

Variants:
  one_pass                                  the default host
  context, compm, emo_not_one, spcl, emotion_flow, skaig   the paper's hosts
  comet                                     skaig reads its edges' vectors from data.features, by default comet.npz
  plain                                     the host without CLED
  no_virtual, no_neutral                    the ablations; both together are plain supervised contrastive learning
  learned                                   a learned transition in place of the counted one
  delete, swap, insert, replace, dropout    that augmentation in place of virtual samples, and no neutral term
  paper                                     the host's published encoder, rate, batch and schedule
"""

from ml_collections import ConfigDict

from erc_jax.config import at_most_one, read_config, split_options
from erc_jax.errors import UserError
from erc_jax.views.edits import EDITS

HOSTS = ("one_pass", "context", "compm", "emo_not_one", "spcl", "emotion_flow", "skaig")
SAMPLES = ("no_virtual", "learned", "dropout", *EDITS)
# Tuned on dev in the paper. For other data, the official code's default.
ALPHAS = {"dailydialog": 0.9, "meld": 0.8, "emorynlp": 0.2}
WINDOWS = {"iemocap": 7, "emorynlp": 4}
LARGE = "FacebookAI/roberta-large"


def get_config(options: str = "") -> ConfigDict:
    corpus, variants = split_options(options, (*HOSTS, *SAMPLES, "comet", "plain", "no_neutral", "paper"))
    host, paper = at_most_one(variants, HOSTS) or "one_pass", "paper" in variants
    if "comet" in variants and host != "skaig":
        raise UserError("the variant comet goes with skaig")
    if paper and host == "one_pass":
        raise UserError("the variant paper goes with one of the paper's hosts, such as context")
    if host in ("context", "compm", "emo_not_one"):
        config = _on_history(corpus, host, paper)
    else:
        config = read_config(f"one_pass:{corpus}")
    if host == "spcl":
        _spcl(config, paper)
    elif host == "emotion_flow":
        _emotion_flow(config, paper)
    elif host == "skaig":
        _skaig(config, paper, "comet" in variants)
    if paper:
        config.encoder.frozen_embeddings = False

    at_most_one(variants, ("plain", "no_neutral"))
    samples = at_most_one(variants, ("plain", *SAMPLES))
    if samples != "plain":
        baseline = samples in ("dropout", *EDITS)
        config.objectives.cled = {
            "kind": "cled",
            "alpha": 0.0 if baseline or "no_neutral" in variants else ALPHAS.get(corpus, 0.5),
            "augment": samples if baseline else "none" if samples == "no_virtual" else "virtual",
            "transition": "learned" if samples == "learned" else "counted",
            **({"centroid_turns": 0} if paper else {}),
        }
    return config


def _on_history(corpus: str, host: str, paper: bool) -> ConfigDict:
    config = read_config(f"compm:{corpus},{'' if host == 'compm' else 'com'},{'paper' if paper else ''}")
    if not paper:
        for encoder in (config.encoder, *config.more_encoders.values()):
            encoder.update(piece_tokens=256, row_tokens=256)
        config.train.batch_size = 8
    elif host == "context":
        # The official schedule counts examples and steps once a batch, so it runs an eighth of its course.
        config.train.update(batch_size=8, warmup=0.8, final_rate=1 - 0.25 / 9, patience=5)
    if host == "emo_not_one":
        config.objectives.emotion = {"kind": "soft_labels"}
        config.stages.teacher = {"objectives": {"emotion": {"kind": "cross_entropy"}, "cled": None}}
    return config


def _spcl(config: ConfigDict, paper: bool) -> None:
    config.encoder.update(view="spcl", piece_tokens=256)
    config.objectives.emotion = {"kind": "prototypes", **({"centroid_turns": 0} if paper else {})}
    config.train.update(batch_size=8, learning_rate=3e-5, head_rate_factor=100.0, clip_norm=5.0, epochs=4)
    if paper:
        config.encoder.name = "princeton-nlp/sup-simcse-roberta-large"
        config.train.update(batch_size=32, batch_unit="turns", learning_rate=1e-5, epochs=16, hindsight=0.2)
        config.train.update(schedule="cosine_each_epoch", warmup_steps=128)


def _emotion_flow(config: ConfigDict, paper: bool) -> None:
    config.encoder.update(view="emotion_flow", piece_tokens=256)
    config.objectives.emotion = {"kind": "crf"}
    config.train.update(batch_size=8, learning_rate=3e-5, bias_learning_rate=1e-3, epochs=3)
    if paper:
        config.encoder.name = LARGE
        config.train.update(batch_size=8, batch_unit="conversations", learning_rate=1e-5)


def _skaig(config: ConfigDict, paper: bool, comet: bool) -> None:
    corpus = config.data.corpus
    config.encoder.update(view="turns", pooling="max", piece_tokens=52)
    config.context = {"kind": "skaig" if comet else "skaig_learned_edges", "window": WINDOWS.get(corpus, 2)}
    if comet:
        config.data.features = "comet.npz"
        names = {"x_effect": "xEffect", "x_intent": "xIntent", "x_want": "xWant", "o_want": "oWant"}
        config.more_encoders = {key: {"kind": "features", "name": name} for key, name in names.items()}
    config.train.update(batch_size=6, learning_rate=3e-5)
    if paper:
        config.encoder.name = config.encoder.name if corpus == "iemocap" else LARGE
        if corpus != "meld":
            config.context.update(layers=5, size=300, heads=6, hidden_size=600)
        config.train.update(learning_rate=8e-6 if corpus == "meld" else 1e-5, head_rate_factor=1.0)
        config.train.update(batch_size=8, batch_unit="conversations", epochs=1000, max_steps=10_000, warmup_steps=1000)
