"""Tiny models and made-up conversations, which need neither the network nor PyTorch."""

import csv
import json
import random

import numpy as np
import safetensors.numpy
import tokenizers

from erc_jax.data.conversation import Conversation, Turn

CUES = {"joy": "great", "anger": "awful", "neutral": "okay"}
FILLERS = ["the", "parcel", "is", "here", "today", "and", "it", "was", "very", "late"]
VIEW = {"piece_tokens": 16, "row_tokens": 64, "window_tokens": 32, "window_turns": 3}
WIDTH, HEADS, DEPTH = 16, 2, 2


def conversations(count, seed, most_turns=7, most_words=6):
    """Each turn has one word that gives its label away."""
    generator, made = random.Random(seed), []
    for number in range(count):
        turns = []
        for _ in range(generator.randint(1, most_turns)):
            label = generator.choice(list(CUES))
            words = [*generator.choices(FILLERS, k=generator.randint(0, most_words)), CUES[label]]
            turns.append(Turn(generator.choice("abc"), " ".join(words), label))
        made.append(Conversation(f"{seed}-{number}", tuple(turns)))
    return made


def write_table(path, made):
    with open(path, "w", newline="", encoding="utf-8") as file:
        rows = [(each.id, turn.speaker, turn.text, turn.label) for each in made for turn in each.turns]
        csv.writer(file).writerows([("conversation", "speaker", "text", "label"), *rows])
    return str(path)


def flags(changes):
    return [f"--config.{key}={value}" for key, value in changes.items()]


def write_tokenizer(folder):
    """A byte-level BPE with RoBERTa's special tokens. Returns its size."""
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    words = [*FILLERS, *CUES.values()]
    special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>"]
    tokenizer.train_from_iterator([*words, " " + " ".join(words)], 400, 1, False, special)
    tokenizer.save_model(str(folder))
    return tokenizer.get_vocab_size()


def _write_model(folder, config, shapes, modules, prefix):
    """`modules` have a weight of the given shape, and a bias for the given axis."""
    (folder / "config.json").write_text(json.dumps(config))
    for name, (shape, axis) in modules.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": (shape[axis],)}
    generator, tensors = np.random.default_rng(0), {}
    for name, shape in shapes.items():
        scale = len(shape) == 1 and name.endswith("weight")
        tensors[f"{prefix}.{name}"] = generator.normal(scale, 1 if "word" in name else 0.2, shape).astype(np.float32)
    safetensors.numpy.save_file(tensors, folder / "model.safetensors")
    return str(folder)


def _encoder(folder, kind, size):
    config = {
        "model_type": kind,
        "vocab_size": size,
        "hidden_size": WIDTH,
        "num_hidden_layers": DEPTH,
        "num_attention_heads": HEADS,
        "intermediate_size": 2 * WIDTH,
        "max_position_embeddings": 514,
        "layer_norm_eps": 1e-5,
    }
    shapes = {"word": size, "position": 514, "token_type": 1}
    shapes = {f"embeddings.{name}_embeddings.weight": (count, WIDTH) for name, count in shapes.items()}
    modules = {"embeddings.LayerNorm": (WIDTH,)}
    for layer in (f"encoder.layer.{i}" for i in range(DEPTH)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            modules[f"{layer}.attention.{name}"] = (WIDTH, WIDTH)
        modules[f"{layer}.intermediate.dense"] = (2 * WIDTH, WIDTH)
        modules[f"{layer}.output.dense"] = (WIDTH, 2 * WIDTH)
        modules[f"{layer}.attention.output.LayerNorm"] = modules[f"{layer}.output.LayerNorm"] = (WIDTH,)
    return _write_model(folder, config, shapes, {name: (shape, 0) for name, shape in modules.items()}, kind)


def roberta(folder):
    return _encoder(folder, "roberta", write_tokenizer(folder))


def bert(folder):
    folder.mkdir()
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS, *CUES.values()]
    (folder / "vocab.txt").write_text("\n".join(words))
    return _encoder(folder, "bert", len(words))


def gpt2(folder):
    folder.mkdir()
    size, w = write_tokenizer(folder), 8
    config = {"model_type": "gpt2", "vocab_size": size, "n_embd": w, "n_layer": 1, "n_head": 2, "n_positions": 512}
    modules = {"ln_1": (w,), "ln_2": (w,), "attn.c_attn": (w, 3 * w), "attn.c_proj": (w, w)}
    modules |= {"mlp.c_fc": (w, 4 * w), "mlp.c_proj": (4 * w, w)}
    modules = {f"h.0.{name}": (shape, -1) for name, shape in modules.items()} | {"ln_f": ((w,), -1)}
    return _write_model(folder, config, {"wte.weight": (size, w), "wpe.weight": (512, w)}, modules, "transformer")


def word_vectors(path, header=False):
    generator, words = np.random.default_rng(0), [*FILLERS, *CUES.values()]
    lines = [" ".join([word, *(f"{x:.4f}" for x in generator.normal(size=6))]) for word in words]
    path.write_text("\n".join([f"{len(words)} 6"] * header + lines) + "\n")
    return str(path)
