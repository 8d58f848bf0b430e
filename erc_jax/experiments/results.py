"""What finished runs predicted."""

from pathlib import Path

import numpy as np

import erc_jax
from erc_jax.errors import UserError
from erc_jax.workdir import Workdir


def runs_in(folder: str | Path) -> list[Workdir]:
    """A workdir, or the workdirs directly inside a folder."""
    if "://" in str(folder):
        return [Workdir(folder)]
    path = Path(folder).expanduser()
    found = sorted(path.glob("manifest.json")) or sorted(path.glob("*/manifest.json"))
    if not found:
        raise UserError(f"{folder} is neither a workdir nor a folder of them, such as one group of a sweep")
    return [Workdir(each.parent) for each in found]


def predictions(workdir: Workdir, split: str) -> dict[str, np.ndarray]:
    """What `Predictor.judge` gives for a split, made again if the workdir does not have it."""
    if split not in workdir.scored_splits():
        raise UserError(f"{workdir} has not scored {split}; choose --split=dev, or train again with data.score_test")
    return workdir.predictions(split) or erc_jax.load(workdir.path).judge(workdir.held_out(split))[1]
