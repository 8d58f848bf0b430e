"""Which turns make up each batch of an epoch. A plan depends only on the data, the settings and its generator."""

from collections.abc import Iterator

import numpy as np

from erc_jax.settings import TrainSettings
from erc_jax.views.packing import first_fit, pack
from erc_jax.views.text import TextView
from erc_jax.views.turns import TurnTable

Spans = list[range]  # Consecutive turns of one conversation each.


def plan_epoch(
    table: TurnTable, view: TextView | None, whole: bool, settings: TrainSettings, generator: np.random.Generator
) -> list[Spans]:
    """Batches that score every turn with a target once.

    Args:
      table: The training turns.
      view: The view of the first trained encoder, if there is one. Its rows are the unit `rows`.
      whole: Whether the context model reads conversations, so that rows are best filled with whole ones.
      settings: The batch's size and unit.
      generator: The epoch's own.
    """
    unit, size = settings.batch_unit, settings.batch_size
    spans = [table.whole(i) for i in range(len(table.bounds) - 1)]
    if view and view.window_turns and not whole:
        parts = [list(_cut(span, view, generator)) for span in spans]
        groups = parts if unit == "conversations" else [[span] for each in parts for span in each]
    elif unit == "turns" or (unit == "rows" and not whole):
        groups = [[range(turn, turn + 1)] for turn in range(len(table))]
    else:
        groups = [[span] for span in spans]
    groups = [[span for span in each if table.has_target[span.start : span.stop].any()] for each in groups]
    groups = [groups[i] for i in generator.permutation(len(groups)) if groups[i]]
    spans = [span for each in groups for span in each]

    if unit == "conversations":
        return [[span for each in groups[i : i + size] for span in each] for i in range(0, len(groups), size)]
    if unit == "turns":
        bins = [
            [start + item for item in items]
            for start in range(0, len(spans), 16 * size)
            for items in first_fit([(len(span), 0) for span in spans[start : start + 16 * size]], (size, 0))
        ]
        return [[spans[item] for item in items] for items in bins]
    assert view is not None
    # A conversation's pieces fall into rows less tightly than single pieces do, so leave them some room.
    capacity = [int(0.9 * size * each) for each in view.capacity] if whole else view.capacity
    bins = pack(view.sizes(spans), capacity)
    bins, size = [bins[i] for i in generator.permutation(len(bins))], 1 if whole else size
    return [[spans[item] for items in bins[i : i + size] for item in items] for i in range(0, len(bins), size)]


def _cut(turns: range, view: TextView, generator: np.random.Generator) -> Iterator[range]:
    """Cuts a conversation into spans that fit a row, at places that differ from epoch to epoch."""
    start = turns.start
    while start < turns.stop:
        stop = start + 1
        while stop < turns.stop and view.fits(range(start, stop + 1)):
            stop += 1
        if start == turns.start and stop < turns.stop:
            stop = int(generator.integers((start + stop + 1) // 2, stop + 1))
        yield range(start, stop)
        start = stop
