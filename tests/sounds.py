"""Made-up clips whose pitch gives their label away, and a tiny w2v-BERT."""

import csv
import json

import numpy as np
import safetensors.numpy
import soundfile

PITCHES = {"anger": 300, "joy": 900, "neutral": 2500}
CONFIG = {
    "model_type": "wav2vec2-bert",
    "position_embeddings_type": "relative_key",
    "hidden_act": "swish",
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "feature_projection_input_dim": 160,
    "conv_depthwise_kernel_size": 5,
    "left_max_position_embeddings": 6,
    "right_max_position_embeddings": 2,
    "layer_norm_eps": 1e-5,
}


def beep(pitches, seconds=0.6, rate=16000, seed=0):
    """Brief bursts of sound in the octave and a half above each pitch, over faint noise."""
    time, random = np.arange(round(seconds * rate)) / rate, np.random.default_rng(seed)
    tones = np.outer(pitches, np.geomspace(1, 2.8, 30)).reshape(-1, 1)
    bursts = np.sin(2 * np.pi * (tones * time + random.random(tones.shape))).sum(0) * (time % 0.2 < 0.03)
    return 0.03 * bursts + random.normal(0, 0.002, len(time))


def write_clips(folder, name, count, seed):
    """A table of clips with votes. Every fifth has two pitches, and a tie."""
    random, rows = np.random.default_rng(seed), [("audio", "speaker", "votes")]
    for i in range(count):
        first, second = (list(PITCHES)[(i + j) % 3] for j in (0, 1))
        tied, file = i % 5 == 4, f"{name}-{i}.wav"
        pitches = [PITCHES[first], PITCHES[second]][: 1 + tied]
        soundfile.write(folder / file, beep(pitches, random.uniform(0.4, 0.9), seed=seed * 1000 + i), 16000)
        rows.append((file, f"voice {i % 4}", f"{first}:{2 if tied else 4};{second}:{2 if tied else 1}"))
    with open(folder / f"{name}.csv", "w", newline="") as table:
        csv.writer(table).writerows(rows)
    return str(folder / f"{name}.csv")


def w2v_bert(folder):
    (folder / "config.json").write_text(json.dumps(CONFIG))
    modules = {"feature_projection.layer_norm": (160,), "feature_projection.projection": (16, 160)}
    shapes = {}
    for layer in ("encoder.layers.0", "encoder.layers.1"):
        norms = ["ffn1_", "ffn2_", "self_attn_", "final_", "conv_module.", "conv_module.depthwise_"]
        modules |= {f"{layer}.{name}layer_norm": (16,) for name in norms}
        modules |= {f"{layer}.self_attn.linear_{name}": (16, 16) for name in ("q", "k", "v", "out")}
        for ffn in ("ffn1", "ffn2"):
            modules |= {f"{layer}.{ffn}.intermediate_dense": (24, 16), f"{layer}.{ffn}.output_dense": (16, 24)}
        convolutions = {"pointwise_conv1": (32, 16, 1), "pointwise_conv2": (16, 16, 1), "depthwise_conv": (16, 1, 5)}
        shapes |= {f"{layer}.conv_module.{name}.weight": shape for name, shape in convolutions.items()}
        shapes[f"{layer}.self_attn.distance_embedding.weight"] = (9, 8)
    for name, shape in modules.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    tensors = {name: random.normal(name.endswith("norm.weight"), 0.3, shape) for name, shape in shapes.items()}
    safetensors.numpy.save_file(
        {name: x.astype(np.float32) for name, x in tensors.items()}, folder / "model.safetensors"
    )
    return str(folder)
