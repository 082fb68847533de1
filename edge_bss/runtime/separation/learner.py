"""The room separator's slow path: from each second of sound to a model of each talker."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import BINS, SECOND_SLOTS, SEPARATOR_FRAMES, SEPARATOR_STRIDE, TRACKED_SECONDS, talker_channels
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.stream.stages import Findings, Second, Setup

YOUNG_SECONDS = 4  # While a talker is this new, the open seconds are all assigned again...
YOUNG_PASSES = 2  # ...this many times.
KNOWN_SECONDS = 12  # After this long, less is assigned.
MODEL_MEMORY = 0.88  # Per second assigned.
STRANGER_ODDS = 0.03
DORMANT_ODDS = 0.3
_OUTDATED = TRACKED_SECONDS + 1  # Models are made again at this age, as the reverberation may have changed.


class Models(NamedTuple):
    """The inputs of the Wiener filter that change once a second."""

    whitener: Floats
    live: Floats
    noise: Floats
    covariances: Floats
    inverses: Floats
    first_rows: Floats
    odds: Floats


class Seats(NamedTuple):
    """By channel."""

    holders: list[int | None]
    delays: Floats
    heard_s: np.ndarray


class LearntRoom(NamedTuple):
    seats: Seats
    sums: Floats
    background: Snapshot
    shared: Snapshot
    live: Floats


@dataclass
class _OpenSecond:
    """A second whose points can still be given to another talker."""

    spectra: Floats
    speech: Floats
    heard: np.ndarray
    sums: Floats | None = None  # What they add to each talker's model, once assigned.


class RoomLearner:
    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._shared = SharedBuffers()
        self._refine, self._observe, self._models = (
            Kernel(kernels[key], self._shared) for key in self.kernel_keys(setup.mics)
        )
        channels = talker_channels(setup.mics)
        self._seats = Seats([None] * channels, np.zeros((channels, setup.mics), np.float32), np.zeros(channels, int))
        self._heard = np.zeros(channels, bool)
        self._settled = np.zeros((channels, setup.mics, setup.mics, BINS), np.float32)
        self._open: deque[_OpenSecond] = deque()
        self._models_age_s = _OUTDATED

    @staticmethod
    def kernel_keys(mics: int) -> list[KernelKey]:
        talkers = talker_channels(mics)
        return [
            KernelKey.of("separation.talkers.refine", mics=mics, talkers=talkers),
            KernelKey.of("separation.background.observe", mics=mics),
            KernelKey.of("separation.talkers.models", mics=mics, talkers=talkers),
        ]

    def learn(self, second: Second, findings: Findings) -> None:
        self._take_in(second, findings.live)
        self._models_age_s += 1
        shares = self._follow(findings)
        if self._heard.any():
            self._assign_points(shares, findings.live)

    def models(self, live: Floats) -> Models:
        """Valid until the next call of `learn`."""
        background, made = self._observe.outputs, self._models.outputs
        if self._models_age_s >= _OUTDATED or (live != self._models.inputs.live).any():
            self._models(sums=reduce(np.add, self._sums()), delays=self._seats.delays, live=live)
            self._models_age_s = 0
        taken = np.array([holder is not None for holder in self._seats.holders])
        odds = np.append(taken * np.where(self._heard, 1, DORMANT_ODDS), STRANGER_ODDS)
        return Models(
            background.whitener, live, background.noise, made.covariances, made.inverses, made.first_rows, odds
        )

    def hand_over(self) -> LearntRoom:
        shared, live = self._shared.snapshot("whitener", "noise", "reverberation"), self._models.inputs.live.copy()
        return LearntRoom(deepcopy(self._seats), np.sum(self._sums(), 0), self._observe.snapshot(), shared, live)

    def take_back(self, learnt: LearntRoom) -> None:
        self._seats, self._settled = deepcopy(learnt.seats), learnt.sums.copy()
        self._heard[:] = True  # Any of them may be the first to speak.
        self._observe.restore(learnt.background)
        self._shared.restore(learnt.shared)
        self._models_age_s = _OUTDATED

    def _take_in(self, second: Second, live: Floats) -> None:
        frames = slice(0, None, SEPARATOR_STRIDE)
        observed = self._observe(spectra=second.spectra[frames], residual=second.residual[frames], live=live)
        if len(self._open) == TRACKED_SECONDS and (oldest := self._open.popleft()).sums is not None:
            # A model forgets only while its talker speaks, so it outlasts any pause.
            self._settled[oldest.heard] *= MODEL_MEMORY
            self._settled += oldest.sums
        self._open.append(_OpenSecond(second.spectra[frames].copy(), observed.speech.copy(), self._heard.copy()))

    def _follow(self, findings: Findings) -> Floats:
        """Take the tracker's word for who has each channel. Returns their shares, `[channels, seconds, frames]`."""
        seats = self._seats
        for channel, holder in enumerate(findings.holders):
            if holder != seats.holders[channel]:
                seats.holders[channel], seats.heard_s[channel] = holder, 0
                for sums in self._sums():
                    sums[channel] = 0
                self._models_age_s = _OUTDATED
        shares = np.zeros((len(seats.holders), TRACKED_SECONDS, SECOND_SLOTS), np.float32)
        for channel, talker in findings.counted.items():
            shares[channel] = talker.shares.reshape(TRACKED_SECONDS, -1)
            if talker.shares.any():
                seats.delays[channel] = talker.delays
        self._heard[:] = shares.any((1, 2))
        seats.heard_s[self._heard] += 1
        return shares.repeat(2, axis=2)[..., :SEPARATOR_FRAMES]

    def _assign_points(self, shares: Floats, live: Floats) -> None:
        """Incremental EM, a second at a time. The better the talkers are known, the less of it is needed."""
        youngest_s = self._seats.heard_s[self._heard].min()
        if youngest_s <= YOUNG_SECONDS:
            ages = [*range(len(self._open), 0, -1)] * YOUNG_PASSES
        else:
            ages = [1] if youngest_s < KNOWN_SECONDS or len(self._sums()) == 1 else []
        for age in ages:
            second, inverses = self._open[-age], self.models(live).inverses
            assigned = self._refine(
                inverses=inverses,
                spectra=second.spectra,
                speech=second.speech,
                live=live,
                frame_shares=shares[:, -age],
                heard=self._heard,
            )
            second.sums, second.heard = assigned.sums.copy(), self._heard.copy()
            self._models_age_s = _OUTDATED

    def _sums(self) -> list[Floats]:
        return [self._settled, *(second.sums for second in self._open if second.sums is not None)]
