"""The training loop: steps, evaluation on dev, and checkpoints."""

import contextlib
import logging
import math
import sys
from collections.abc import Sequence

import jax
import numpy as np
import tensorboardX
from tqdm import tqdm

from erc_jax import devices, hosts, metrics, trees
from erc_jax.data.conversation import Conversation
from erc_jax.errors import Preempted, UserError
from erc_jax.training.checkpoints import Checkpoints, preemption
from erc_jax.training.step import State
from erc_jax.training.trainer import Trainer
from erc_jax.workdir import Workdir

_log = logging.getLogger(__name__)


def fit(trainer: Trainer, dev: Sequence[Conversation], workdir: Workdir) -> None:
    """Trains from the latest checkpoint to the last step, and leaves in `best` the parameters that dev prefers."""
    batches, settings = trainer.batches, trainer.settings.train
    if workdir.metrics() or _is_over(trainer, workdir):
        return
    trainer.describe()
    checkpoints = Checkpoints(workdir)
    state = checkpoints.latest(trainer.resume) or trainer.initial_state()
    first, spacing = int(state.step), settings.evaluate_every
    ends = {*(range(0, batches.steps, spacing) if spacing else batches.epoch_ends), batches.steps}
    # Off a terminal every redraw is a line in somebody's log.
    redraw, quiet = 0.5 if sys.stderr.isatty() else 30, not hosts.leads()
    bar = tqdm(total=batches.steps, initial=first, unit="step", mininterval=redraw, disable=quiet)
    writer = tensorboardX.SummaryWriter(
        str(workdir.path / "tensorboard"), purge_step=first + 1, write_to_disk=not quiet
    )
    pending: list[tuple[int, jax.Array]] = []
    with bar, contextlib.closing(writer), checkpoints, preemption() as preempted:
        for step in range(first + 1, batches.steps + 1):
            state, loss = trainer.step(state, step - 1)
            pending.append((step, loss))
            stopping = preempted()
            saving = stopping or step % settings.checkpoint_every == 0
            pause = saving or step in ends
            # A loss is read one step late, so that the host lays out the next batch while the device works.
            while len(pending) > (0 if pause else 1):
                number, loss = pending.pop(0)
                if not math.isfinite(value := float(loss)):
                    checkpoints.wait()
                    raise _diverged("loss is", number, workdir)
                writer.add_scalar("train/loss", value, number)
                bar.set_postfix(loss=f"{value:.3f}", refresh=False)
                bar.update()
            if pause:
                checkpoints.wait()
                if not _is_finite(state.params):
                    raise _diverged("weights are", step, workdir)
            if step in ends:
                state = trainer.refresh(state)
                for name, score in _evaluate(trainer, state, dev, workdir).items():
                    writer.add_scalar(f"dev/{name}", score, step)
                state = state._replace(loss_sum=devices.replicate(np.float32(0)))
                if _is_over(trainer, workdir):
                    return
            if saving:
                checkpoints.save(step, state)
            if stopping:
                checkpoints.wait()
                hosts.on_any(False)
                raise Preempted


@jax.jit
def _is_finite(params: trees.Tree) -> jax.Array:
    return jax.numpy.stack([jax.numpy.isfinite(leaf).all() for leaf in jax.tree.leaves(params)]).all()


def _is_over(trainer: Trainer, workdir: Workdir) -> bool:
    history, patience = workdir.history(), trainer.settings.train.patience
    stalled = 0 < patience < len(history) and not any(entry["best"] for entry in history[-patience:])
    return stalled or any(entry["step"] == trainer.batches.steps for entry in history)


def _diverged(what: str, step: int, workdir: Workdir) -> UserError:
    saved = workdir.steps("checkpoints") or workdir.steps("best")
    kept = f"{saved[-1]} is kept; use a new workdir and " if saved else ""
    return UserError(f"the {what} not finite at step {step}; {kept}lower train.learning_rate")


def _evaluate(trainer: Trainer, state: State, dev: Sequence[Conversation], workdir: Workdir) -> dict[str, float]:
    step, history, select = int(state.step), workdir.history(), trainer.manifest.select
    if done := [entry for entry in history if entry["step"] == step]:  # Before the run was interrupted.
        return done[0]["dev"]
    found = trainer.evaluate(state.params, dev)
    scores = found["dev"]
    if unknown := [name for name in select.split("+") if name not in scores]:
        raise UserError(
            f"dev has no metric {unknown[0]!r} to select by; set train.select to one of {', '.join(scores)}"
        )
    best = all(metrics.merit(scores, select) > metrics.merit(entry["dev"], select) for entry in history)
    loss = float(state.loss_sum) / (step - (history[-1]["step"] if history else 0))
    epoch = trainer.batches.epochs_done(step)
    params = devices.fetch(state.params) if best else None

    def record() -> None:
        # In this order, an interruption at any point leaves the history naming a checkpoint that exists.
        if best:
            trees.save(workdir.path / "best" / str(step), params)
        workdir.write_history([*history, {"step": step, "epoch": epoch, "loss": loss, **found, "best": best}])
        if best:
            workdir.keep_only("best", step)

    workdir.change(record)
    shown = ", ".join(f"{name} {scores[name]:.4f}" for name in select.split("+"))
    with tqdm.external_write_mode(sys.stderr):
        _log.info("Epoch %.4g: loss %.4f, dev %s%s", epoch, loss, shown, " (best so far)" if best else "")
    return scores
