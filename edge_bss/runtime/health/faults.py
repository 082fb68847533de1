"""Faults that show in one mic's samples, or in a plain comparison of two. No test here depends on the gain."""

from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from edge_bss.runtime.machine.kernel import Floats

Doubles = NDArray[np.float64]

STRIDE = 17  # Levels and correlations need only every so many samples. A prime, so that no common tone hides.
_CLIPPED_SHARE = 0.01
_FLAT_TOP_WIDTH = 0.004  # Of the peak-to-peak range: allows for dither, and for one step of 8-bit audio.
_COPY_CORRELATION = 1 - 5e-6  # What is left after the best subtraction is 50 dB down.
_MIX_GAP = 30
_TAIL_SAMPLES = 512
_FAINT_LEVELS = 4
_GAP_SAMPLES = 512


class Fault(StrEnum):
    DEAD = "dead"
    STUCK = "stuck"
    CLIPPING = "clipping"
    DUPLICATED = "duplicated"
    NOISE = "noise-only"
    FAINT = "faint"
    OTHER_CLOCK = "on another clock"
    FOREIGN = "not a microphone"


def waveform_faults(samples: Floats) -> list[Fault | None]:
    """For each of `[mics, samples]`: zeros, one value or one loop, or flat tops."""
    faults: list[Fault | None] = []
    for wave, low, high in zip(samples, samples.min(1).tolist(), samples.max(1).tolist(), strict=True):
        if low == high:
            faults.append(Fault.STUCK if high else Fault.DEAD)
        elif wave[-1] == wave[-2] == wave[-_TAIL_SAMPLES] and _has_just_stopped(wave, samples):
            faults.append(Fault.STUCK if wave[-1] else Fault.DEAD)
        elif (gap := _gap(wave, samples)) is not None and low < gap < high:
            faults.append(Fault.STUCK if gap else Fault.DEAD)
        elif _loops(wave, high):
            faults.append(Fault.STUCK)
        else:
            faults.append(Fault.CLIPPING if _has_flat_tops(wave, low, high) else None)
    return faults


def _has_just_stopped(wave: Floats, samples: Floats) -> bool:
    """It ends flat while another mic plainly does not. Waiting for a whole flat second would spoil a count."""
    return not np.ptp(wave[-_TAIL_SAMPLES:]) and any(len(np.unique(tail)) > 32 for tail in samples[:, -_TAIL_SAMPLES:])


def _gap(wave: Floats, samples: Floats) -> float | None:
    """The value at which it stands still for a moment, in the midst of a sound that another mic goes on hearing."""
    step = _GAP_SAMPLES // 4
    probes = wave[step::step]
    for start in (
        step * (1 + np.flatnonzero((probes[:-3] == probes[1:-2]) & (probes[2:-1] == probes[3:])))[:2]
    ).tolist():
        stretch = samples[:, start : start + 3 * step]
        before = wave[max(0, start - 2 * step) : start]
        is_flat = not np.ptp(wave[start : start + 3 * step])
        if is_flat and len(np.unique(before)) > 32 and any(len(np.unique(other)) > 32 for other in stretch):
            return float(wave[start])
    return None


def _loops(wave: Floats, high: float) -> bool:
    """A driver that replays one buffer repeats the peak, and everything else, exactly."""
    peaks = np.flatnonzero(wave == high)
    if len(peaks) < 2:
        return False
    lags = (peaks[1:9] - peaks[0]).tolist()
    return any(2 * lag <= len(wave) and np.array_equal(wave[lag:], wave[:-lag]) for lag in lags)


def _has_flat_tops(wave: Floats, low: float, high: float) -> bool:
    """Samples pile up at the extremes. Hum lingers there too, but as much just inside them."""
    width = _FLAT_TOP_WIDTH * (high - low)
    at_extremes = np.count_nonzero(wave > high - width) + np.count_nonzero(wave < low + width)
    if at_extremes < _CLIPPED_SHARE * len(wave):
        return False
    just_inside = np.count_nonzero(wave > high - 4 * width) + np.count_nonzero(wave < low + 4 * width) - at_extremes
    return bool(0 < 3 * just_inside < at_extremes)  # With none inside, the signal is only coarsely quantised.


def is_faint(samples: Floats) -> bool:
    """Whether the sound barely moves the last bit, so that healthy mics may look constant or alike."""
    return all(len(np.unique(wave[::STRIDE])) <= _FAINT_LEVELS for wave in samples)


def covariances(samples: Floats) -> tuple[Doubles, Doubles]:
    """Between channels: of the samples, which the bass governs, and of their slopes, which hum hardly touches."""
    values = samples[:, 1::STRIDE].astype(np.float64)
    slopes = values - samples[:, :-1:STRIDE]
    values -= values.mean(1, keepdims=True)
    return values @ values.T / values.shape[1], slopes @ slopes.T / values.shape[1]


def correlation(covariance: Doubles) -> Doubles:
    scale = np.sqrt(covariance.diagonal()) + 1e-100
    return covariance / scale / scale[:, None]


def copies(slope_correlation: Doubles, mics: list[int]) -> list[int]:
    """Those of `mics` that repeat an earlier one, at any gain or polarity."""
    alike = (np.abs(slope_correlation) > _COPY_CORRELATION).tolist()
    return [mic for place, mic in enumerate(mics) if any(alike[mic][earlier] for earlier in mics[:place])]


def mix_of_others(slope_correlation: Doubles, mics: list[int]) -> list[int]:
    """The one of `mics`, if any, that is a weighted sum of the rest and so lacks a noise of its own."""
    if len(mics) < 5:  # With fewer, a noiseless mixture of a few talkers looks the same.
        return []
    strengths, directions = np.linalg.eigh(slope_correlation[np.ix_(mics, mics)])
    weights = np.abs(directions[:, 0])
    lone_null = strengths[1] > _MIX_GAP * max(strengths[0], 1e-7)
    # In a dense line each mic is nearly a sum of its neighbours, but then no one of them stands out.
    stands_out = np.count_nonzero(weights > weights.max() / 2) == 1
    return [mics[int(weights.argmax())]] if lone_null and stands_out else []
