"""Run with eight CPU devices by test_sharding.py. It prints, as JSON, what each mesh computed."""

import json
import sys
import tempfile
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import optax

from erc_jax import devices
from erc_jax.config import to_settings
from erc_jax.data.load import load_audio, load_data
from erc_jax.encoders.conformer import PRESETS
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder, store_conformer
from erc_jax.model import complete
from erc_jax.training.description import describe
from erc_jax.training.footprint import bytes_a_device
from erc_jax.training.run import rehearsal
from erc_jax.training.trainer import Trainer


def steps(config, changes, fsdp):
    """The first gradient and three losses. The optimiser is SGD with momentum, whose first state is that gradient."""
    with (
        mock.patch("erc_jax.training.trainer.build_optimiser", lambda *_: optax.sgd(0.01, 0.9)),
        rehearsal(to_settings(config, changes | {"mesh.fsdp": fsdp})) as stages,
    ):
        trainer, losses = stages["final"], []
        state = trainer.initial_state()
        for number in range(3):
            state, loss = trainer.step(state, number)
            losses.append(float(loss))
            if not number:
                gradient = np.concatenate([x.ravel() for x in jax.tree.leaves(devices.fetch(state.optimiser))])
        share = sum(x.addressable_data(0).size for x in jax.tree.leaves(state)) / optax.tree.size(state)
        return {"losses": losses, "gradient": gradient.tolist(), "share": share}


def lowered(config, changes):
    """The platforms that the full-size step lowers for, and the share of its state on one of eight devices."""
    settings = complete(to_settings(config, changes | {"precision": "bfloat16"}))
    with tempfile.TemporaryDirectory() as folder, devices.arranged(8):
        if config.startswith("best_rq"):
            corpus = load_audio(settings.data, 10, 0)
            store_conformer(place := Path(folder), "usm_300m", PRESETS["usm_300m"])
        else:
            corpus = load_data(settings.data, 0)
            import_encoder(settings.encoder, place := Path(folder, "main"))
        trainer = Trainer(describe(settings, corpus), {"main": StoredEncoder(place)}, corpus.splits["train"])
        traced, state = trainer.traced_step(), trainer.state_shapes()
        products = {x: traced.lower(lowering_platforms=(x,)).as_text().count("dot_general") for x in ("tpu", "cuda")}
        whole = sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(state))
        return {
            "products": products,
            "parameters": optax.tree.size(state.params),
            "share": bytes_a_device(state) / whole,
        }


if __name__ == "__main__":
    print(json.dumps([globals()[name](*arguments) for name, *arguments in json.loads(sys.argv[1])]))
