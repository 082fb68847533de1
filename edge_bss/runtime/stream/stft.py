"""The short-time Fourier transform and its inverse, a hop at a time.

NumPy's cost is per call and per row here, so views are made once, windows are tiled, and planes are copied one by one.
"""

from collections.abc import Sequence
from functools import cache
from itertools import cycle

import numpy as np

# What `np.fft` calls. Its checks cost 2.2 million aarch64 instructions per audio second, 1.8% of the whole processor.
# pyproject.toml bounds NumPy's version.
from numpy.fft._pocketfft_umath import irfft, rfft_n_even  # type: ignore[import-not-found]
from numpy.typing import NDArray

from edge_bss.dimensions import BINS, FRAME_SAMPLES, HOP_SAMPLES
from edge_bss.runtime.machine.kernel import Floats

Spectra = NDArray[np.complex64]

OVERLAP_SAMPLES = FRAME_SAMPLES - HOP_SAMPLES
ANALYSIS_WINDOW = np.hanning(FRAME_SAMPLES + 1)[:-1].astype(np.float32)
_FFT_LANES = 4  # NumPy transforms this many rows at once, in the time of two single ones.
_FFT_SCALE = np.array(1 / FRAME_SAMPLES, np.float32)  # Its type keeps the transform in single precision.
_LEAST_HOPS = 16


def _spectra_and_planes(channels: int) -> tuple[Spectra, Floats]:
    """Complex spectra for the FFT, and a view of them as the kernels' `[2, channels, bins]`."""
    spectra = np.zeros((channels, BINS + 1), np.complex64)
    return spectra, spectra.view(np.float32).reshape(channels, BINS + 1, 2)[:, :BINS].transpose(2, 0, 1)


class Analysis:
    """Takes `[channels, hop]` samples and returns the newest frame's spectra, valid until the next call.

    The references' frames, windowed elsewhere, can share the FFT's fixed cost, and appear in `reference_spectra`.
    """

    def __init__(self, channels: int, references: int = 0) -> None:
        samples = np.zeros((channels, _LEAST_HOPS * HOP_SAMPLES + OVERLAP_SAMPLES), np.float32)
        frames = [samples[:, hop * HOP_SAMPLES :][:, :FRAME_SAMPLES] for hop in range(_LEAST_HOPS)]
        self._places = cycle([(frame, frame[:, OVERLAP_SAMPLES:], frame is frames[-1]) for frame in frames])
        self._head, self._tail = samples[:, :OVERLAP_SAMPLES], samples[:, -OVERLAP_SAMPLES:]
        self._window = np.tile(ANALYSIS_WINDOW * FRAME_SAMPLES, (channels, 1))
        self._windowed = np.zeros((channels + references, FRAME_SAMPLES), np.float32)
        self._spectra, planes = _spectra_and_planes(channels + references)
        self._own_windowed, self._reference_windowed = np.split(self._windowed, [channels])
        self._own_spectra, self.reference_spectra = np.split(self._spectra, [channels])
        self._planes = planes[:, :channels]

    def __call__(self, hop: Floats, reference_frames: Floats | None = None) -> Floats:
        frame, newest, is_last = next(self._places)
        newest[...] = hop
        np.multiply(frame, self._window, self._own_windowed)
        if is_last:
            self._head[...] = self._tail
        if reference_frames is None:
            rfft_n_even(self._own_windowed, _FFT_SCALE, self._own_spectra)
        else:
            self._reference_windowed[...] = reference_frames
            rfft_n_even(self._windowed, _FFT_SCALE, self._spectra)
        return self._planes


class Synthesis:
    """Overlap-add for channels that each get a frame at most every so many hops, their `strides`.

    All share one FFT call, and add up in a long array of which `take` hands out views.
    """

    def __init__(self, strides: Sequence[int]) -> None:
        channels = len(strides)
        window = np.array([_synthesis_window(stride) for stride in strides], np.float32)
        spectra, planes = _spectra_and_planes(channels + _FFT_LANES)
        frames = np.zeros((len(spectra), FRAME_SAMPLES), np.float32)
        self._planes = cache(lambda first, end: tuple(planes[:, first:end]))
        padded = [rows if rows % _FFT_LANES == 1 else rows + -rows % _FFT_LANES for rows in range(channels + 1)]
        self._first_rows = [
            (spectra[:end], frames[:end], frames[:rows], window[:rows]) for rows, end in enumerate(padded)
        ]
        self._sum = np.zeros((channels, OVERLAP_SAMPLES), np.float32)
        self._complete = 0  # Samples of the sum that no later frame reaches.
        self._taken = OVERLAP_SAMPLES  # The first frames begin before the stream does.

    def reserve(self, hops: int) -> None:
        """Make room for this many calls of `add`. What was complete must have been taken."""
        if self._complete + hops * HOP_SAMPLES + OVERLAP_SAMPLES > self._sum.shape[1]:
            unfinished = self._sum[:, self._complete : self._complete + OVERLAP_SAMPLES]
            self._sum = np.zeros((len(self._sum), max(hops, _LEAST_HOPS) * HOP_SAMPLES + OVERLAP_SAMPLES), np.float32)
            self._sum[:, :OVERLAP_SAMPLES] = unfinished
            self._taken, self._complete = self._taken - self._complete, 0

    def add(self, *groups: Floats) -> None:
        """Advance a hop. The groups' spectra are those of the first channels; the others get no frame."""
        rows = 0
        for planes in groups:
            first, rows = rows, rows + planes.shape[1]
            real, imaginary = self._planes(first, rows)
            real[...], imaginary[...] = planes[0], planes[1]
        start = self._complete
        self._complete += HOP_SAMPLES
        if rows:
            padded_spectra, padded_frames, frames, window = self._first_rows[rows]
            irfft(padded_spectra, _FFT_SCALE, padded_frames)
            frames *= window
            reached = self._sum[:rows, start : start + FRAME_SAMPLES]
            reached += frames

    def take(self) -> Floats:
        """The `[channels, samples]` that have become complete, aligned with the input. They are never written again."""
        start, self._taken = self._taken, max(self._taken, self._complete)
        return self._sum[:, start : self._complete]


def _synthesis_window(stride: int) -> Floats:
    overlapped = (ANALYSIS_WINDOW**2).reshape(-1, stride * HOP_SAMPLES).sum(0)
    return (ANALYSIS_WINDOW / np.resize(overlapped, FRAME_SAMPLES)).astype(np.float32)
