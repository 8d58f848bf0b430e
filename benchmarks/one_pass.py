"""Times the one-pass encoder on MELD, in training and in inference, beside two PyTorch peers.

    python -m benchmarks.one_pass [--workdir=runs/meld] [--only=training|inference] [--rounds=8] [--files=1] [--scale=1]

Tuned PyTorch is the published method: it encodes the history again for each turn (CoM's input), in length-sorted
batches of 16, of which an even sample is timed. The other peer is transformers on our own packed rows and masks. The
step from the first to the second is the algorithm's gain, and from there to ours the implementation's.

On a GPU, `--scale` makes every contender's training batches larger, inference has batches of 128 turns or 64 rows, and
the peer on our rows goes through `torch.compile` in training.

The three contenders are in memory together, which takes about 12 GB.
"""

import argparse
import functools
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import erc_jax
from benchmarks import torch_encoder
from benchmarks.race import Contender, race, show
from benchmarks.torch_encoder import Rows

if TYPE_CHECKING:  # Every contender's process imports this file, and PyTorch's should not pay for JAX.
    from erc_jax.views.text import TextRows, TextView


class Sizes(NamedTuple):
    batch: int  # Of tuned PyTorch in training, in turns, and how many of them make a round.
    batches_a_round: int
    steps_a_round: int  # Of ours.
    inference_batch: int
    inference_batches: int  # In all.
    inference_rows: int


SIZES = {"cpu": Sizes(16, 1, 4, 16, 24, 2), "cuda": Sizes(32, 24, 24, 128, 40, 64)}


def sorted_batches(view: "TextView", labels: np.ndarray, first_position: int, size: int, count: int) -> list[Rows]:
    """`count` of the length-sorted batches, evenly spaced. The first, to warm up with, is the middle one again."""
    turns = [range(turn, turn + 1) for turn in range(len(labels))]
    order = np.argsort(view.sizes(turns)[:, 0], kind="stable")
    batches = []
    for share in (0.5, *(np.arange(count) + 0.5) / count):
        chosen = order[int(share * (len(order) - size)) :][:size]
        laid = view.lay([view.pieces(turns[turn]) for turn in chosen], size)
        length = int(laid.used.max())
        tokens, positions = np.asarray(laid.tokens)[:, :length], np.asarray(laid.positions)[:, :length]
        mask, read = np.arange(length) < np.asarray(laid.used)[:, None], (np.arange(size), np.zeros(size, int))
        batches.append(Rows(tokens, positions + first_position, mask, read, labels[chosen]))
    return batches


def same_shape(laid: "TextRows", labels: np.ndarray, first_position: int) -> Rows:
    """Our rows, as transformers takes them."""
    tokens, positions, slots, relation, read, turn, _ = map(np.asarray, laid)
    mask = relation[np.arange(len(slots))[:, None, None], slots[:, :, None], slots[:, None]] >= 0
    real = turn >= 0
    return Rows(tokens, positions + first_position, mask[:, None], (real.nonzero()[0], read[real]), labels[turn[real]])


