"""Times what CLED adds to the one-pass encoder's training on MELD: to a step, and by the centroid pass to an epoch.

python -m benchmarks.cled [--encoder=distilbert/distilroberta-base] [--rows=2] [--rounds=8] [--steps=4]
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import jax

from benchmarks import ours
from benchmarks.race import Contender, race, show
from erc_jax.config import to_settings
from erc_jax.data.conversation import Corpus
from erc_jax.data.corpora import load_corpus
from erc_jax.settings import Settings


def centroid_pass(settings: Settings, corpus: Corpus) -> float:
    """Its seconds, once compiled."""
    with tempfile.TemporaryDirectory() as folder:
        trainer = ours.build_trainer(settings, corpus, Path(folder))
        state = jax.block_until_ready(trainer.initial_state())
        start = time.perf_counter()
        jax.block_until_ready(trainer.refresh(state))
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default="distilbert/distilroberta-base")
    parser.add_argument("--rows", type=int, default=2, help="of a batch; each holds about 18 turns")
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 65), metavar="1..64")
    parser.add_argument("--steps", type=int, default=4, choices=range(1, 65), metavar="1..64", help="in a round")
    parser.add_argument("--centroid_turns", type=int, nargs="*", default=[256], help="of each class; 0 is all")
    flags, corpus = parser.parse_args(), load_corpus("meld")
    ours.device()
    changes = {"encoder.name": flags.encoder, "train.batch_size": flags.rows}
    contenders: dict[str, Contender] = {}
    for name, variant in (("cross-entropy", "plain"), ("with CLED", "")):
        # The centroids' values do not change a step's cost.
        few = {} if variant else {"objectives.cled.centroid_turns": 1}
        settings = to_settings(f"cled:meld,{variant}", changes | few)
        rounds = ours.sample_of_an_epoch(settings, corpus, flags.rounds, flags.steps)
        contenders[name] = functools.partial(ours.train, settings, corpus, rounds)
    results, turns = race(contenders, flags.rounds), sum(len(each.turns) for each in corpus.splits["train"])
    show("Training", results, settings.train.epochs * turns)
    plain, cled = (each.rate for each in results.values())
    print(f"CLED adds {plain / cled - 1:.1%} to a step")
    for count in flags.centroid_turns:
        seconds = centroid_pass(to_settings("cled:meld", changes | {"objectives.cled.centroid_turns": count}), corpus)
        print(
            f"centroid_turns={count}: the pass takes {seconds:.2f} s, and adds {seconds * cled / turns:.1%} to an epoch"
        )


if __name__ == "__main__":
    main()
