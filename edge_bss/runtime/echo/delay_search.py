"""Finds how far the echo lags the reference, or comes before it."""

from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import HOP_SAMPLES
from edge_bss.runtime.echo.align import DelayLine
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels

_SPACING_SAMPLES = 2 * HOP_SAMPLES  # Between frames, and so between lags.
_LAGS = 16  # Each way: about half a second.
_BAND = slice(12, 204)  # 190 to 3190 Hz, where even a small loudspeaker is heard.
_POINTS = 512  # The band is low enough for an inverse FFT of half a frame's length.
_CELL_POINTS = 4
_CELL_SAMPLES = 2 * _CELL_POINTS
_LIKELY, _SURE = 40.0, 90.0  # Unrelated sounds usually gather evidence of up to 30, and a clear echo hundreds.
_NEAR_CELLS = 4


class Peak(NamedTuple):
    lag_samples: int  # Of the echo; negative if it comes before the reference.
    sure: bool


class DelaySearch:
    """Give it every second frame of a mic; after each `frames`, call `correlate`, and on a later hop `locate`."""

    def __init__(self, frames: int, kernels: Kernels) -> None:
        self._correlate, self._gather = (Kernel(kernels[key]) for key in self.kernel_keys(frames))
        self._frames = frames
        self._spectra = self._correlate.inputs.spectra  # Of the mic, then of the reference.
        self._cross = np.zeros((2, _LAGS, _POINTS // 2 + 1), np.complex64)

    @staticmethod
    def kernel_keys(frames: int) -> list[KernelKey]:
        return [
            KernelKey.of("echo.align.correlate", frames=frames, lags=_LAGS, bins=_BAND.stop - _BAND.start),
            KernelKey.of("echo.align.gather", lags=_LAGS, points=_POINTS, cell_points=_CELL_POINTS),
        ]

    def reset(self) -> None:
        for kernel in (self._correlate, self._gather):
            kernel.reset()
        self._spectra.re[...] = self._spectra.im[...] = 0

    def hear(self, age: int, spectra: Floats, mic: int) -> None:
        """Keep this frame, which `age` more will follow."""
        self._spectra.re[0, age], self._spectra.im[0, age] = spectra[:, mic, _BAND]

    def correlate(self, line: DelayLine) -> None:
        """One hop after the last frame."""
        mixed = line.past(HOP_SAMPLES, self._frames, _SPACING_SAMPLES)[..., _BAND].sum(1)
        self._spectra.re[1], self._spectra.im[1] = mixed.real, mixed.imag
        cross = self._correlate().cross
        self._cross.real[..., _BAND], self._cross.imag[..., _BAND] = cross.re, cross.im

    def locate(self, expected_samples: float | None) -> Peak | None:
        """None while no lag stands out."""
        np.fft.irfft(self._cross, out=self._gather.inputs.correlation)
        late, early = self._gather().evidence.reshape(2, -1)
        zero = _SPACING_SAMPLES // 2 // _CELL_SAMPLES
        # A looped beat also correlates a bar early or late. So an echo that comes first has to stand out more,
        # and one that was found before needs only half the evidence.
        evidence = np.concatenate([0.6 * early[zero:][::-1], late[zero:]])
        favoured, origin = evidence.copy(), len(evidence) // 2
        if expected_samples is not None:
            first = max(0, origin + round(expected_samples / _CELL_SAMPLES) - _NEAR_CELLS)
            favoured[first : first + 2 * _NEAR_CELLS] *= 2
        best = int(favoured.argmax())
        if favoured[best] < _LIKELY:
            return None
        return Peak((best - origin) * _CELL_SAMPLES + _CELL_SAMPLES // 2, sure=bool(evidence[best] > _SURE))
