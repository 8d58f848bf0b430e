"""Real processes on loopback, and a stand-in for Cloud Storage. As a program it is erc-jax, with gs:// in $BUCKET."""

import os
import socket
import subprocess
import sys
import time

import fsspec
from fsspec.implementations.local import LocalFileSystem

from tests import tiny


class FolderBucket(LocalFileSystem):
    def __init__(self, **_):
        super().__init__(auto_mkdir=True)

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).replace("gs://", os.environ["BUCKET"] + "/"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def start(config, workdir, changes, **environment):
    command = [
        sys.executable,
        "-m",
        "tests.cluster",
        f"--config={config}",
        f"--workdir={workdir}",
        *tiny.flags(changes),
    ]
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "TPU_SKIP_MDS_QUERY": "1"} | environment
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def start_two(config, workdir, changes, **environment):
    address = f"127.0.0.1:{free_port()}"
    return [start(config, workdir, changes, ERC_JAX_HOSTS=f"{address},2,{i}", **environment) for i in range(2)]


def finish(processes, status=0, seconds=300):
    """What each printed, once all have ended with `status`, or with any failure if that is None."""
    try:
        printed = [each.communicate(timeout=seconds) for each in processes]
    finally:
        for each in processes:
            each.kill()
    for each, (_, err) in zip(processes, printed, strict=True):
        assert each.returncode != 0 if status is None else each.returncode == status, err[-3000:]
    return printed


def wait_for(condition, *processes):
    """Whether it came true while the processes ran."""
    deadline = time.monotonic() + 300
    while not (met := condition()) and all(each.poll() is None for each in processes) and time.monotonic() < deadline:
        time.sleep(0.002)
    return bool(met)


if __name__ == "__main__":
    from erc_jax.main import run

    fsspec.register_implementation("gcs", FolderBucket, clobber=True)
    run()
