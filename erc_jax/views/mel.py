"""Log-mel frames, by Kaldi's recipe: 25 ms every 10 ms."""

import functools

import numpy as np
from jaxtyping import Float

from erc_jax.data.audio import RATE

HOP, WINDOW, _FFT = 160, 400, 512
_PRE_EMPHASIS = 0.97
# Hertz. Every resampler rolls off above it in its own way, so bands that reach higher repeat the last below it.
_HIGHEST = 7500
_SILENCE = 10 ** (-70 / 20)  # The loudest frame's level, as a share of full scale. Dither is 20 dB lower.


def frame_count(samples: int, stride: int) -> int:
    """How many stacks of `stride` frames there are. The shortest clip is padded to one."""
    return max(((samples - WINDOW) // HOP + 1) // stride, 1)


@functools.cache
def _filters(mels: int) -> Float[np.ndarray, "frequencies mels"]:
    low, high, top, *bins = 1127 * np.log1p(np.array([20, RATE / 2, _HIGHEST, *np.fft.rfftfreq(_FFT, 1 / RATE)]) / 700)
    edges, step = np.linspace(low, high, mels + 2, retstep=True)
    centres = np.minimum(edges[1:-1], edges[edges + step <= top].max())
    return np.maximum(1 - np.abs(np.array(bins)[:, None] - centres) / step, 0)


def log_mel(samples: Float[np.ndarray, " samples"], mels: int, stride: int) -> Float[np.ndarray, "stacks width"] | None:
    """Stacked frames, with each band standardised over the clip, or None for silence, which that would make loud."""
    if len(samples) < (least := WINDOW + HOP * (stride - 1)):
        samples = np.pad(samples - samples.sum() / max(len(samples), 1), (0, least - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(samples.astype(float), WINDOW)[::HOP]
    frames = frames - frames.mean(1, keepdims=True)
    if np.einsum("ft,ft->f", frames, frames).max() < WINDOW * _SILENCE**2:
        return None
    frames[:, 1:] -= _PRE_EMPHASIS * frames[:, :-1]  # The window is zero at the first sample.
    spectrum = np.fft.rfft(frames * (2**15 * np.hanning(WINDOW) ** 0.85), _FFT)
    # Not `@`: BLAS would leave its threads spinning on the cores that the encoder needs.
    bands = np.einsum("tf,fm->tm", spectrum.real**2 + spectrum.imag**2, _filters(mels))
    bands = np.log(np.maximum(bands, np.finfo(np.float32).eps))
    bands = (bands - bands.mean(0)) / np.sqrt(bands.var(0, ddof=1) + 1e-7)
    return bands[: len(bands) // stride * stride].reshape(-1, stride * mels).astype(np.float32)
