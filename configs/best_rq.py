"""BEST-RQ pre-training of a Conformer, on audio with no labels. Its workdir then serves as an encoder.

    python -m erc_jax.main --config=configs/best_rq.py --config.data.train=FOLDER --workdir=runs/best_rq
    python -m erc_jax.main --config=configs/evidential.py:crema_d --config.encoder.start_from=runs/best_rq --workdir=...

With a corpus after the colon, it reads that corpus's training clips. docs/results.md has the figures.

Variants:
  usm_300m   the paper's shape, with 16 codebooks of 8,192 codes, in place of the small one
  w2v_bert   goes on from the first 12 blocks of w2v-BERT 2.0
"""

from ml_collections import ConfigDict

from erc_jax.config import at_most_one, default_config, split_options

MODELS = ("usm_300m", "w2v_bert")


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    corpus, variants = split_options(options, MODELS)
    model = at_most_one(variants, MODELS) or "small"
    config.data.update(corpus="iemocap_audio" if corpus == "iemocap" else corpus, score_test=False)
    config.encoder = {"kind": "conformer", "frozen": False, "standardise": False}
    config.objectives = {"masked": {"kind": "best_rq"}}
    config.train.update(batch_size=16, epochs=20, head_rate_factor=1.0)
    if model == "w2v_bert":
        config.train.update(learning_rate=2e-5, head_rate_factor=25.0)
        return config
    config.encoder.name = model
    config.train.learning_rate = 1e-3 if model == "small" else 3e-4
    if model == "small":
        config.objectives.masked.update(codebooks=4, codes=1024)
    return config
