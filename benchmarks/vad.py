"""Times training on GoEmotions and scoring EmoBank's test set, here and in transformers.

    python -m benchmarks.vad [--encoder=FacebookAI/roberta-base] [--rounds=6] [--batch=64]

transformers has batches of like length, tokenised beforehand, of which an even sample is timed in training. Its head is
a plain classifier's, which costs no more than the EMD loss.
"""

import argparse
import functools
import tempfile

import numpy as np

import erc_jax
from benchmarks import torch_encoder
from benchmarks.one_pass import sorted_batches
from benchmarks.race import race, show


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default="FacebookAI/roberta-base")
    parser.add_argument("--rounds", type=int, default=6, help="of training")
    parser.add_argument("--steps", type=int, default=1, help="in a round")
    parser.add_argument("--batch", type=int, default=64, help="transformers' sentences at once")
    flags = parser.parse_args()
    from benchmarks import ours
    from erc_jax.config import to_settings
    from erc_jax.data.corpora import load_corpus
    from erc_jax.encoders.stored import StoredEncoder
    from erc_jax.layers import product_dtype
    from erc_jax.views.text import TextView
    from erc_jax.views.turns import Task, TurnTable
    from erc_jax.workdir import Workdir

    changes, device = {"encoder.name": flags.encoder}, ours.device()
    settings, corpus = to_settings("vad:goemotions", changes), load_corpus("goemotions")
    rated = load_corpus("emobank").splits["test"]
    with tempfile.TemporaryDirectory() as folder:
        erc_jax.train("vad:isear", folder, changes | {"train.max_steps": 1, "data.score_test": False})
        stored = StoredEncoder(Workdir(folder).encoder("main"))
        peer = functools.partial(torch_encoder.run, flags.encoder, 21, product_dtype("auto"), device)

        def batches(conversations: list, count: int) -> list[torch_encoder.Rows]:
            table = TurnTable(conversations, Task())
            view = TextView(
                table, stored.tokenizer, settings.text_encoders["main"].model_copy(update={"piece_tokens": 256})
            )
            return sorted_batches(
                view, np.zeros(len(table), int), stored.architecture.first_position, flags.batch, count
            )

        warm, *sample = batches(corpus.splits["train"], flags.rounds * flags.steps)
        theirs = [sample if device == "cuda" else [warm], *(sample[i :: flags.rounds] for i in range(flags.rounds))]
        steps = ours.sample_of_an_epoch(settings, corpus, flags.rounds, flags.steps)
        training = functools.partial(peer, True, False, theirs), functools.partial(ours.train, settings, corpus, steps)
        names = ("transformers", "erc_jax")
        show("Training", race(dict(zip(names, training, strict=True)), flags.rounds), 3 * len(corpus.splits["train"]))

        _, *whole = batches(rated, len(rated) // flags.batch)
        scoring = (
            functools.partial(peer, False, False, [whole] * 2),
            functools.partial(ours.predict, folder, [rated] * 2),
        )
        show("Scoring", race(dict(zip(names, scoring, strict=True)), 1), len(rated))


if __name__ == "__main__":
    main()
