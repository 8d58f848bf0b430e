"""Runs a Conformer over any number of clips of any length, in bounded memory."""

import contextlib
import functools
import hashlib
import itertools
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jaxtyping import Array, Float
from tqdm import tqdm

from erc_jax import devices, hosts
from erc_jax.data import audio
from erc_jax.data.cache import cache_dir
from erc_jax.data.conversation import Clip
from erc_jax.encoders.conformer import Conformer
from erc_jax.files import replacing
from erc_jax.layers import rounded_kernels
from erc_jax.trees import Tree
from erc_jax.views.packing import power_of_two, round_up
from erc_jax.views.speech import SpeechRows, SpeechView, clips_of
from erc_jax.views.turns import TurnTable

_FRAMES_AT_ONCE = {"cpu": 1024, "accelerator": 16384}
_VERSION = 1  # Raise it when the same weights and clip would give other means.


@jax.jit(static_argnums=0)
def _encode(module: Conformer, params: Tree, rows: SpeechRows) -> Array:
    return module.apply({"params": params}, rows)[0]


class ClipEncoder:
    """A Conformer that gives each turn its layers' means, or zeros for silence. `weights` is called at first need.

    Given the weights' `fingerprint`, it reads the cache, and once `fill` is set it adds each clip as it is done.
    """

    def __init__(
        self,
        module: Conformer,
        weights: Callable[[], Tree],
        seconds: float,
        fingerprint: str = "",
        batch_rows: int = 0,
    ) -> None:
        self.module, self._weights, self._seconds = module, weights, seconds
        self.fill, self._batch_rows = False, batch_rows
        key = hashlib.sha256(repr((_VERSION, fingerprint, module.dtype, seconds)).encode()).hexdigest()
        self._folder = cache_dir() / "vectors" / key if fingerprint else None

    @functools.cached_property
    def params(self) -> Tree:
        return devices.spread(rounded_kernels(self._weights(), self.module.dtype))

    def __call__(self, table: TurnTable, only: np.ndarray | None = None) -> Float[np.ndarray, "turns layers width"]:
        found, clips = np.zeros((len(table), *self.module.vector_shape), np.float32), clips_of(table.turns)
        absent = np.zeros(len(table), bool)
        for turn in range(len(table)) if only is None else np.flatnonzero(only):
            if (means := self._cached(clips[turn])) is None:
                absent[turn] = True
            else:
                found[turn] = means
        if missing := np.flatnonzero(hosts.on_any(absent)).tolist():
            done = self._means([clips[turn] for turn in missing])
            pause = 0.5 if sys.stderr.isatty() else 30
            for i, means in tqdm(
                done, "Listening", len(missing), unit="clip", delay=5, mininterval=pause, disable=not hosts.leads()
            ):
                found[missing[i]] = means
                if self.fill:
                    with replacing(self._file(clips[missing[i]])) as draft:
                        np.save(draft, means)
        return found

    def _cached(self, clip: Clip) -> np.ndarray | None:
        file = self._file(clip)
        with contextlib.suppress(OSError, ValueError, EOFError):  # Absent, or cut short in a copy.
            return np.load(file) if self._folder else None
        return None

    def _file(self, clip: Clip) -> Path:
        return Path(self._folder or "", "{}-{!r}-{!r}.npy".format(audio.digest(clip), *map(float, audio.span(clip))))

    def _means(self, clips: Sequence[Clip]) -> Iterator[tuple[int, np.ndarray]]:
        """Each clip's number and means, as soon as its last window is done. Silent windows do not count."""
        view = SpeechView(clips, self.module.shape.mels, self.module.shape.stride, self._seconds)
        rows = view.arrange([range(len(clips))], tight=True)
        frames = _FRAMES_AT_ONCE.get(jax.default_backend(), _FRAMES_AT_ONCE["accelerator"])
        most = self._batch_rows or max(frames // view.row_tokens, 1) * devices.mesh().size
        count = round_up(min(power_of_two(len(rows)), most), devices.mesh().size)

        def start(first: int) -> tuple[list[list[int]], Array, Array]:
            laid = devices.shard(view.lay(devices.own_rows(rows[first : first + count], count), count))
            return rows[first : first + count], laid.turn, _encode(self.module, self.params, laid)

        left = view.sizes([range(i, i + 1) for i in range(len(clips))])[:, 1]
        owner, totals = np.repeat(np.arange(len(clips)), left), dict[int, tuple[np.ndarray, int]]()
        # One call is kept in flight, so that the host decodes audio while the device works.
        for call, _ in itertools.pairwise(itertools.chain(map(start, range(0, len(rows), count)), [None])):
            assert call is not None
            for row, turns, means in zip(call[0], *devices.fetch(call[1:]), strict=False):
                for clip, heard, own in zip(owner[row].tolist(), turns >= 0, means, strict=False):
                    total, windows = totals.get(clip, (0 * own, 0))
                    totals[clip], left[clip] = (total + own * heard, windows + int(heard)), left[clip] - 1
                    if not left[clip]:
                        total, windows = totals.pop(clip)
                        yield clip, total / max(windows, 1)
