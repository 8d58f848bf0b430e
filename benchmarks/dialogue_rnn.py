"""Times training epochs of bidirectional DialogueRNN with attention, here and in tuned PyTorch, in float32.

    python -m benchmarks.dialogue_rnn [--rounds=9]

Both train on MELD's conversation lengths, speakers and labels, with random features, at the published sizes and 30
conversations a batch. PyTorch's batches are laid out beforehand and hold conversations of like length, so they have
almost no padding. Ours are laid out as they are needed, as in any run, and all have one shape.
"""

import argparse
import dataclasses
import functools

import numpy as np

from benchmarks.race import race, show

WIDTH = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=9, choices=range(1, 65), metavar="1..64", help="timed epochs")
    rounds = parser.parse_args().rounds
    # Every contender's process imports this file, and neither should pay for the other's library.
    from benchmarks import ours, torch_dialogue_rnn
    from erc_jax.config import to_settings
    from erc_jax.data.conversation import Conversation
    from erc_jax.data.corpora import load_corpus
    from erc_jax.views.turns import Task, TurnTable

    settings, corpus = to_settings("dialogue_rnn:meld,features,paper"), load_corpus("meld")
    table = TurnTable(corpus.splits["train"], Task(corpus.labels))
    features = np.random.default_rng(0).standard_normal((len(table), WIDTH), np.float32)
    turns = [dataclasses.replace(turn, features={"text": x}) for turn, x in zip(table.turns, features, strict=True)]
    spans = sorted(table.spans, key=len, reverse=True)
    train = [Conversation(str(span.start), tuple(turns[span.start : span.stop])) for span in spans]

    size = settings.train.batch_size
    batches = [spans[start : start + size] for start in range(0, len(spans), size)]
    padded = [torch_dialogue_rnn.collate(each, features, table.speaker, table.label) for each in batches]
    epochs = [range(i * len(batches), (i + 1) * len(batches)) for i in range(1 + rounds)]
    rate, decay = settings.train.learning_rate, settings.train.weight_decay
    device = ours.device()
    peer = functools.partial(torch_dialogue_rnn.train, padded, len(corpus.labels), rate, decay, device)
    contenders = {
        "tuned PyTorch": peer,
        **({"with CUDA graphs": functools.partial(peer, graphs=True)} if device == "cuda" else {}),
        "erc_jax": functools.partial(
            ours.train, settings, dataclasses.replace(corpus, splits={"train": train}), epochs
        ),
    }
    show("Training", race(contenders, rounds), settings.train.epochs * len(table))


if __name__ == "__main__":
    main()
