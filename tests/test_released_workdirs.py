"""A workdir saved by a released version opens, whole, in this one. The old code comes from git's history."""

import io
import json
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from erc_jax.main import main
from erc_jax.workdir import Workdir
from tests import tiny

RELEASES = {"format 1": "6e9b7aa"}


@pytest.mark.parametrize("commit", RELEASES.values(), ids=RELEASES)
def test_it_scores_reports_compares_and_is_not_trained_again(commit, changes, tmp_path, capsys):
    archive = subprocess.run(["git", "archive", commit], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the source has no git history back to {commit}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as source:
        source.extractall(tmp_path / "old", filter="data")
    folder = tmp_path / "run"
    train = ["--config=custom", f"--workdir={folder}", *tiny.flags(changes | {"train.max_steps": 4})]
    subprocess.run(
        [sys.executable, "-m", "erc_jax.main", *train], cwd=tmp_path / "old", check=True, capture_output=True
    )
    assert not list(folder.glob("held_out/*.npz"))  # So it was the old code that ran.
    saved = Workdir(folder).metrics()

    assert main(["--mode=eval", f"--workdir={folder}"]) == 0
    found = json.loads(capsys.readouterr().out)["test"]
    assert {name: found[name] for name in saved["test"]} == pytest.approx(saved["test"], abs=1e-6)
    assert main(train) == 0
    assert json.loads(capsys.readouterr().out) == saved
    assert main(["--mode=report", f"--workdir={folder}"]) == 0
    assert main(["--mode=compare", f"--workdir={folder}", f"--against={folder}"]) == 0
