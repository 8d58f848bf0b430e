"""The view of speech: each turn's clip as windows of log-mel frames, packed into rows."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from erc_jax.data import audio
from erc_jax.data.conversation import Clip, Turn
from erc_jax.errors import UserError
from erc_jax.views.mel import frame_count, log_mel
from erc_jax.views.packing import power_of_two
from erc_jax.views.pieces import PieceView

_SHORTEST_ROW = 128
_KEPT_BYTES = 2**30


class SpeechRows(NamedTuple):
    frames: Float[Array, "rows length stride*mels"]
    positions: Int[Array, "rows length"]  # Within the piece.
    slots: Int[Array, "rows length"]
    turn: Int[Array, "rows slots"]  # The turn that each piece belongs to, or -1, as for one that is silent.

    @property
    def real(self) -> Array:
        return self.slots < self.turn.shape[1] - 1


def clips_of(turns: Sequence[Turn]) -> list[Clip]:
    for turn in turns:
        if turn.audio is None:
            place = f"line {turn.line}: " if turn.line else ""
            raise UserError(f"{place}the model listens to speech, and a turn has no file in an `audio` column")
    return [turn.audio for turn in turns if turn.audio]


def check_readable(turns: Sequence[Turn]) -> None:
    """Refuses audio alone, to which a model that does not listen would give the label of an empty text."""
    if any(turn.audio for turn in turns) and not any(turn.text or turn.features for turn in turns):
        raise UserError("the turns have audio and no text, and this model does not listen; the evidential config does")


class SpeechView(PieceView):
    """Files are read when their rows are laid. With `keep`, the latest gigabyte of frames is not read again."""

    def __init__(self, clips: Sequence[Clip], mels: int, stride: int, seconds: float, keep: bool = False) -> None:
        parts = [audio.windows(clip, seconds) for clip in clips]
        self._windows, self._mels, self._stride = [window for each in parts for window in each], mels, stride
        lengths = [frame_count(self._samples(window), stride) for window in self._windows]
        super().__init__(np.array(list(map(len, parts)), int), np.array(lengths, int))
        self.row_tokens = max(power_of_two(max(lengths, default=1)), _SHORTEST_ROW)
        self.row_slots = self.row_tokens // 16
        kept = _KEPT_BYTES * len(lengths) // max(4 * mels * stride * sum(lengths), 1)
        self._frames = functools.lru_cache(kept * keep)(self._read)

    @staticmethod
    def _samples(window: Clip) -> int:
        return round(((window.end or 0) - window.start) * audio.RATE)

    def _read(self, piece: int) -> np.ndarray | None:
        samples, wanted = audio.read(self._windows[piece]), self._samples(self._windows[piece])
        # Resampling may round the length the other way.
        return log_mel(np.pad(samples, (0, max(wanted - len(samples), 0)))[:wanted], self._mels, self._stride)

    def lay(self, rows: Sequence[Sequence[int]], count: int) -> SpeechRows:
        frames = np.zeros((count, self.row_tokens, self._stride * self._mels), np.float32)
        positions = np.zeros((count, self.row_tokens), np.int32)
        slots, turn = positions + self.row_slots - 1, np.full((count, self.row_slots), -1, np.int32)
        for r, row in enumerate(rows):
            used = 0
            for slot, piece in enumerate(row):
                if (own := self._frames(piece)) is not None:
                    place, used = np.s_[r, used : used + len(own)], used + len(own)
                    frames[place], positions[place], slots[place] = own, np.arange(len(own)), slot
                    turn[r, slot] = self._turn[piece]
        return SpeechRows._make((frames, positions, slots, turn))
