"""A view of text reads each turn as one or more pieces, and packs pieces into rows under a mask."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Int

from erc_jax.settings import TextSettings
from erc_jax.views.inputs import view_inputs
from erc_jax.views.packing import power_of_two
from erc_jax.views.pieces import PieceView
from erc_jax.views.tokenizer import Tokenizer
from erc_jax.views.turns import TurnTable

_SHORTEST_ROW = 128


class TextRows(NamedTuple):
    """Pieces packed into rows. Each piece has a slot of its row; the last slot is for padding, cached pieces follow."""

    tokens: Int[Array, "rows length"]
    positions: Int[Array, "rows length"]
    slots: Int[Array, "rows cached+length"]
    relation: Int[Array, "rows slots key_slots"]  # 2 × distance, plus 1 for another speaker. -1 if out of sight.
    read: Int[Array, "rows slots"]  # The token that holds each piece's vector.
    turn: Int[Array, "rows slots"]  # The turn that each piece belongs to, or -1.
    used: Int[Array, " rows"]  # Tokens before the padding.


class TextView(PieceView):
    """The pieces of a table's turns, and the rows made of them."""

    def __init__(
        self, table: TurnTable, tokenizer: Tokenizer, settings: TextSettings, texts: Sequence[str] | None = None
    ) -> None:
        """`texts` take the place of the turns' own."""
        inputs = view_inputs(table, texts or [turn.text for turn in table.turns], tokenizer, settings)
        self._ids, begin, end, self._opening, self._closing, self._read, cut = inputs
        self.tokens_cut = np.zeros_like(end) if cut is None else cut
        opens, frame = table.bounds[table.conversation], len(self._opening) + len(self._closing)
        room = settings.piece_tokens - frame

        counts = np.maximum(-((begin - end) // room), 1)
        turn = np.repeat(np.arange(len(table)), counts)
        piece = np.arange(len(turn))
        # Equal parts, so that no scrap of a word or two weighs as much as a full piece in the turn's mean.
        part, length = piece - (np.cumsum(counts) - counts)[turn], (end - begin)[turn]
        self._begin = begin[turn] + length * part // counts[turn]
        self._end = begin[turn] + length * (part + 1) // counts[turn]
        super().__init__(counts, self._end - self._begin + frame)
        self._speaker = table.speaker[turn]

        self.window_turns, self.window_tokens = settings.window
        by_tokens = np.searchsorted(self._before, self._before[:-1] - self.window_tokens)
        by_turns = np.maximum(piece - self.window_turns, self._first_piece[opens[turn]])
        self._first_seen = np.minimum(np.maximum(by_tokens, by_turns), piece)

        # Attention's cost grows with the row, so pieces that see nothing else get the shortest row that holds them.
        snug = max(power_of_two(self._length.max(initial=1)), _SHORTEST_ROW)
        self.row_tokens = settings.row_tokens if self.window_turns else min(settings.row_tokens, snug)
        self.row_slots = self.row_tokens // 8 if cut is None else min(self.row_tokens // 8, 16)

    def lay(self, rows: Sequence[Sequence[int]], count: int, cached: bool = False) -> TextRows:
        """Arrays for rows of piece numbers, filled up to `count` with masked rows.

        If `cached`, a row is one of `runs`, and the cache ends with the run before it.
        """
        cache_tokens, cache_slots = (self.window_tokens, self.window_turns) if cached else (0, 0)
        padding = self.row_slots - 1
        tokens, positions = np.zeros((2, count, self.row_tokens), np.int32)
        slots = np.full((count, cache_tokens + self.row_tokens), padding, np.int32)
        held = np.full((count, self.row_slots + cache_slots), -1)
        read, used = np.zeros((count, self.row_slots), np.int32), np.zeros(count, np.int32)
        for r, row in enumerate(rows):
            if not row:
                continue
            earlier = np.arange(self._first_seen[row[0]] if cached else row[0], row[0])
            held[r, : len(row)], held[r, self.row_slots :][: len(earlier)] = row, earlier
            lengths = self._length[row]
            starts, used[r] = np.cumsum(lengths) - lengths, lengths.sum()
            parts = ((self._opening, self._ids[self._begin[p] : self._end[p]], self._closing) for p in row)
            tokens[r, : used[r]] = np.concatenate(list(itertools.chain.from_iterable(parts)))
            positions[r, : used[r]] = np.arange(used[r]) - np.repeat(starts, lengths)
            read[r, : len(row)] = starts + self._read % lengths
            cached_slots = np.repeat(self.row_slots + np.arange(len(earlier)), self._length[earlier])
            slots[r, cache_tokens - len(cached_slots) : cache_tokens] = cached_slots
            slots[r, cache_tokens:][: used[r]] = np.repeat(np.arange(len(row)), lengths)

        query, key = held[:, : self.row_slots, None], held[:, None, :]
        visible = (key >= self._first_seen[query]) & (key <= query)
        relation = np.where(visible, 2 * (query - key) + (self._speaker[query] != self._speaker[key]), -1)
        relation[:, padding, padding] = 0
        turn = np.where(query >= 0, self._turn[query], -1)[..., 0]
        return TextRows._make((tokens, positions, slots, relation.astype(np.int32), read, turn.astype(np.int32), used))
