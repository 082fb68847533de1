"""What one second's spectra say of each mic, and of each pair.

A mic's pattern is its log spectrogram, less the mean of each bin and of each frame. That takes out its gain, its
response, steady hum and the mere timing of bursts. What is left is alike at any two mics that hear the same sound,
whatever their distance, polarity or clock.
"""

import numpy as np
from numpy.typing import NDArray

from edge_bss.dimensions import FRAME_SAMPLES, RATE_HZ
from edge_bss.runtime.machine.kernel import Floats

_LOW, _HIGH = slice(8, 56), slice(56, 200, 3)  # 125 to 875 Hz, and on to 3.1 kHz, where wind and hum are weak.
_BAND_BINS = 48
_HARMONIC_BINS = 3  # From a voice's harmonic to the gap beside it.
_LEAST_VARIANCE = 0.3  # Of a pattern. Noise has 1.6; a steady tone has none, and must resemble nothing.
_DB = 10 / np.log(10)
# Two spans of the bass. Up to 400 Hz a compact array's mics are nearly in phase. An inverted one must be opposite up to
# 560 Hz, since a delay of 2 ms also looks like an inversion over the narrower span.
_UPRIGHT_BINS, _INVERTED_BINS = 18, 28
_LONGEST_WAY_S = 0.006  # Sound crosses 2 m in this time.


class Patterns:
    """Of spectra `[frames, 2, mics, BINS]`."""

    def __init__(self, spectra: Floats) -> None:
        self._low = spectra[::2, :, :, _LOW]  # Neighbouring frames say the same.
        planes = np.square(np.stack([self._low, spectra[::2, :, :, _HIGH]]))
        powers = np.ascontiguousarray((planes[:, :, 0] + planes[:, :, 1]).transpose(0, 2, 1, 3))
        bands, mics, frames, _ = powers.shape
        over_frames = np.full((1, frames), 1 / frames, np.float32)
        over_bins = np.full((_BAND_BINS, 1), 1 / _BAND_BINS, np.float32)
        bin_means = over_frames @ powers
        band_means = bin_means @ over_bins + np.float32(1e-30)
        # The floor hides the leakage around lines of hum, which beats as if it were alive.
        floor = 0.01 * bin_means + 1e-4 * band_means
        floor[0, ..., 2:] += 0.02 * bin_means[0, ..., :-2]
        floor[0, ..., :-2] += 0.02 * bin_means[0, ..., 2:]
        logs = np.log(powers + floor)
        logs -= over_frames @ logs
        self._envelopes = logs @ over_bins
        self._patterns = logs - self._envelopes

        flat = self._patterns.reshape(bands, mics, -1)
        products = flat @ flat.transpose(0, 2, 1)
        scale = np.sqrt(np.maximum(products.diagonal(axis1=1, axis2=2), _LEAST_VARIANCE * flat.shape[2]))
        low, high = products / (scale[:, :, None] * scale[:, None, :])
        # The correlation of two patterns, in the band where it is higher. Unrelated sounds give 0 +- 0.035.
        self.likeness: list[list[float]] = np.maximum(low, high).tolist()
        self.high_likeness: list[list[float]] = high.tolist()

        ridges = self._patterns[0, :, :, _HARMONIC_BINS:] - self._patterns[0, :, :, :-_HARMONIC_BINS]
        lasting = np.einsum("mfb,mfb->m", ridges[:, 2:], ridges[:, 1:-1] + ridges[:, :-2])
        energy = np.maximum(np.einsum("mfb,mfb->m", ridges, ridges), 2 * _LEAST_VARIANCE * ridges[0].size)
        # How far harmonics that come and go last for 32 and 64 ms: about 0.5 for speech or music, 0 for crackle.
        self.voicing: list[float] = (lasting / energy).tolist()
        self.levels_db: list[list[float]] = (_DB * np.log(band_means[:, :, 0, 0])).tolist()  # [bands][mics]

    def unrest_db(self, mic: int) -> float:
        """The standard deviation of its level. Steady noise has about 1."""
        return float(_DB * self._envelopes[0, mic].std())

    def in_phase(self) -> list[list[float]]:
        """For each pair, the mean cosine of the phase difference in the bass, in the polarity that fits better."""
        coherency = self._coherency(_INVERTED_BINS)
        real, size = coherency.real, np.abs(coherency) + 1e-9
        upright = real[:_UPRIGHT_BINS].sum(0) / size[:_UPRIGHT_BINS].sum(0)
        cosines: list[list[float]] = np.maximum(upright, -real.sum(0) / size.sum(0)).tolist()
        return cosines

    def could_be_a_distant_mic(self, mic: int, other: int) -> bool:
        """Whether it hears the other's room from elsewhere in it, as neither a delayed copy nor playback does."""
        coherency = self._coherency(_BAND_BINS)[:, mic, other]
        powers = np.square(self._low[:, :, [mic, other]]).sum(1).swapaxes(0, 1)
        logs = np.log(powers + 1e-5 * powers.mean(1, keepdims=True) + 1e-30)  # Deep pauses count here.
        own, others = logs - logs.mean(1, keepdims=True)
        coherence = np.mean(np.abs(coherency) ** 2)
        is_copy = coherence > 0.72  # It has no reverberation of its own.
        is_dry = _DB * (own.std() - others.std()) > 1.4
        misses_sounds = _DB * (own - others).std() > 9.7 - 4 * coherence  # More than reverberation explains.
        return not (is_copy or is_dry or misses_sounds or self._is_late_or_early(mic, other, coherency))

    def _is_late_or_early(self, mic: int, other: int, coherency: NDArray[np.complex64]) -> bool:
        """By more than any array is wide. The phase shows up to half a frame, and the patterns beyond that."""
        correlation = np.abs(np.fft.ifft(coherency, 4 * _BAND_BINS))
        is_near = np.abs(np.fft.fftfreq(4 * _BAND_BINS, RATE_HZ / FRAME_SAMPLES)) <= _LONGEST_WAY_S
        own, others = self._patterns[0, mic], self._patterns[0, other]
        fits = [np.vdot(np.roll(own, frames, axis=0), others) for frames in range(-3, 4)]
        return bool(correlation[~is_near].max() > 2 * correlation[is_near].max() or max(fits) > 1.3 * fits[3])

    def _coherency(self, bins: int) -> NDArray[np.complex64]:
        """`[bins, mics, mics]`, from the bottom of the low band."""
        planes = self._low[..., :bins].transpose(1, 3, 2, 0)
        band = np.empty(planes.shape[1:], np.complex64)
        band.real, band.imag = planes
        cross = band @ band.conj().transpose(0, 2, 1)
        scale = np.sqrt(cross.real.diagonal(axis1=1, axis2=2) + np.float32(1e-18))
        coherency: NDArray[np.complex64] = cross / (scale[:, :, None] * scale[:, None, :])
        return coherency
