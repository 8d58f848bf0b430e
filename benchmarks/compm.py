"""Times CoMPM's training on MELD with no memory, a frozen one and a trained one.

    python -m benchmarks.compm [--encoder=distilbert/distilroberta-base] [--rounds=8] [--steps=2]

Every step is counted as the epoch's mean number of turns, since the steps have one size in tokens and not in turns. A
frozen memory encodes each training turn once for the whole run, unless its vectors are cached. That is its warm-up.
"""

import argparse
import functools

from benchmarks import ours
from benchmarks.race import Contender, race, show
from erc_jax.config import to_settings
from erc_jax.data.corpora import load_corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default="distilbert/distilroberta-base")
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 65), metavar="1..64")
    parser.add_argument("--steps", type=int, default=2, choices=range(1, 65), metavar="1..64", help="in a round")
    flags, corpus = parser.parse_args(), load_corpus("meld")
    ours.device()
    contenders: dict[str, Contender] = {}
    for name, variant in (("CoM", "com"), ("CoMPM, frozen", "frozen"), ("CoMPM", "")):
        settings = to_settings(f"compm:meld,{variant}", {"encoder.name": flags.encoder})
        rounds = ours.sample_of_an_epoch(settings, corpus, flags.rounds, flags.steps)
        contenders[name] = functools.partial(ours.train, settings, corpus, rounds, mean_turns=True)
    results = race(contenders, flags.rounds)
    show("Training", results, settings.train.epochs * sum(len(each.turns) for each in corpus.splits["train"]))
    for name in list(results)[1:]:
        print(f"{name}: the memory adds {results['CoM'].rate / results[name].rate - 1:.0%} to a turn's cost")


if __name__ == "__main__":
    main()
