"""Chooses what to show of a list too long for the page."""

from collections.abc import Sequence


def evenly_spaced[T](items: Sequence[T], limit: int) -> list[T]:
    """At most `limit` items, in order, the first and last among them. `limit` is at least 2."""
    if len(items) <= limit:
        return list(items)
    return [items[index * (len(items) - 1) // (limit - 1)] for index in range(limit)]
