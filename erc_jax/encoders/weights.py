"""From the configs and tensor names of transformers to `Architecture` and the parameters of `Transformer`."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from erc_jax.encoders.transformer import Architecture
from erc_jax.errors import UserError

_ENCODER_PARTS = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "attention_out": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "feed_forward_in": "intermediate.dense",
    "feed_forward_out": "output.dense",
    "feed_forward_norm": "output.LayerNorm",
}
_DECODER_PARTS = {
    "query": "attn.c_attn",
    "key": "attn.c_attn",
    "value": "attn.c_attn",
    "attention_out": "attn.c_proj",
    "attention_norm": "ln_1",
    "feed_forward_in": "mlp.c_fc",
    "feed_forward_out": "mlp.c_proj",
    "feed_forward_norm": "ln_2",
}
_TANH_GELU = {"gelu": False, "gelu_new": True, "gelu_pytorch_tanh": True}


def architecture_of(config: Any, name: str) -> Architecture:
    """Reads a `transformers.PretrainedConfig`, and refuses one that `Transformer` would compute wrongly."""
    if config.model_type not in ("roberta", "xlm-roberta", "bert", "gpt2"):
        raise UserError(f"{name} is a {config.model_type} model; use a RoBERTa, XLM-R, BERT or GPT-2")
    decoder = config.model_type == "gpt2"
    activation = config.activation_function if decoder else config.hidden_act
    usual = {
        "position_embedding_type": "absolute",
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
    } | ({} if decoder else {"is_decoder": False})
    odd = [f"{key}={getattr(config, key)}" for key, value in usual.items() if getattr(config, key, value) != value]
    if odd or activation not in _TANH_GELU:
        raise UserError(f"{name} has {odd[0] if odd else f'the activation {activation}'}, which is not supported")
    return Architecture(
        vocabulary=config.vocab_size,
        width=config.hidden_size,
        depth=config.num_hidden_layers,
        heads=config.num_attention_heads,
        hidden=(config.n_inner or 4 * config.hidden_size) if decoder else config.intermediate_size,
        positions=config.max_position_embeddings,
        first_position=config.pad_token_id + 1 if "roberta" in config.model_type else 0,
        epsilon=config.layer_norm_epsilon if decoder else config.layer_norm_eps,
        tanh_gelu=_TANH_GELU[activation],
        decoder=decoder,
    )


def plain_name(tensor: str) -> str:
    """A tensor's name without the prefix that a task head adds, and with today's names for a norm's parameters."""
    return (
        re.sub(r"^(roberta|bert|transformer|wav2vec2_bert)\.", "", tensor)
        .replace(".gamma", ".weight")
        .replace(".beta", ".bias")
    )


class Origin(NamedTuple):
    """Where one parameter is in a transformers checkpoint."""

    tensor: str
    transposed: bool = False
    part: Any = ...

    def convert(self, tensor: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((tensor.T if self.transposed else tensor)[self.part], np.float32)


def origins(a: Architecture) -> Iterator[tuple[tuple[str, ...], Origin]]:
    """Each parameter's path in `Transformer`, with its origin."""
    if a.decoder:
        yield ("word_embeddings",), Origin("wte.weight")
        yield ("position_embeddings",), Origin("wpe.weight")
    else:
        yield ("word_embeddings",), Origin("embeddings.word_embeddings.weight")
        yield ("position_embeddings",), Origin("embeddings.position_embeddings.weight")
        yield ("type_embedding",), Origin("embeddings.token_type_embeddings.weight", part=0)
    modules: dict[tuple[str, ...], str] = {("norm",): "ln_f" if a.decoder else "embeddings.LayerNorm"}
    prefix, parts = ("h", _DECODER_PARTS) if a.decoder else ("encoder.layer", _ENCODER_PARTS)
    modules |= {(f"layer_{i}", ours): f"{prefix}.{i}.{its}" for i in range(a.depth) for ours, its in parts.items()}
    thirds = {name: np.s_[..., i * a.width : (i + 1) * a.width] for i, name in enumerate(("query", "key", "value"))}
    for path, module in modules.items():
        norm, part = path[-1].endswith("norm"), thirds.get(path[-1], ...) if a.decoder else ...
        yield (*path, "scale" if norm else "kernel"), Origin(f"{module}.weight", not norm and not a.decoder, part)
        yield (*path, "bias"), Origin(f"{module}.bias", part=part)
