"""Audio files: checking them, and reading any stretch of one as 16 kHz mono."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import json
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from jaxtyping import Float

from erc_jax.data.cache import cache_dir
from erc_jax.data.conversation import Clip
from erc_jax.errors import UserError
from erc_jax.files import write_json

RATE = 16000
_LEAD_IN_SECONDS = 0.5  # An MP3 frame borrows bits from those before it.
_STREAMED_SIZE = 2**31 - 2**16  # A WAV written to a pipe declares at least this many bytes.


class _File(NamedTuple):
    """A path as it now is, so that what is remembered of it lapses when it changes."""

    path: str
    size: int
    modified: int


_seconds: dict[str, float] = {}  # By digest, of the files found sound.


def _stat(path: str) -> _File:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        raise UserError(f"{path}: no such file") from None
    if os.path.isdir(path):
        raise UserError(f"{path}: this is a folder, not an audio file")
    return _File(path, status.st_size, status.st_mtime_ns)


@functools.cache
def _digest(file: _File) -> str:
    with open(file.path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest(clip: Clip) -> str:
    """The SHA-256 of the clip's whole file."""
    return _digest(_stat(clip.path))


def span(clip: Clip) -> tuple[float, float]:
    """Where the clip starts and ends in its file, in seconds. A file that can't be read whole is refused."""
    if (key := digest(clip)) not in _seconds:
        _seconds[key] = _measure(clip.path)
    if clip.start >= _seconds[key]:
        raise UserError(f"{clip.path}: a clip starts at {clip.start:g} s, but the file has {_seconds[key]:g} s")
    return clip.start, _seconds[key] if clip.end is None else min(clip.end, _seconds[key])


def windows(clip: Clip, seconds: float) -> list[Clip]:
    """The clip in the fewest equal parts that are no longer than `seconds`."""
    start, end = span(clip)
    bounds = np.linspace(start, end, max(math.ceil((end - start) / seconds - 1e-9), 1) + 1).tolist()
    return [dataclasses.replace(clip, start=a, end=b) for a, b in itertools.pairwise(bounds)]


def check_all(clips: Iterable[Clip]) -> str:
    """Refuses the first bad clip, and returns a checksum of all. The cache remembers a set that has passed."""
    clips = list(clips)
    checksum = hashlib.sha256(json.dumps([(digest(each), each.start, each.end) for each in clips]).encode()).hexdigest()
    record = cache_dir() / "audio" / f"{checksum}.json"
    with contextlib.suppress(OSError, ValueError):
        _seconds.update(json.loads(record.read_bytes()))
        return checksum
    for each in clips:
        span(each)
    write_json(record, {key: _seconds[key] for key in map(digest, clips)})
    return checksum


def read(clip: Clip) -> Float[np.ndarray, " samples"]:
    """The mean of the channels at `RATE`, with full scale as 1."""
    start, end = span(clip)
    with _opened(clip.path) as file:
        rate, first = file.samplerate, round(start * file.samplerate)
        lead = min(first, round(_LEAD_IN_SECONDS * rate))
        if first > lead:
            file.seek(first - lead)
        samples = file.read(round(end * rate) - first + lead, "float32", always_2d=True)[lead:].mean(1)
    if not np.isfinite(samples).all():
        raise UserError(f"{clip.path}: some samples from {start:g} s on are not finite numbers")
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


def _measure(path: str) -> float:
    with open(path, "rb") as stream:
        head = stream.read(2**20)
    if not head:
        raise UserError(f"{path}: the file is empty")
    if head.startswith(b"version https://git-lfs"):
        raise UserError(f"{path}: this is a Git LFS stub, not audio; run `git lfs pull` in its repository")
    with _opened(path) as file:
        frames, log = file.frames, file.extra_info
        if file.format == "MP3":  # Its length is only an estimate, unless a tag gives it.
            frames = sum(iter(lambda: len(file.read(2**16, "int16")), 0))
            whole = frames >= 0.99 * file.frames or not re.search(rb"\0{8}(Xing|Info)", head)
        else:
            sizes = re.search(r"data : (\d+) \(should be (\d+)\)", log)
            whole = not (sizes and int(sizes[2]) < int(sizes[1]) < _STREAMED_SIZE)
            whole &= not ("lacks an end-of-stream bit" in log and "Junk after the last page" in log)
            if whole and frames:
                file.seek(frames - 1)
                whole = len(file.read(1)) == 1
        if not whole:
            raise UserError(f"{path}: the file is cut short; copy or download it again")
        if not frames:
            raise UserError(f"{path}: the file has a header and no sound")
        return frames / file.samplerate


@contextlib.contextmanager
def _opened(path: str) -> Iterator[soundfile.SoundFile]:
    with _muted() if Path(path).suffix.lower() == ".mp3" else contextlib.nullcontext():
        try:
            with soundfile.SoundFile(path) as file:
                yield file
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise UserError(f"{path}: damaged, cut short, or not WAV, FLAC, MP3, Ogg or Opus ({cause})") from None


@contextlib.contextmanager
def _muted() -> Iterator[None]:
    """The MP3 decoder writes notes straight to standard error, even on a sound file."""
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(null, 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
