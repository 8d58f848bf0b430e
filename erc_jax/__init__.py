"""Emotion recognition in conversations. docs/python.md has examples."""

from typing import TYPE_CHECKING, Any

from erc_jax.errors import UserError

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from ml_collections import ConfigDict

    from erc_jax.inference.predictor import Predictor

__all__ = ["UserError", "load", "train"]


def train(
    config: str | ConfigDict, workdir: str | Path, changes: Mapping[str, Any] | None = None
) -> dict[str, dict[str, float]]:
    """Trains or resumes, and returns the scores by split. `changes` sets dotted keys, such as `train.epochs`."""
    from erc_jax.config import to_settings

    settings = to_settings(config, changes)
    from erc_jax.training import run

    return run.train(settings, workdir)


def load(workdir: str | Path, *, precision: str = "", batch_rows: int = 0) -> Predictor:
    """Opens a trained model. It needs nothing outside the workdir."""
    from erc_jax.inference import predictor

    return predictor.load(workdir, precision=precision, batch_rows=batch_rows)
