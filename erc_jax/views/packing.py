"""Bin packing, for tokens into rows and conversations into lanes."""

from collections.abc import Sequence

import numpy as np

# Packing this many items at a time fills rows almost as well as packing all at once, in linear time.
_POOL = 256


def first_fit(sizes: Sequence[Sequence[int]] | np.ndarray, capacity: Sequence[int]) -> list[list[int]]:
    """Puts each item, in order, into the first bin with room in both dimensions. An oversized one gets its own bin."""
    bins: list[list[int]] = []
    room: list[tuple[int, int]] = []
    for item, (first, second) in enumerate(np.asarray(sizes).tolist()):
        chosen = next((i for i, (a, b) in enumerate(room) if first <= a and second <= b), len(bins))
        if chosen == len(bins):
            bins.append([])
            room.append((capacity[0], capacity[1]))
        bins[chosen].append(item)
        room[chosen] = (room[chosen][0] - first, room[chosen][1] - second)
    return bins


def pack(sizes: np.ndarray, capacity: Sequence[int]) -> list[list[int]]:
    """Packs tightly, largest first among neighbours. `first_fit` on the items in the order returned does as well."""
    bins = []
    for start in range(0, len(sizes), _POOL):
        order = start + np.argsort(-sizes[start : start + _POOL, 0], kind="stable")
        bins += [order[items].tolist() for items in first_fit(sizes[order], capacity)]
    return bins


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def power_of_two(size: int) -> int:
    """The least power of two that is at least `size`."""
    return 1 << max(int(size) - 1, 0).bit_length()


def ladder(size: int) -> int:
    """The least of 1, 2, 3, 4, 6, 8, 12, ... that is at least `size`: few shapes to compile, and little padding."""
    power = power_of_two(size)
    return power * 3 // 4 if power > 2 and size <= power * 3 // 4 else power
