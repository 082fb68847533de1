"""The reference's delay line, and the tracker that keeps it in step with the echo when the clocks differ."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from edge_bss.dimensions import BINS, FRAME_SAMPLES, HOP_SAMPLES, RATE_HZ
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stft import Spectra

# Shorter and smoother than the mics' window, and centred 64 samples later. Its shifts by whole hops then add up to
# the mics' window even for an echo that comes at once, which would otherwise need frames from the future.
_WINDOW_SAMPLES = 896
_WINDOW = np.zeros(FRAME_SAMPLES, np.float32)
_WINDOW[-_WINDOW_SAMPLES:] = FRAME_SAMPLES * np.sin(np.pi * (np.arange(_WINDOW_SAMPLES) + 0.5) / _WINDOW_SAMPLES) ** 3
_RADIANS_PER_SAMPLE = (2 * np.pi * np.arange(BINS + 1) / FRAME_SAMPLES).astype(np.float32)
_LONGEST_DELAY_SAMPLES = 2 * RATE_HZ  # More than is searched, since drift adds up.
_KEPT_SAMPLES = _LONGEST_DELAY_SAMPLES + FRAME_SAMPLES
_MOST_DRIFT = 1e-3


def _phase_ramp(delay_samples: float) -> Spectra:
    ramp = np.empty(BINS + 1, np.complex64)
    angles = _RADIANS_PER_SAMPLE * -delay_samples
    ramp.real, ramp.imag = np.cos(angles), np.sin(angles)
    return ramp


class DelayLine:
    """Whole samples of delay move the frame; the fraction, which drifts from hop to hop, turns its phases."""

    def __init__(self, references: int) -> None:
        self._samples = np.zeros((references, 2 * _KEPT_SAMPLES), np.float32)
        self._frames = sliding_window_view(self._samples, FRAME_SAMPLES, axis=1).swapaxes(0, 1)
        self._end = _KEPT_SAMPLES
        self._windowed = np.zeros((references, FRAME_SAMPLES), np.float32)
        self.delay_samples = 0.0
        self.steer(0, 0)

    def push(self, hop: Floats) -> None:
        if self._end == 2 * _KEPT_SAMPLES:
            self._samples[:, :_KEPT_SAMPLES] = self._samples[:, _KEPT_SAMPLES:]
            self._end = _KEPT_SAMPLES
        self._samples[:, self._end : self._end + HOP_SAMPLES] = hop
        self._end += HOP_SAMPLES
        self.delay_samples += self._drift_per_hop

    def steer(self, delay_samples: float, drift: float) -> None:
        """Must be called often enough for the drift to add only a sample or two in between."""
        self.delay_samples, self._drift_per_hop = delay_samples, drift * HOP_SAMPLES
        self.whole_samples = min(max(0, round(delay_samples)), _LONGEST_DELAY_SAMPLES)
        self._ramp = _phase_ramp(delay_samples - self.whole_samples)[None]
        self._ramp_step = _phase_ramp(self._drift_per_hop)[None]

    def frames(self) -> Floats:
        """The newest delayed frame of each reference, windowed for an FFT that scales by 1/N."""
        np.multiply(self._frames[self._end - FRAME_SAMPLES - self.whole_samples], _WINDOW, self._windowed)
        return self._windowed

    def turn(self, spectra: Spectra) -> Spectra:
        """Once a hop: delay the spectra of `frames` by the fraction, in place, and return their first `BINS`."""
        self._ramp *= self._ramp_step
        spectra *= self._ramp
        return spectra[:, :BINS]

    def past(self, age_samples: int, frames: int, spacing_samples: int) -> Spectra:
        """The spectra of undelayed frames, `[frames, references, BINS]`, newest first."""
        newest = self._end - FRAME_SAMPLES - age_samples
        chosen = self._frames[newest : newest - frames * spacing_samples : -spacing_samples]
        return np.fft.rfft(chosen * _WINDOW, norm="forward")[..., :BINS].astype(np.complex64, copy=False)


class DriftTracker:
    """A phase-locked loop on how late the echo is against its prediction.

    The filter absorbs an unknown part of any lateness, so the loop cannot rely on a model. It is calm while the
    lateness looks like noise, and quick while it keeps its sign.
    """

    def __init__(self) -> None:
        self.drift = 0.0  # Samples of delay gained per sample.
        self._bias = 0.0  # In standard deviations.

    def update(self, elapsed_samples: int, lateness_samples: float, precision: float) -> float:
        """Take a measurement, and return by how many samples to lengthen the delay."""
        deviation = math.sqrt(4 / (precision + 1) + 0.01**2)
        self._bias = 0.6 * self._bias + 0.4 * _clipped(lateness_samples / deviation, 3)
        urgency = self._bias**2 / (self._bias**2 + 1)
        trusted = _clipped(lateness_samples, 2) * precision / (precision + 200)
        self.drift = _clipped(self.drift + (0.1 + 0.8 * urgency**2) * trusted / elapsed_samples, _MOST_DRIFT)
        return (0.4 + 0.6 * urgency) * trusted


def _clipped(value: float, limit: float) -> float:
    return max(-limit, min(limit, value))
