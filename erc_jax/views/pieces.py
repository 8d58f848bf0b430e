"""What the views of text and of speech share: a turn is one or more pieces, and pieces are packed into rows."""

import abc
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from erc_jax.views.packing import first_fit, pack


class PieceView(abc.ABC):
    """A token is a word piece or a stack of frames. Each piece has a slot of its row; the last slot is for padding."""

    window_turns = 0  # How many earlier turns a turn sees.
    row_tokens: int
    row_slots: int

    def __init__(self, counts: Int[np.ndarray, " turns"], lengths: Int[np.ndarray, " pieces"]) -> None:
        """Takes each turn's number of pieces, and each piece's number of tokens."""
        self._first_piece = np.concatenate([[0], np.cumsum(counts)])
        self._turn = np.repeat(np.arange(len(counts)), counts)
        self._length, self._before = lengths, np.concatenate([[0], np.cumsum(lengths)])

    @property
    def capacity(self) -> tuple[int, int]:
        return self.row_tokens, self.row_slots - 1

    @abc.abstractmethod
    def lay(self, rows: Sequence[Sequence[int]], count: int) -> Any:
        """Arrays for rows of piece numbers, filled up to `count` with masked rows. `turn` has each slot's turn."""

    def pieces(self, turns: range) -> range:
        return range(self._first_piece[turns.start], self._first_piece[turns.stop])

    def sizes(self, spans: Sequence[range]) -> Int[np.ndarray, "spans 2"]:
        """The tokens and the pieces in each span of turns."""
        start, stop = self._first_piece[np.array([(span.start, span.stop) for span in spans], int).reshape(-1, 2).T]
        return np.stack([self._before[stop] - self._before[start], stop - start], 1)

    def tokens(self, turns: range) -> int:
        pieces = self.pieces(turns)
        return int(self._before[pieces.stop] - self._before[pieces.start])

    def fits(self, turns: range) -> bool:
        return self.tokens(turns) <= self.row_tokens and len(self.pieces(turns)) < self.row_slots

    def runs(self, spans: Iterable[range]) -> Iterator[list[int]]:
        """Cuts the pieces of spans of turns, taken in order, into the longest runs that fit a row."""
        run: list[int] = []
        room = self.row_tokens
        for piece in itertools.chain.from_iterable(map(self.pieces, spans)):
            if self._length[piece] > room or len(run) == self.row_slots - 1:
                yield run
                run, room = [], self.row_tokens
            run.append(piece)
            room -= self._length[piece]
        if run:
            yield run

    def arrange(self, spans: Sequence[range], tight: bool = False) -> list[list[int]]:
        """Rows of piece numbers for spans of turns, in the order given or, if `tight`, largest first.

        A span that overflows a row is cut.
        """
        if not self.window_turns:
            spans = [range(turn, turn + 1) for span in spans for turn in span]
        runs = [run for span in spans for run in self.runs([span])]
        sizes = [(self._before[run[-1] + 1] - self._before[run[0]], len(run)) for run in runs]
        bins = (pack if tight else first_fit)(np.array(sizes), self.capacity)
        return [[piece for item in items for piece in runs[item]] for items in bins]
