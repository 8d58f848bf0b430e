"""Checkpoints to resume from: written while training goes on, and at once when the machine is to be taken away."""

import contextlib
import itertools
import logging
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
from jax.experimental import multihost_utils

from erc_jax import devices, hosts, trees
from erc_jax.errors import Preempted, UserError
from erc_jax.training.step import State
from erc_jax.workdir import Workdir

_log = logging.getLogger(__name__)
_KEPT = 2  # So that a damaged one costs only the steps since the one before.
_asked = itertools.count()  # The hosts agree on a moment by counting how often they have asked.


class Checkpoints:
    """A checkpoint holds whole arrays, so any mesh can resume it. Leaving the context waits for the last write."""

    def __init__(self, workdir: Workdir) -> None:
        self._workdir, self._writer = workdir, ThreadPoolExecutor(1)
        self._writing: Future | None = None
        self._good: list[int] = []

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, *_: object) -> None:
        with self._writer:
            self.wait()

    def latest(self, read: Callable[[Path], State]) -> State | None:
        """The newest that `read` accepts."""
        saved = self._workdir.steps("checkpoints")
        for path in reversed(saved):
            try:
                state = read(path)
            except UserError as error:
                if path == saved[0]:
                    raise UserError(f"{error}; remove {path.parent} to train from the start") from None
                _log.warning("%s. Trying the one before.", error)
                continue
            _log.info("Resuming from step %s.", path.name)
            self._good = [int(path.name)]
            return state
        return None

    def save(self, step: int, state: State) -> None:
        self.wait()
        # Copied, since the next step overwrites the state in place.
        arrays = jax.tree.map(lambda x: np.array(devices.fetch(x)), state)
        if hosts.leads():
            self._writing = self._writer.submit(self._write, step, arrays)

    def wait(self) -> None:
        """Raises what the write in progress raises."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result()

    def _write(self, step: int, arrays: State) -> None:
        trees.save(self._workdir.path / "checkpoints" / str(step), arrays)
        self._good = [*self._good, step][-_KEPT:]
        self._workdir.keep_only("checkpoints", *self._good)
        self._workdir.publish()


@contextlib.contextmanager
def preemption() -> Iterator[Callable[[], bool]]:
    """Yields a function to call after each step. It is true, on all hosts at once, after any of them gets SIGTERM."""
    if jax.distributed.is_initialized():  # JAX has then taken the signal over.
        yield lambda: multihost_utils.reached_preemption_sync_point(next(_asked))
    elif threading.current_thread() is not threading.main_thread():
        yield lambda: False
    else:
        notice = threading.Event()
        before = signal.signal(signal.SIGTERM, lambda *_: notice.set())
        try:
            yield notice.is_set
        finally:
            signal.signal(signal.SIGTERM, before)
        if notice.is_set():  # It came after the last step.
            raise Preempted
