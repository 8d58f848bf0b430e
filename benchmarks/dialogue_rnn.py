"""Times a training epoch of bidirectional DialogueRNN with attention, here and in tuned PyTorch, in float32.

    python -m benchmarks.dialogue_rnn [--epochs=7]

Both train on MELD's conversation lengths, speakers and labels, with random features, 30 conversations a batch.
Batches are laid out beforehand, and the contenders take turns. PyTorch's batches hold conversations of like length,
so they have almost no padding. Ours all have one shape, so that the step compiles once, and are timed in two ways:
drawn at random, and dealt by length so that each has about as many turns, which needs fewer lanes.
"""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from jaxtyping import Array, Float

from benchmarks import torch_dialogue_rnn
from erc_jax.context.dialogue_rnn import DialogueRNN
from erc_jax.data.corpora import load_corpus
from erc_jax.views.packing import round_up
from erc_jax.views.turns import Task, Turns, TurnTable, pack_lanes, to_grid

WIDTH, BATCH, RATE, DECAY = 100, 30, 5e-4, 1e-5
Batch = tuple[Float[Array, "lanes steps width"], Turns]


class Loss(nn.Module):
    classes: int

    @nn.compact
    def __call__(self, x: Float[Array, "lanes steps width"], turns: Turns) -> Float[Array, ""]:
        logits = nn.Dense(self.classes)(DialogueRNN()({"main": x}, turns).vectors)
        return optax.softmax_cross_entropy_with_integer_labels(logits, turns.label).mean(where=turns.scored)


def in_batches(spans: Sequence[range]) -> list[Sequence[range]]:
    return [spans[start : start + BATCH] for start in range(0, len(spans), BATCH)]


def dealt(by_length: Sequence[range]) -> list[Sequence[range]]:
    """Deals conversations to the batches, there and back again."""
    count = len(in_batches(by_length))
    return [[*by_length[i :: 2 * count], *by_length[2 * count - 1 - i :: 2 * count]] for i in range(count)]


def packed(batches: Sequence[Sequence[range]], table: TurnTable, features: np.ndarray) -> list[Batch]:
    steps = round_up(int(np.diff(table.bounds).max()), 8)
    layouts = [pack_lanes(batch, steps) for batch in batches]
    grids = [to_grid(lanes, (max(map(len, layouts)), steps)) for lanes in layouts]
    return jax.device_put([(features[grid], table.lay(grid, np.arange(len(table)))) for grid in grids])


def trainer(batches: Sequence[Batch], classes: int) -> Callable[[], float]:
    """A function that trains for one more epoch and returns its mean loss."""
    model, key = Loss(classes), jax.random.key(0)
    optimizer = optax.chain(optax.add_decayed_weights(DECAY), optax.adam(RATE))
    params = jax.jit(model.init)(key, *batches[0])
    state = params, optimizer.init(params), np.int32(0)

    def step(state: Any, batch: Batch) -> tuple[Any, Any]:
        params, moments, count = state
        loss, gradient = jax.value_and_grad(model.apply)(
            params, *batch, rngs={"dropout": jax.random.fold_in(key, count)}
        )
        updates, moments = optimizer.update(gradient, moments, params)
        return (optax.apply_updates(params, updates), moments, count + 1), loss

    compiled = jax.jit(step, donate_argnums=0)

    def epoch() -> float:
        nonlocal state
        losses = []
        for batch in batches:
            state, loss = compiled(state, batch)
            losses.append(loss)
        return float(np.mean(losses))

    return epoch


def timed(epoch: Callable[[], float]) -> tuple[float, float]:
    start = time.perf_counter()
    loss = epoch()
    return time.perf_counter() - start, loss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--epochs", type=int, default=7, help="timed epochs, after one to compile and warm up")
    epochs = parser.parse_args().epochs
    if epochs < 1:
        parser.error("--epochs must be at least 1")

    corpus = load_corpus("meld")
    conversations, classes = corpus.splits["train"], len(corpus.labels)
    table = TurnTable(conversations, Task(corpus.labels))
    random = np.random.default_rng(0)
    features = random.standard_normal((len(table), WIDTH), np.float32)
    spans = [table.whole(i) for i in random.permutation(len(conversations))]
    by_length = sorted(spans, key=len, reverse=True)
    padded = [torch_dialogue_rnn.collate(each, features, table.speaker, table.label) for each in in_batches(by_length)]
    trainers = {"PyTorch": torch_dialogue_rnn.trainer(padded, classes, RATE, DECAY)}
    for name, plan in (("random", in_batches(spans)), ("dealt", dealt(by_length))):
        batches = packed(plan, table, features)
        lanes, steps, _ = batches[0][0].shape
        trainers[f"erc_jax, {name} batches of {lanes} lanes × {steps} steps"] = trainer(batches, classes)

    print(f"{len(table)} turns in {len(padded)} batches")
    first, *rest = [{name: timed(epoch) for name, epoch in trainers.items()} for _ in range(1 + epochs)]
    medians = {name: statistics.median(run[name][0] for run in rest) for name in trainers}
    for name, median in medians.items():
        print(
            f"{name}: {medians['PyTorch'] / median:.2f} times PyTorch's speed\n"
            f"  median epoch {median:.3f} s, best {min(run[name][0] for run in rest):.3f} s; "
            f"the first, with any compilation, {first[name][0]:.1f} s; last loss {rest[-1][name][1]:.3f}"
        )


if __name__ == "__main__":
    main()
