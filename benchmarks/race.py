"""Times contenders in turn, each in a process of its own, so that noise hits all alike and memory is their own."""

import contextlib
import dataclasses
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor

from erc_jax.allocator import keep_freed_memory

# Sets up, yields 0, and then for each round does its work and yields how many turns that was.
Contender = Callable[[], Iterator[int]]
_own: Iterator[int]
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # The contenders share a GPU.


@dataclasses.dataclass(frozen=True)
class Result:
    start_up: float  # Seconds to import, load and tokenise.
    warm_up: float  # Seconds by which the first round, with any compilation, took longer than its turns would later.
    rate: float  # Turns a second.
    gigabytes: float  # Of the host's memory.

    def whole(self, turns: int) -> float:
        """The seconds that a job of this size would take from a cold start."""
        return self.start_up + self.warm_up + turns / self.rate


def _enter(contender: Contender, cache: str) -> None:
    global _own
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache
    os.environ |= {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    keep_freed_memory()  # As the command line does. It speeds PyTorch up too.
    _own = contender()


def _advance() -> int:
    return next(_own)


def _peak_gigabytes() -> float:
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    # Linux's `ru_maxrss` starts at the parent's.
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e9


def race(contenders: Mapping[str, Contender], rounds: int) -> dict[str, Result]:
    """Runs a round to warm up, with an empty compilation cache, and then `rounds` more."""
    with contextlib.ExitStack() as stack:
        cache, spawn = stack.enter_context(tempfile.TemporaryDirectory()), multiprocessing.get_context("spawn")
        pools = {
            name: stack.enter_context(ProcessPoolExecutor(1, spawn, _enter, (each, cache)))
            for name, each in contenders.items()
        }
        laps: dict[str, list[tuple[int, float]]] = {name: [] for name in pools}
        for _ in range(2 + rounds):
            for name, pool in pools.items():
                start = time.perf_counter()
                turns = pool.submit(_advance).result()
                laps[name].append((turns, time.perf_counter() - start))
        results = {}
        for name, ((_, start_up), (turns, first), *rest) in laps.items():
            rate = sum(each[0] for each in rest) / sum(each[1] for each in rest)
            peak = pools[name].submit(_peak_gigabytes).result()
            results[name] = Result(start_up, max(first - turns / rate, 0), rate, peak)
        return results


def show(title: str, results: Mapping[str, Result], turns: int) -> None:
    """Prints a Markdown table, with each speed as a multiple of the first contender's."""
    base = next(iter(results.values()))
    print(f"\n| {title} | turns/s | ratio | peak GB | start-up s | warm-up s | ratio for {turns:,} turns, cold |")
    print("|-" * 7 + "|")
    for name, each in results.items():
        print(
            f"| {name} | {each.rate:,.1f} | {each.rate / base.rate:.2f} | {each.gigabytes:.1f} | {each.start_up:.0f} "
            f"| {each.warm_up:.0f} | {base.whole(turns) / each.whole(turns):.2f} |",
            flush=True,
        )
