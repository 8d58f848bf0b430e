"""Which turns make up each batch of an epoch. A plan depends only on the data, the settings and its generator."""

import collections
from collections.abc import Iterator
from typing import Literal

import numpy as np

from erc_jax.settings import TrainSettings
from erc_jax.views.packing import first_fit, pack, round_up
from erc_jax.views.pieces import PieceView
from erc_jax.views.turns import TurnTable

Spans = list[range]  # Consecutive turns of one conversation each.
# What scoring a turn asks of the view: the turn alone; the turn, with others read cheaply elsewhere; its conversation.
Need = Literal["turn", "neighbours", "conversation"]


def plan_epoch(
    table: TurnTable,
    wanted: np.ndarray,
    view: PieceView | None,
    need: Need,
    settings: TrainSettings,
    generator: np.random.Generator,
) -> list[Spans]:
    """Batches that hold every `wanted` turn once, or a balanced draw. The unit `rows` counts `view`'s."""
    unit, size = settings.batch_unit, settings.batch_size
    if settings.balance:
        return _draw(table, wanted, settings, generator)
    if unit == "turns" and not (view and view.window_turns and need == "turn"):
        order = generator.permutation(len(table))
        batches = _in_batches(order[wanted[order]], size)
        return [batches[i] for i in generator.permutation(len(batches))] if need != "turn" else batches
    spans = table.spans
    if view and view.window_turns and need == "turn":
        parts = [list(_cut(span, view, generator)) for span in spans]
        groups = parts if unit == "conversations" else [[span] for each in parts for span in each]
    elif unit == "rows" and need == "turn":
        groups = [[range(turn, turn + 1)] for turn in range(len(table))]
    else:
        groups = [[span] for span in spans]
    groups = [[span for span in each if wanted[span.start : span.stop].any()] for each in groups]
    groups = [groups[i] for i in generator.permutation(len(groups)) if groups[i]]
    spans = [span for each in groups for span in each]

    if unit == "conversations":
        batches = _deal(groups, size)
    elif unit == "turns":
        pools = (spans[start : start + 16 * size] for start in range(0, len(spans), 16 * size))
        batches = [
            [pool[i] for i in each] for pool in pools for each in first_fit([(len(s), 0) for s in pool], (size, 0))
        ]
    elif view is None:
        raise ValueError("rows need a view")
    elif need == "neighbours":
        batches = list(_stream([[t for t in span if wanted[t]] for span in spans], view, size))
    elif need == "conversation":
        # A conversation's pieces fall into rows less tightly than single pieces do, so leave them some room.
        bins = pack(view.sizes(spans), [int(0.9 * size * each) for each in view.capacity])
        batches = [[spans[i] for i in each] for each in bins]
    else:
        rows = pack(view.sizes(spans), view.capacity)
        rows = [rows[i] for i in generator.permutation(len(rows))]
        batches = [[spans[i] for row in rows[at : at + size] for i in row] for at in range(0, len(rows), size)]
    return [batches[i] for i in generator.permutation(len(batches))] if need != "turn" else batches


def _in_batches(turns: np.ndarray, size: int) -> list[Spans]:
    spans = [range(turn, turn + 1) for turn in turns.tolist()]
    return [spans[start : start + size] for start in range(0, len(spans), size)]


def _draw(table: TurnTable, wanted: np.ndarray, settings: TrainSettings, generator: np.random.Generator) -> list[Spans]:
    """Full batches of turns drawn with replacement, about as many as are wanted. The tied turns are one class."""
    turns = np.flatnonzero(wanted)
    _, own, sizes = np.unique(table.label[turns], return_inverse=True, return_counts=True)
    chances, count = sizes[own] ** -settings.balance, round_up(len(turns), settings.batch_size)
    return _in_batches(generator.choice(turns, count, p=chances / chances.sum()), settings.batch_size)


def _cut(turns: range, view: PieceView, generator: np.random.Generator) -> Iterator[range]:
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


def _deal(groups: list[Spans], size: int) -> list[Spans]:
    """Deals conversations by length, there and back, so that batches have about as many turns and little padding."""
    count = -(-len(groups) // size)
    groups = sorted(groups, key=lambda each: -sum(map(len, each))) if size > 1 else groups
    hands = (groups[i :: 2 * count] + groups[2 * count - 1 - i :: 2 * count] for i in range(count))
    return [[span for each in hand for span in each] for hand in hands]


def _stream(conversations: list[list[int]], view: PieceView, rows: int) -> Iterator[Spans]:
    """Fills each batch's rows with the next turns of a few conversations, and leaves the rest for the next batch."""
    waiting = collections.deque(map(collections.deque, conversations))
    while waiting:
        batch: Spans = []
        unfinished: list[collections.deque[int]] = []
        room = np.array([view.capacity] * rows)
        while waiting and len(unfinished) < 2:
            turns = waiting.popleft()
            while turns:
                span = range(turns[0], turns[0] + 1)
                fits = (room >= (needed := view.sizes([span])[0])).all(1)
                if batch and not fits.any():
                    unfinished.append(turns)
                    break
                room[fits.argmax()] -= needed
                batch.append(span)
                turns.popleft()
        waiting.extendleft(reversed(unfinished))
        yield batch
