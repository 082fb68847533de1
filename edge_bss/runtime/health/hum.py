"""Tells an array that gives only mains hum from a quiet room that hums."""

import numpy as np

from edge_bss.dimensions import RATE_HZ
from edge_bss.runtime.health.faults import STRIDE
from edge_bss.runtime.machine.kernel import Floats

_PERIOD_SAMPLES = RATE_HZ // 10  # Five cycles of 50 Hz, and six of 60.
_MOMENT = 67  # In samples: no whole cycle of a low harmonic.
_MAINS_HZ = np.concatenate([np.arange(-0.6, 0.6, 0.01) + hz for hz in (50, 60)])
_HARMONICS = np.arange(1, 41)
_LINE_BINS = 4.5  # Half the width of a line under the window.
_LOUD = 10  # Hum over all the rest, as a ratio of powers.
_STRETCH_BINS = 24
_SHARED = 0.2  # Mean squared coherence over some stretches. Hiss gives 0.08, since neighbouring bins overlap.
_SLICES = 8
_UNSTEADY = 3  # The loudest slice of the second over the usual one, as a ratio of powers.


def may_hum(wave: Floats) -> bool:
    """A cheap test that loud hum passes, and little else does: it repeats after 100 ms better than after 4."""
    now = wave[_PERIOD_SAMPLES::STRIDE]
    period_ago, moment_ago = wave[:-_PERIOD_SAMPLES:STRIDE], wave[_PERIOD_SAMPLES - _MOMENT : -_MOMENT : STRIDE]
    period_change, moment_change = now - period_ago, now - moment_ago
    return bool(period_change @ period_change < 0.7 * (moment_change @ moment_change))


def hears_only_hum(samples: Floats) -> bool | None:
    """Whether a second of `[mics, samples]` has no trace of a room under loud hum. None if there is no such hum."""
    length = samples.shape[1]
    window = np.blackman(length)
    spectra = np.fft.rfft((samples - samples.mean(1, keepdims=True)) * window)
    powers = np.square(np.abs(spectra))
    bin_hz = RATE_HZ / length
    frequencies_hz = np.arange(powers.shape[1]) * bin_hz
    combs = np.interp(np.outer(_MAINS_HZ, _HARMONICS), frequencies_hz, powers.sum(0)).sum(1)
    mains_hz = _MAINS_HZ[combs.argmax()]
    harmonic = np.round(frequencies_hz / mains_hz)
    on_line = np.abs(frequencies_hz - harmonic * mains_hz) < _LINE_BINS * bin_hz + 0.03 * harmonic
    if not np.all(powers[:, on_line & (harmonic > 0)].sum(1) > _LOUD * powers[:, ~on_line].sum(1)):
        return None

    # What lies under the window's leakage, or the mains' own wavering, is shared by all the mics and proves nothing.
    floor = 1e-5 * np.maximum.reduceat(powers, np.flatnonzero(np.diff(harmonic, prepend=-1)), axis=1)
    rest = spectra * ~on_line
    return not (_is_shared(rest[:, ~on_line], floor[:, harmonic[~on_line].astype(int)]) or _is_unsteady(rest, window))


def _is_shared(rest: np.ndarray, floor: np.ndarray) -> bool:
    """Whether two mics are coherent between the lines, anywhere up to about 4 kHz."""
    mics, bins = len(rest), rest.shape[1] // 2 // (4 * _STRETCH_BINS) * 4 * _STRETCH_BINS
    stretches = rest[:, :bins].reshape(mics, -1, _STRETCH_BINS).swapaxes(0, 1)
    cross = stretches @ stretches.conj().swapaxes(1, 2)
    powers = cross.real.diagonal(axis1=1, axis2=2) + floor[:, :bins].reshape(mics, -1, _STRETCH_BINS).sum(2).T + 1e-30
    coherence = np.square(np.abs(cross)) / (powers[:, :, None] * powers[:, None, :]) * (1 - np.eye(mics))
    return bool(coherence.reshape(-1, 4, mics, mics).mean(1).max() > 2 * _SHARED or coherence.mean(0).max() > _SHARED)


def _is_unsteady(rest: np.ndarray, window: np.ndarray) -> bool:
    """Whether the level between the lines rises and falls, as it does for a voice even at a single mic."""
    slices = np.array_split(np.square(np.fft.irfft(rest, len(window))), 2 * _SLICES, axis=1)
    weights = np.array_split(np.square(window), 2 * _SLICES)
    levels = np.array([part.sum(1) / weight.sum() for part, weight in zip(slices, weights, strict=True)])
    middle = levels[_SLICES // 2 : -_SLICES // 2]
    return bool(np.any(middle.max(0) > _UNSTEADY * middle.min(0)))