def compare(workdir: str, only: str, rounds: int, files: int, scale: int, folder: Path) -> None:
    import jax

    from benchmarks import ours
    from erc_jax.data.conversation import Conversation
    from erc_jax.data.load import load_data
    from erc_jax.layers import product_dtype
    from erc_jax.settings import TextSettings
    from erc_jax.views.text import TextView
    from erc_jax.views.turns import TurnTable
    from erc_jax.workdir import Workdir

    settings = Workdir(workdir).manifest().settings
    larger = {"max_steps": 0, "epochs": 3 * scale, "batch_size": scale * settings.train.batch_size}
    settings, device = settings.model_copy(update={"train": settings.train.model_copy(update=larger)}), ours.device()
    sizes = SIZES[device]
    corpus, encoder = load_data(settings.data, 0), settings.text_encoders["main"]
    trainer = ours.build_trainer(settings, corpus, folder)
    stored, task, dtype = trainer.stored["main"], trainer.manifest.task, product_dtype(settings.precision)
    assert stored.architecture
    first = stored.architecture.first_position
    print(f"{encoder.name}, {dtype} products")

    def peer(training: bool, batches: Sequence[Sequence[Rows]], compiled: bool = False) -> Contender:
        model = encoder.name, len(task.labels), dtype, device
        return functools.partial(torch_encoder.run, *model, training, compiled, batches)

    def tuned(split: str, size: int, rounds: int, a_round: int) -> Contender:
        table = TurnTable(corpus.splits[split], task)
        view = TextView(table, stored.tokenizer, TextSettings(view="history", piece_tokens=512, row_tokens=512))
        warm, *batches = sorted_batches(view, table.label, first, size, rounds * a_round)
        # On a GPU, each new length costs a choice of kernels.
        return peer(
            split == "train", [batches if device == "cuda" else [warm], *(batches[i::rounds] for i in range(rounds))]
        )

    def step_rows(step: int) -> Rows:
        batch = jax.tree.map(lambda x: x[0], trainer.batches.batch(step, {}))
        return same_shape(batch.rows["main"], batch.turns.label.ravel(), first)

    def inference_rows(conversations: Sequence[Conversation]) -> list[Rows]:
        table = TurnTable(conversations, task)
        view = TextView(table, stored.tokenizer, encoder)
        rows = view.arrange(table.spans, tight=True)
        calls = (rows[i : i + sizes.inference_rows] for i in range(0, len(rows), sizes.inference_rows))
        return [same_shape(view.lay(call, len(call)), table.label, first) for call in calls]

    def size(split: str) -> int:
        return sum(len(each.turns) for each in corpus.splits[split])

    names = ("tuned PyTorch", "transformers, same shapes", "erc_jax")
    if only != "inference":
        steps = [range(i * sizes.steps_a_round, (i + 1) * sizes.steps_a_round) for i in range(1 + rounds)]
        same = peer(True, [list(map(step_rows, each)) for each in steps], compiled=device == "cuda")
        published = tuned("train", scale * sizes.batch, rounds, -(-sizes.batches_a_round // scale))
        training = (published, same, functools.partial(ours.train, settings, corpus, steps))
        show("Training", race(dict(zip(names, training, strict=True)), rounds), 3 * size("train"))
    if only != "training":
        # A round is one file. The whole split is labelled twice, and on a CPU a part of it is enough to warm up with.
        test, rounds = corpus.splits["test"], max(files, 2)
        parts = [test[:: max(files, 4 if device == "cpu" else 1)], *(test[i % files :: files] for i in range(rounds))]
        same = peer(False, list(map(inference_rows, parts)))
        own = functools.partial(ours.predict, workdir, parts)
        inference = (tuned("test", sizes.inference_batch, rounds, sizes.inference_batches // rounds), same, own)
        show("Inference", race(dict(zip(names, inference, strict=True)), rounds), size("test"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--workdir", help="a run of one_pass:meld; by default one is trained for a single step")
    parser.add_argument("--only", choices=("training", "inference"))
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 33), metavar="1..32", help="of training")
    parser.add_argument("--files", type=int, default=1, choices=(1, 2, 4, 8, 24), help="parts to cut the test split in")
    parser.add_argument(
        "--scale", type=int, default=1, choices=(1, 2, 4, 8, 16), help="multiplies the training batches"
    )
    parser.add_argument("--encoder", default="FacebookAI/roberta-base", help="if there is no --workdir")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        workdir = flags.workdir or f"{folder}/run"
        if not flags.workdir:
            erc_jax.train(
                "one_pass:meld",
                workdir,
                {"encoder.name": flags.encoder, "train.max_steps": 1, "data.score_test": False},
            )
        compare(workdir, flags.only, flags.rounds, flags.files, flags.scale, Path(folder) / "encoders")


if __name__ == "__main__":
    main()
