"""Notices mics that run on another clock, as when two sound cards are joined into one device.

The delay between two such mics slides. So does that of a talker who moves, or of an array that turns; but then the
room's reflections change too, while a clock carries them along unchanged. So the reflections are what is compared, now
against some seconds ago.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge_bss.dimensions import FRAME_SAMPLES
from edge_bss.runtime.machine.kernel import Floats

# Pairs of bins from 0.5 to 5.5 kHz. The direct sound is the same in both of a pair, and the reflections are not.
_BINS = slice(32, 352, 5), slice(34, 354, 5)
_PAIRS = 64
_LAGS_S = (1, 2, 4, 6, 9, 14, 22, 36, 60)
_SHIFTS = np.arange(-16, 17) / 2  # In samples. With the lags, they cover 2 to 500 ppm.
_STILL = len(_SHIFTS) // 2
_LEAST_SHIFT = 2  # Over less, an array that turns has not yet changed the reflections.
_KEPT = 0.85  # Of a score, each second.
_LEAST_SCORE, _OVER_STILL = 0.14, 0.12
_LEAST_PERMANENCE = 0.7  # A match over that at one second's lag. An array that turns reaches about 0.55.
_SURE = 1.1  # The sum of the scores of successive seconds: three good ones, or many poor ones.
_MOST_A_SECOND = 0.4


def _steering() -> Floats:
    """Takes interleaved real and imaginary parts to the real part of their sum at each shift."""
    phases = 2 * np.pi * np.outer(np.arange(FRAME_SAMPLES)[_BINS[0]] + 1, _SHIFTS) / FRAME_SAMPLES
    return np.stack([np.cos(phases), -np.sin(phases)], axis=1).reshape(-1, len(_SHIFTS)).astype(np.float32)


class ClockWatch:
    def __init__(self, mics: int) -> None:
        self.astray: set[int] = set()
        self._steering = _steering()
        self._anchor = 0  # The mic with which the others are compared.
        self._past: deque[NDArray[np.complex64]] = deque(maxlen=_LAGS_S[-1])
        self._sums = np.zeros((len(_LAGS_S), mics, len(_SHIFTS)), np.float32)
        self._squares = np.zeros_like(self._sums)
        self._weights = np.zeros((len(_LAGS_S), 1, 1), np.float32)
        self._evidence = 0.0
        self._rate = 0.0  # Of the slide that the evidence is for, in samples a second.
        self._sliding: list[int] = []  # Against the anchor...
        self._lag = 0  # ...as this one of the lags showed.

    def hear(self, spectra: Floats, mics: list[int]) -> None:
        """Update `astray` from a second's spectra, of which `mics` are otherwise sound."""
        if self._anchor not in mics:
            self._anchor = mics[0]
            self._past.clear()
            self._sums[:] = self._squares[:] = self._weights[:] = 0
        now = self._reflections(spectra)
        if lags := [lag for lag in _LAGS_S if lag <= len(self._past)]:
            products = now * np.array([self._past[-lag] for lag in lags])
            matches = products.view(np.float32) @ self._steering
            self._sums[: len(lags)] += matches
            self._squares[: len(lags)] += matches * np.abs(matches)
            self._weights[: len(lags)] += 1
            self._judge(mics)
            self._sums *= _KEPT
            self._squares *= _KEPT
            self._weights *= _KEPT
        self._past.append(now.conj())

    def _reflections(self, spectra: Floats) -> NDArray[np.complex64]:
        """`[mics, pairs]`, of unit length: how each mic's coherency with the anchor differs within a pair of bins."""
        frames = spectra[::2]
        picked = np.empty((2, _PAIRS, frames.shape[2], len(frames)), np.complex64)  # [pair, bins, mics, frames]
        for band, bins in zip(picked, _BINS, strict=True):
            band.real, band.imag = frames[..., bins].transpose(1, 3, 2, 0)
        powers = np.vecdot(picked.view(np.float32), picked.view(np.float32))
        cross = np.vecdot(picked[:, :, self._anchor, None], picked)
        scale = np.sqrt(powers + np.float32(1e-18))
        lower, upper = cross / (scale * scale[:, :, self._anchor, None])
        change = np.ascontiguousarray((upper - lower).T)
        reflections: NDArray[np.complex64] = change / (np.linalg.norm(change, axis=1, keepdims=True) + np.float32(1e-3))
        return reflections

    def _judge(self, mics: list[int]) -> None:
        # `[lags, mics, shifts]`: how well the reflections of then, so shifted, match those of now.
        scores: Floats = self._sums / self._weights.clip(min=2.4)  # One sighting alone counts for less.
        best, shifts = scores.max(2), scores.argmax(2)
        stands_out = (best > _LEAST_SCORE) & (best > scores[:, :, _STILL] + _OVER_STILL)
        slides = [
            (float(best[lag, mic]), lag, mic, int(shifts[lag, mic]))
            for lag, mic in np.argwhere(stands_out & (np.abs(_SHIFTS[shifts]) >= _LEAST_SHIFT)).tolist()
            if mic in mics and self._is_steady(scores[:, mic], lag, mic, shifts[lag, mic])
        ]
        if not slides:
            self._evidence *= 0.5
            at_rest = (np.abs(shifts[self._lag] - _STILL) <= 1) & (best[self._lag] > _LEAST_SCORE)
            if self.astray and at_rest[self._sliding].all():
                self.astray = set()
            return
        score, lag, _, shift = max(slides)
        rate = float(_SHIFTS[shift]) / _LAGS_S[lag]
        is_same = abs(abs(rate) - abs(self._rate)) < 0.35 * abs(rate)
        self._rate, self._evidence = rate, self._evidence * is_same + min(score, _MOST_A_SECOND)
        if self._evidence >= _SURE:
            sliding = {mic for mic in mics if scores[lag, mic, shift] > scores[lag, mic, _STILL]}
            sliding = (sliding | {mic for _, _, mic, _ in slides}) - {self._anchor}
            self._sliding, self._lag = list(sliding), lag
            self.astray = sliding if 2 * len(sliding) <= len(mics) else set(mics) - sliding

    def _is_steady(self, scores: Floats, lag: int, mic: int, shift: int) -> bool:
        """Whether it slid at this rate over one second too, and the reflections have not changed since."""
        one_second = _STILL + round((shift - _STILL) / _LAGS_S[lag])
        if scores[0, one_second] < 0.85 * scores[0].max() or scores[0, one_second] <= 0:
            return False
        # Each match is weighted by itself, so that seconds in which someone else spoke count for little.
        then, lately = (self._squares[at] / self._sums[at] for at in ((lag, mic, shift), (0, mic, one_second)))
        return bool(then > _LEAST_PERMANENCE * lately)
