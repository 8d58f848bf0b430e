"""The one-pass encoder on roberta-base: the default model.

    python -m erc_jax.main --config=configs/one_pass.py:meld --workdir=runs/meld

docs/results.md has its scores and times.

Variants:
  no_context  each turn is read alone
  sentiment   three-way sentiment labels
"""

from ml_collections import ConfigDict

from erc_jax.config import default_config, split_options


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus, variants = split_options(options, ("no_context", "sentiment"))
    if config.data.corpus == "iemocap":
        config.train.update(epochs=4, learning_rate=3e-5)
    if config.data.corpus == "xdailydialog":  # In Chinese, and mostly neutral.
        config.encoder.name, config.train.epochs = "FacebookAI/xlm-roberta-base", 2
        config.objectives.emotion.class_weights = "inverse_frequency"
    if "no_context" in variants:
        config.encoder.view = "turns"
        config.train.batch_size = 4  # Its rows are half as long.
    if "sentiment" in variants:
        config.data.task = "sentiment"
    return config
