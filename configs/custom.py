"""The one-pass encoder on your own table, with the columns conversation,speaker,text,label.

    python -m erc_jax.main --config=configs/custom.py --config.data.train=mine.csv --workdir=runs/mine

With no `data.dev`, a tenth of the conversations are held out. `data.test` is optional. For a language other than
English, add --config.encoder.name=FacebookAI/xlm-roberta-base.
"""

from ml_collections import ConfigDict

from erc_jax.config import default_config, split_options


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus, _ = split_options(options, ())
    # A few hundred labelled turns make only a few dozen steps an epoch, so the epochs follow the data's size.
    config.train.update(epochs=0, learning_rate=3e-5)
    return config
