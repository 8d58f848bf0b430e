"""A Conformer's shape and first weights: w2v-BERT's from its published files, or a preset's at random."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

import jax
import numpy as np

from erc_jax.data.files import read_bytes
from erc_jax.encoders.conformer import PRESETS, Conformer, ConformerShape
from erc_jax.encoders.weights import Origin
from erc_jax.errors import UserError
from erc_jax.settings import SpeechSettings
from erc_jax.trees import Tree
from erc_jax.views.speech import SpeechRows

SHAPE_KEYS = ("depth", "heads", "front_end", "positions")
_USUAL_DEPTH = 12  # USM-300M's.
_BLOCK_PARTS = {
    **{f"{ours}_norm": f"ffn{i}_layer_norm" for i, ours in enumerate(("first", "second"), 1)},
    **{f"{ours}_in": f"ffn{i}.intermediate_dense" for i, ours in enumerate(("first", "second"), 1)},
    **{f"{ours}_out": f"ffn{i}.output_dense" for i, ours in enumerate(("first", "second"), 1)},
    **{ours: f"self_attn.linear_{ours[0]}" for ours in ("query", "key", "value")},
    "attention_norm": "self_attn_layer_norm",
    "attention_out": "self_attn.linear_out",
    "convolution_norm": "conv_module.layer_norm",
    "depthwise_norm": "conv_module.depthwise_layer_norm",
    "final_norm": "final_layer_norm",
}


def asked_of(settings: SpeechSettings) -> dict:
    """The keys of the shape that the settings do not leave to the model."""
    return {key: getattr(settings, key) for key in SHAPE_KEYS if getattr(settings, key)}


def check_asked(settings: SpeechSettings, shape: ConformerShape, source: str) -> None:
    for key, value in asked_of(settings).items():
        if value != getattr(shape, key):
            raise UserError(f"the encoder's {key} is set to {value}, but {source} has {getattr(shape, key)}")


def preset_shape(settings: SpeechSettings) -> ConformerShape:
    shape = dataclasses.replace(PRESETS[settings.name], **asked_of(settings))
    if shape.width % (2 * shape.heads):
        raise UserError(f"{settings.name}'s width, {shape.width}, must be an even multiple of heads ({shape.heads})")
    return shape


def published_shape(path: Path, settings: SpeechSettings) -> ConformerShape:
    """Reads the `config.json` of a w2v-BERT, and refuses one that `Conformer` would compute wrongly."""
    content = read_bytes(path)
    needed = {"model_type": "wav2vec2-bert", "position_embeddings_type": "relative_key", "hidden_act": "swish"}
    try:
        config = json.loads(content)
        if odd := [key for key, value in needed.items() if config[key] != value]:
            raise UserError(f"{settings.name} has {odd[0]}={config[odd[0]]}; use a w2v-BERT with {needed[odd[0]]}")
        shape = ConformerShape(
            width=config["hidden_size"],
            depth=min(settings.depth or _USUAL_DEPTH, config["num_hidden_layers"]),
            heads=config["num_attention_heads"],
            hidden=config["intermediate_size"],
            front_end="stacked",
            mels=config["feature_projection_input_dim"] // 2,
            positions="relative_key",
            kernel=config["conv_depthwise_kernel_size"],
            causal_kernel=True,
            left=config["left_max_position_embeddings"],
            right=config["right_max_position_embeddings"],
            epsilon=config["layer_norm_eps"],
        )
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not the config of a w2v-BERT model ({error!r})") from None
    check_asked(settings, shape, settings.name)
    return shape


def random_weights(shape: ConformerShape, seed: int) -> Tree:
    places = np.zeros((1, 2), np.int32)
    rows = SpeechRows._make((np.zeros((1, 2, shape.stride * shape.mels), np.float32), places, places, places))
    return jax.device_get(dict(jax.jit(Conformer(shape).init)(jax.random.key(seed), rows)["params"]))


def origins(shape: ConformerShape) -> Iterator[tuple[tuple[str, ...], Origin]]:
    """Each parameter's path in `Conformer`, with its place in a checkpoint of transformers."""
    modules: dict[tuple[str, ...], str] = {
        ("front_norm",): "feature_projection.layer_norm",
        ("front",): "feature_projection.projection",
    }
    for i in range(shape.depth):
        block, layer = f"block_{i}", f"encoder.layers.{i}"
        modules |= {(block, ours): f"{layer}.{its}" for ours, its in _BLOCK_PARTS.items()}
        yield (block, "distance_keys"), Origin(f"{layer}.self_attn.distance_embedding.weight")
        yield (block, "depthwise"), Origin(f"{layer}.conv_module.depthwise_conv.weight", True, np.s_[:, 0])
        yield (block, "convolution_in", "kernel"), Origin(f"{layer}.conv_module.pointwise_conv1.weight", True, 0)
        yield (block, "convolution_out", "kernel"), Origin(f"{layer}.conv_module.pointwise_conv2.weight", True, 0)
    for path, module in modules.items():
        norm = path[-1].endswith("norm")
        yield (*path, "scale" if norm else "kernel"), Origin(f"{module}.weight", not norm)
        yield (*path, "bias"), Origin(f"{module}.bias")
