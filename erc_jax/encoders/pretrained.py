"""Brings a pretrained model from a hub name or a folder into a workdir."""

import re
from pathlib import Path
from typing import Any

import huggingface_hub
import tokenizers

from erc_jax import trees
from erc_jax.encoders import conformer_weights
from erc_jax.encoders.conformer import PRESETS
from erc_jax.encoders.stored import store, store_conformer
from erc_jax.encoders.weights import architecture_of
from erc_jax.encoders.word_vectors import import_word_vectors
from erc_jax.errors import UserError
from erc_jax.files import link
from erc_jax.settings import SpeechSettings, TextSettings
from erc_jax.views.tokenizer import Tokenizer

_TOKENIZER_FILES = ["tokenizer.json", "vocab.*", "merges.txt", "sentencepiece*"]
_WEIGHT_FILES = "model*.safetensors"


def import_encoder(settings: TextSettings | SpeechSettings, folder: Path, seed: int = 0) -> None:
    """Makes `folder` a stored encoder. `seed` draws the weights of a Conformer that has no published ones."""
    name, source = settings.name, Path(settings.name).expanduser()
    folder.mkdir(parents=True)
    if (source / "manifest.json").is_file():
        raise UserError(f"{name} is a workdir; to use its encoder, give it as encoder.start_from")
    if isinstance(settings, SpeechSettings):
        _import_conformer(settings, folder, seed)
        return
    if source.is_file():
        if settings.kind == "transformer":
            raise UserError(f"{name} is a file; a transformer is a hub name or a folder")
        store(folder, name, settings.kind, import_word_vectors(source, folder), None)
        return
    if not source.is_dir():
        source = _download(name, settings.pretrained)
    config, tokenizer = _open(source, name)
    architecture = architecture_of(config, name)
    if settings.pretrained:
        _link_weights(source, name, folder)
    store(folder, name, settings.kind, _plain_tokenizer(tokenizer, architecture.decoder, name), architecture)


def _import_conformer(settings: SpeechSettings, folder: Path, seed: int) -> None:
    name, source = settings.name, Path(settings.name).expanduser()
    if name in PRESETS:
        shape = conformer_weights.preset_shape(settings)
        trees.save(folder / "tuned" / "0", {"encoders_main": conformer_weights.random_weights(shape, seed)})
    else:
        source = source if source.is_dir() else _download(name, with_weights=True)
        shape = conformer_weights.published_shape(source / "config.json", settings)
        _link_weights(source, name, folder)
    store_conformer(folder, name, shape)


def _link_weights(source: Path, name: str, folder: Path) -> None:
    if not (files := list(source.glob(_WEIGHT_FILES))):
        raise UserError(f"{name} has no model.safetensors; save it again with transformers' save_pretrained")
    for file in files:
        link(file, folder / file.name)


def _download(name: str, with_weights: bool) -> Path:
    patterns = ["config.json", "*token*.json", *_TOKENIZER_FILES] + [_WEIGHT_FILES] * with_weights
    try:
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))
    except Exception as error:  # The hub's errors and its HTTP client's share no other base.
        cause = str(error).strip().splitlines()[0] if str(error).strip() else type(error).__name__
        raise UserError(f"the encoder {name!r} is not a path here, and the hub did not give it: {cause}") from None


def _open(source: Path, name: str) -> tuple[Any, Any]:
    import transformers  # Seconds to import, and only a new run needs it.

    for what, patterns in (("config.json", ["config.json"]), ("tokenizer", _TOKENIZER_FILES)):
        if not any(any(source.glob(pattern)) for pattern in patterns):
            raise UserError(f"{name} has no {what}; a model's folder is what transformers' save_pretrained writes")
    try:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        return config, transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise UserError(f"{name} can't be read as a model: {str(error).strip().splitlines()[0]}") from None


def _plain_tokenizer(tokenizer: Any, decoder: bool, name: str) -> Tokenizer:
    backend = tokenizers.Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    if isinstance(backend.model, tokenizers.models.Unigram):
        # Its vocabulary holds `</s>` as an ordinary piece, which typed text must not reach.
        starts = "|".join(f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in tokenizer.all_special_tokens)
        split = tokenizers.pre_tokenizers.Split(tokenizers.Regex(starts), "merged_with_previous")
        backend.pre_tokenizer = tokenizers.pre_tokenizers.Sequence([backend.pre_tokenizer, split])
    opening = () if decoder else (tokenizer.cls_token_id,)
    closing = (tokenizer.eos_token_id if decoder else tokenizer.sep_token_id,)
    if None in (*opening, *closing):
        raise UserError(f"{name}: the tokenizer names no tokens to open and close a text")
    return Tokenizer(backend, opening, closing, () if tokenizer.mask_token_id is None else (tokenizer.mask_token_id,))
