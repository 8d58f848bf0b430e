"""gcloud, uv, sbatch, srun and scontrol, as programs that start local workers. The state is under $CLOUD."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil

from tests.cluster import free_port

CLOUD = Path(os.environ.get("CLOUD", ""))


def parse(words, *switches, **more):
    """Refuses any flag that is not listed. Those in `more` take a value, and are required if true."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for name in switches:
        parser.add_argument(f"--{name}", action="store_true")
    for name, required in more.items():
        parser.add_argument(f"--{name.replace('_', '-')}", required=required)
    return parser.parse_args(words)


def workers(folder):
    """The processes that this stand-in's workers have started."""
    return [
        each
        for each in psutil.process_iter(["environ"])
        if (each.info["environ"] or {}).get("WORKER_OF") == str(folder)
    ]


def gcloud(_compute, _tpus, group, verb, *words):
    state, queued = CLOUD / "state", group == "queued-resources"
    flags = [word for word in words if word.startswith("--")]
    with open(CLOUD / "calls", "a") as calls:
        print(group, verb, file=calls)
    if verb == "create":
        version = {"node_id": True, "runtime_version": True} if queued else {"version": True}
        parse(flags, "spot", zone=True, accelerator_type=True, **version)
        assert not state.exists()
        for worker in range(2):
            (CLOUD / "tpu" / str(worker)).mkdir(parents=True)
        state.write_text("READY")
    elif verb == "delete":
        parse(flags, "quiet", *["force"] * queued, zone=True)
        shutil.rmtree(CLOUD / "tpu")
        state.unlink()
    elif verb == "list":
        parse(flags, zone=True, filter=True, format=True)
        now = state.read_text() if state.exists() else ""
        print({"READY": "ACTIVE", "PREEMPTED": "SUSPENDED"}.get(now, "") if queued else now)
    elif verb == "scp":
        parse(flags, zone=True, worker=True)
        for home in (CLOUD / "tpu").iterdir():
            shutil.copy(words[0], home)
    else:
        asked, address, started = parse(flags, zone=True, worker=True, command=True), f"127.0.0.1:{free_port()}", []
        for worker in range(2) if asked.worker == "all" else [int(asked.worker)]:
            home = CLOUD / "tpu" / str(worker)
            own = {"HOME": str(home), "ERC_JAX_CACHE": str(home / "cache"), "WORKER_OF": str(CLOUD)}
            own["ERC_JAX_HOSTS"] = f"{address},2,{worker}"
            started.append(subprocess.Popen(asked.command, shell=True, cwd=home, env=os.environ | own))
        return max(255 if each.wait() < 0 else each.returncode for each in started)


def uv(verb, *_):
    if verb == "pip":
        Path(".venv/bin").mkdir(parents=True, exist_ok=True)
        shutil.copy(shutil.which("erc-jax"), ".venv/bin")


def sbatch(*words):
    names = (
        "job_name",
        "open_mode",
        "ntasks_per_node",
        "gpus_per_node",
        "array",
        "dependency",
        "kill_on_invalid_dep",
        "time",
    )
    asked = parse(words, "parsable", "requeue", wrap=True, nodes=True, **dict.fromkeys(names, False))
    job = free_port() % 10000
    for task in range(int((asked.array or "0").split("-")[-1]) + 1):
        own = {"SLURM_JOB_ID": str(job), "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_NTASKS": asked.nodes}
        own |= {"SLURM_ARRAY_TASK_ID": str(task), "WORKER_OF": str(CLOUD)}
        while (status := subprocess.call(["sh", "-c", asked.wrap], env=os.environ | own, stdout=sys.stderr)) == 143:
            assert asked.requeue
        if status:
            return status
    print(job)


def srun(*words):
    signal.signal(signal.SIGTERM, lambda *_: None)
    words, tasks = [word for word in words if word != "--kill-on-bad-exit=1"], range(int(os.environ["SLURM_NTASKS"]))
    started = [subprocess.Popen(words, env=os.environ | {"SLURM_PROCID": str(task)}) for task in tasks]
    return max([each.wait() for each in started])


def scontrol(*_):
    print("127.0.0.1\n127.0.0.1")


if __name__ == "__main__":
    sys.exit(globals()[sys.argv[1]](*sys.argv[2:]))
