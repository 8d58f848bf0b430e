"""Times the layer means of CREMA-D's clips, from files to arrays, here and in transformers.

    python -m benchmarks.speech [--encoder=facebook/w2v-bert-2.0] [--clips=32] [--rounds=3] [--batch=8]

Both read the first 12 blocks, and decode the files as part of the work. transformers has batches of like length, and is
timed in bfloat16 and, where that is not the device's faster type, in float32 too.
"""

import argparse
import functools
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from benchmarks.race import Contender, race, show


def theirs(name: str, dtype: str, device: str, batch: int, rounds: Sequence[Sequence[str]]) -> Iterator[int]:
    import torch
    import transformers

    depth = min(transformers.AutoConfig.from_pretrained(name).num_hidden_layers, 12)
    model = transformers.AutoModel.from_pretrained(name, num_hidden_layers=depth, dtype=dtype).to(device)
    extract = transformers.SeamlessM4TFeatureExtractor()
    yield 0
    for paths in rounds:
        sounds, means = sorted((soundfile.read(path, dtype="float32")[0] for path in paths), key=len), []
        for start in range(0, len(sounds), batch):
            inputs = extract(sounds[start : start + batch], sampling_rate=16000, return_tensors="pt").to(device)
            with torch.inference_mode():
                mask = inputs.attention_mask
                states = model(inputs.input_features.to(model.dtype), mask, output_hidden_states=True).hidden_states
                means.append(torch.einsum("lbtw,bt->blw", torch.stack(states).float(), mask / mask.sum(1, True)))
        yield len(torch.cat(means).cpu())


def own(name: str, rounds: Sequence[Sequence[str]]) -> Iterator[int]:
    from erc_jax.data.conversation import Clip, Conversation, Turn
    from erc_jax.encoders.conformer import Conformer
    from erc_jax.encoders.pretrained import import_encoder
    from erc_jax.encoders.stored import StoredEncoder
    from erc_jax.inference.listening import ClipEncoder
    from erc_jax.layers import product_dtype
    from erc_jax.settings import SpeechSettings
    from erc_jax.views.turns import Task, TurnTable

    with tempfile.TemporaryDirectory() as folder:
        import_encoder(settings := SpeechSettings(name=name), Path(folder) / "encoder")
        stored = StoredEncoder(Path(folder) / "encoder")
        module = Conformer(stored.architecture, product_dtype("auto"))
        encoder = ClipEncoder(module, stored.weights, settings.window_seconds)
        yield 0
        for paths in rounds:
            yield len(encoder(TurnTable([Conversation("", (Turn("", audio=Clip(path)),)) for path in paths], Task())))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default="facebook/w2v-bert-2.0")
    parser.add_argument("--clips", type=int, default=32, help="in a round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=8, help="transformers' clips at once")
    parser.add_argument("--no_slow_bfloat16", action="store_true", help="leaves it out where float32 is faster")
    flags = parser.parse_args()
    from benchmarks import ours
    from erc_jax.data.corpora import load_corpus
    from erc_jax.layers import product_dtype

    turns = [each.turns[0] for split in load_corpus("crema_d").splits.values() for each in split]
    paths, count = [turn.audio.path for turn in turns if turn.audio], 1 + flags.rounds
    spread = paths[:: max(len(paths) // (count * flags.clips), 1)][: count * flags.clips]
    rounds, device = [spread[i::count] for i in range(count)], ours.device()
    contenders: dict[str, Contender] = {
        f"transformers, {dtype}": functools.partial(theirs, flags.encoder, dtype, device, flags.batch, rounds)
        for dtype in (product_dtype("auto"), *([] if flags.no_slow_bfloat16 else ["bfloat16"]))
    }
    contenders[f"erc_jax, {product_dtype('auto')}"] = functools.partial(own, flags.encoder, rounds)
    show("Layer means", race(contenders, flags.rounds), len(paths))


if __name__ == "__main__":
    main()
