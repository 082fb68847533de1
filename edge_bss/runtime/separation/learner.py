"""The room separator's slow path: from each second of sound to a model of each talker."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import BINS, SEPARATOR_FRAMES, SEPARATOR_SECONDS, SEPARATOR_STRIDE, talker_channels
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.separation.bearing import bearing_deg
from edge_bss.runtime.separation.seating import Seating
from edge_bss.runtime.stream.stages import Second, Setup
from edge_bss.wire.records import Talker

YOUNG_SECONDS = 4  # While a talker is this new, the open seconds are all assigned again...
YOUNG_PASSES = 2  # ...this many times.
KNOWN_SECONDS = 12  # After this long, less is assigned, and newcomers are sought only when counted.
MODEL_MEMORY = 0.88  # Per second assigned.
STRANGER_ODDS = 0.03
DORMANT_ODDS = 0.3
_OUTDATED = SEPARATOR_SECONDS + 1  # Models are made again at this age, as the reverberation may have changed.


class Models(NamedTuple):
    """The inputs of the Wiener filter that change once a second."""

    whitener: Floats
    live: Floats
    noise: Floats
    covariances: Floats
    inverses: Floats
    first_rows: Floats
    odds: Floats


class LearntRoom(NamedTuple):
    seating: Seating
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
        self._survey, self._quick_survey, self._refine, self._observe, self._models = (
            Kernel(kernels[key], self._shared) for key in self.kernel_keys(setup.mics)
        )
        self._places_mm = None if setup.geometry_mm is None else np.array(setup.geometry_mm, np.float32)
        channels = talker_channels(setup.mics)
        self._seating = Seating(channels, setup.mics)
        self._settled = np.zeros((channels, setup.mics, setup.mics, BINS), np.float32)
        self._open: deque[_OpenSecond] = deque()
        self._models_age_s = _OUTDATED

    @staticmethod
    def kernel_keys(mics: int) -> list[KernelKey]:
        talkers = talker_channels(mics)
        return [
            KernelKey.of("separation.seats.survey", mics=mics, proposals=SEPARATOR_FRAMES),
            KernelKey.of("separation.seats.survey", mics=mics, proposals=1),
            KernelKey.of("separation.talkers.refine", mics=mics, talkers=talkers),
            KernelKey.of("separation.background.observe", mics=mics),
            KernelKey.of("separation.talkers.models", mics=mics, talkers=talkers),
        ]

    def learn(self, second: Second, live: Floats, count: int) -> list[Talker]:
        """Take in one second, and say who spoke in it."""
        self._take_in(second, live)
        self._models_age_s += 1
        if not count:
            self._seating.hear_nobody()
            return []
        fits, support = self._find_seats(live, count)
        self._assign_points(fits, live)
        speaking = np.flatnonzero(self._seating.speaking(support)).tolist()
        return [Talker(channel, self._bearing_deg(channel, live > 0)) for channel in speaking]

    def models(self, live: Floats) -> Models:
        """Valid until the next call of `learn`."""
        seating, background, made = self._seating, self._observe.outputs, self._models.outputs
        if self._models_age_s >= _OUTDATED or (live != self._models.inputs.live).any():
            self._models(sums=reduce(np.add, self._sums()), delays=seating.delays, live=live)
            self._models_age_s = 0
        odds = np.append(seating.taken * np.where(seating.heard, 1, DORMANT_ODDS), STRANGER_ODDS)
        return Models(
            background.whitener, live, background.noise, made.covariances, made.inverses, made.first_rows, odds
        )

    def hand_over(self) -> LearntRoom:
        shared, live = self._shared.snapshot("whitener", "noise", "reverberation"), self._models.inputs.live.copy()
        return LearntRoom(deepcopy(self._seating), np.sum(self._sums(), 0), self._observe.snapshot(), shared, live)

    def take_back(self, learnt: LearntRoom) -> None:
        self._seating, self._settled = deepcopy(learnt.seating), learnt.sums.copy()
        self._seating.heard = self._seating.taken.copy()  # Any of them may be the first to speak.
        self._observe.restore(learnt.background)
        self._shared.restore(learnt.shared)
        self._models_age_s = _OUTDATED

    def _take_in(self, second: Second, live: Floats) -> None:
        frames = slice(0, None, SEPARATOR_STRIDE)
        observed = self._observe(spectra=second.spectra[frames], residual=second.residual[frames], live=live)
        if second.follows_missed_echo:
            self._seating.doubt_newcomers()
        for window, newest in (
            (self._survey.inputs.onset_spectra_window, observed.onset_spectra),
            (self._survey.inputs.onset_weights_window, observed.onset_weights),
        ):
            window[:-SEPARATOR_FRAMES] = 0 if second.follows_missed_echo else window[SEPARATOR_FRAMES:]
            window[-SEPARATOR_FRAMES:] = newest
        if len(self._open) == SEPARATOR_SECONDS and (oldest := self._open.popleft()).sums is not None:
            # A model forgets only while its talker speaks, so it outlasts any pause.
            self._settled[oldest.heard] *= MODEL_MEMORY
            self._settled += oldest.sums
        self._open.append(
            _OpenSecond(second.spectra[frames].copy(), observed.speech.copy(), self._seating.heard.copy())
        )

    def _find_seats(self, live: Floats, count: int) -> tuple[Floats, Floats]:
        """Each frame's fit to each channel's seat, `[channels, seconds, frames]`, and the newest second's support."""
        seating = self._seating
        for _ in range(len(seating.taken) + 1):  # Each survey finds one newcomer at most.
            known = {"seats": seating.delays, "taken": seating.taken, "live": live}
            found = self._quick_survey(**known) if self._youngest_s() >= KNOWN_SECONDS else None
            if found is None or not seating.accounts_for(count, found.support.sum(1)):
                found = self._survey(**known)
            delays, support, fits, same = found.delays, found.support, found.fits, found.same
            if (channel := seating.admit(count, delays, support.sum(1))) is None:
                break
            for sums in self._sums():
                sums[channel] = 0
            self._models_age_s = _OUTDATED
        seating.update(count, delays, support.sum(1), same)
        return fits[:-1].reshape(-1, SEPARATOR_SECONDS, SEPARATOR_FRAMES), support[:-1, -SEPARATOR_FRAMES:].sum(1)

    def _assign_points(self, fits: Floats, live: Floats) -> None:
        """Incremental EM, a second at a time. The better the talkers are known, the less of it is needed."""
        heard, youngest_s = self._seating.heard, self._youngest_s()
        if youngest_s <= YOUNG_SECONDS:
            ages = [*range(len(self._open), 0, -1)] * YOUNG_PASSES
        else:
            is_due = youngest_s < KNOWN_SECONDS or len(self._sums()) == 1
            ages = [1] if is_due and heard.any() else []
        for age in ages:
            second, inverses = self._open[-age], self.models(live).inverses
            assigned = self._refine(
                inverses=inverses,
                spectra=second.spectra,
                speech=second.speech,
                live=live,
                fits=fits[:, -age],
                heard=heard,
            )
            second.sums, second.heard = assigned.sums.copy(), heard.copy()
            self._models_age_s = _OUTDATED

    def _youngest_s(self) -> int:
        return int(self._seating.seconds_heard[self._seating.heard].min(initial=KNOWN_SECONDS))

    def _sums(self) -> list[Floats]:
        return [self._settled, *(second.sums for second in self._open if second.sums is not None)]

    def _bearing_deg(self, channel: int, live: np.ndarray) -> float | None:
        if self._places_mm is None:
            return None
        return bearing_deg(self._seating.delays[channel, live], self._places_mm[live])
