"""erc_jax as a contender: the trainer and the predictor that the command line uses."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

import erc_jax
from erc_jax.data.conversation import Conversation, Corpus
from erc_jax.encoders.pretrained import import_encoder
from erc_jax.encoders.stored import StoredEncoder
from erc_jax.model import complete
from erc_jax.settings import Settings
from erc_jax.training.description import describe
from erc_jax.training.trainer import Trainer


def device() -> str:
    """Says what JAX runs on, and returns PyTorch's name for it."""
    print(f"jax {jax.__version__} on {jax.local_devices()[0].device_kind}")
    return "cuda" if jax.default_backend() == "gpu" else "cpu"


def build_trainer(settings: Settings, corpus: Corpus, folder: Path) -> Trainer:
    """A trainer outside any workdir, with its encoders in `folder`."""
    settings = complete(settings)
    for name, each in settings.text_encoders.items():
        import_encoder(each, folder / name)
    stored = {name: StoredEncoder(folder / name) for name in settings.text_encoders}
    return Trainer(describe(settings, corpus), stored, corpus.splits["train"])


def train(
    settings: Settings, corpus: Corpus, rounds: Sequence[Sequence[int]], mean_turns: bool = False
) -> Iterator[int]:
    """Each round takes the steps with those numbers. As in training, a batch is laid out during the step before."""
    with tempfile.TemporaryDirectory() as folder:
        trainer = build_trainer(settings, corpus, Path(folder))
        state = trainer.initial_state()
        turns = [sum(map(trainer.batches.scored, steps)) for steps in rounds]
        if mean_turns:
            mean = trainer.batches.table.has_target.sum() / trainer.batches.epoch_ends[0]
            turns = [round(mean * len(steps)) for steps in rounds]
        yield 0
        for steps, count in zip(rounds, turns, strict=True):
            waiting = []
            for step in steps:
                state, loss = trainer.step(state, step)
                waiting.append(loss)
                waiting[max(len(waiting) - 2, 0)].block_until_ready()
            loss.block_until_ready()
            yield count


def sample_of_an_epoch(settings: Settings, corpus: Corpus, rounds: int, a_round: int) -> list[list[int]]:
    """Rounds of steps spread evenly over the first epoch, after one to warm up with that has each of their shapes."""
    with tempfile.TemporaryDirectory() as folder:
        trainer = build_trainer(settings, corpus, Path(folder))
    steps = np.linspace(0, trainer.batches.epoch_ends[0] - 1, rounds * a_round).astype(int).tolist()
    by_shapes = {str(jax.tree.map(np.shape, trainer.batches.batch(step, {}))): step for step in steps}
    return [list(by_shapes.values()), *(steps[i::rounds] for i in range(rounds))]


def predict(workdir: str, rounds: Sequence[Sequence[Conversation]]) -> Iterator[int]:
    """Each round goes from texts to predictions."""
    model = erc_jax.load(workdir)
    yield 0
    for conversations in rounds:
        yield sum(map(len, model.predict(conversations)))
