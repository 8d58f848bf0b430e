"""The launch scripts, against stand-ins. No real gcloud or Slurm is ever on their PATH first."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from erc_jax.workdir import Workdir
from tests import tiny
from tests.cluster import finish, wait_for
from tests.launch.stand_ins import workers

ROOT = Path(__file__).parents[2]
AWKWARD = "it's $(touch made) `x` ; \\ \"&"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the workers need flock and setsid")


@pytest.fixture
def launch(tmp_path, write):
    modules = {name: f"tests.launch.stand_ins {name}" for name in ("gcloud", "uv", "sbatch", "srun", "scontrol")}
    for name, module in (modules | {"erc-jax": "tests.cluster"}).items():
        write(f"bin/{name}", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m {module} "$@"\n').chmod(0o755)
    own = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT), "CLOUD": str(tmp_path)}
    own |= {"BUCKET": str(tmp_path), "ERC_JAX_POLL_SECONDS": "0", "JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"}

    def start(script, *words, stdin=subprocess.DEVNULL):
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [ROOT / "launch" / script, *words], env=os.environ | own, cwd=tmp_path, text=True, **pipes
        )

    yield start
    signal_all(workers(tmp_path), "kill")


def signal_all(processes, how):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            getattr(each, how)()


@pytest.fixture
def flags(changes, tmp_path):
    train = shutil.copy(changes["data.train"], tmp_path / f"{AWKWARD}.csv")
    return ["--config=custom", *tiny.flags(changes | {"data.train": train, "train.checkpoint_every": 3})]


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="install shellcheck")
def test_shellcheck():
    subprocess.run(["shellcheck", "-x", *(ROOT / "launch").glob("*.sh")], cwd=ROOT, check=True)


def test_a_spot_pod_is_made_again_and_the_run_finishes(launch, flags, tmp_path):
    process = launch("tpu.sh", "resume", "pod", "--spot", "--queued", "--", *flags, "--workdir=gs://bucket/run")
    index = tmp_path / "bucket/run/.index.json"
    assert wait_for(lambda: index.exists() and "checkpoints/" in index.read_text(), process), process.communicate()
    (tmp_path / "state").write_text("PREEMPTED")
    signal_all(workers(tmp_path), "kill")
    [(out, err)] = finish([process])
    assert "Resuming from step" in out
    assert err.count("Billing for the v4-8 starts") == 2
    assert Workdir(tmp_path / "bucket/run").metrics()["test"]["weighted_f1"] > 0.8
    assert not list(tmp_path.rglob("made"))

    finish([launch("tpu.sh", "delete", "pod", "--queued")], 2)
    assert (tmp_path / "state").exists()
    asked = launch("tpu.sh", "delete", "pod", "--queued", stdin=subprocess.PIPE)
    asked.communicate("pod\n")
    assert not (tmp_path / "state").exists()


def test_a_mistake_in_the_flags_is_not_tried_again(launch, tmp_path):
    [(out, _)] = finish([launch("tpu.sh", "resume", "one", "--", "--config=missing", "--workdir=gs://bucket/run")], 2)
    assert "there is no config missing" in out
    assert (tmp_path / "calls").read_text().count("tpu-vm scp") == 1


def test_a_slurm_job_on_two_nodes_is_preempted_and_finishes(launch, flags, tmp_path):
    finish([launch("slurm.sh", "prepare", "--", *flags)])
    process = launch("slurm.sh", "run", "--nodes=2", "--time=5", "--offline", "--", *flags, "--workdir=run")
    assert wait_for(lambda: Workdir(tmp_path / "run").steps("checkpoints"), process), process.communicate()
    signal_all([each for each in workers(tmp_path) if each.cmdline()[1:3] == ["-m", "tests.cluster"]], "terminate")
    [(_, err)] = finish([process])
    assert "Resuming from step" in err
    assert json.loads((tmp_path / "run/metrics.json").read_text())["test"]["weighted_f1"] > 0.8


def test_a_sweep_is_a_job_array(launch, flags, tmp_path):
    more = ["--sweep.seed=0,1", "--config.train.max_steps=1", "--workdir=sweep"]
    [(_, err)] = finish([launch("slurm.sh", "sweep", "--parts=2", "--", *flags, *more)])
    assert err.count("Run 1 of 1") == err.count("Training on") == 2
    assert "| 0, 1 |" in (tmp_path / "sweep/sweep.md").read_text()


@pytest.mark.parametrize(
    "words", [["tpu.sh", "resume", "pod"], ["tpu.sh", "delete", "pod"], ["slurm.sh", "run"], ["slurm.sh", "sweep"]]
)
def test_a_dry_run_only_prints_and_there_is_help(words, launch, tmp_path):
    [(out, _)] = finish([launch(*words, "--dry-run", "--", "--workdir=gs://bucket/run", f"--config={AWKWARD}")])
    assert {shlex.split(out)[0]} <= {"gcloud", "sbatch"}
    assert [path.name for path in tmp_path.iterdir()] == ["bin"]
    assert "--dry-run" in finish([launch(words[0], "--help")])[0][0]
