"""The one-pass encoder on distilroberta and the bundled sample, which is model-written and model-labelled.

    python -m erc_jax.main --config=configs/quickstart.py --workdir=runs/quickstart

docs/results.md has its score and time.
"""

from importlib import resources

from ml_collections import ConfigDict

from erc_jax.config import default_config, split_options


def get_config(options: str = "") -> ConfigDict:
    config = default_config()
    config.data.corpus, _ = split_options(options, ())
    config.encoder.name = "distilbert/distilroberta-base"
    config.train.update(epochs=3, learning_rate=6e-5, batch_size=1)
    if not config.data.corpus:
        for name in ("train", "dev", "test", "example"):
            config.data[name] = str(resources.files("erc_jax.data") / "sample" / f"{name}.csv")
    return config
