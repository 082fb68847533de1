"""The separators' slow path: from each second of sound to a spatial model of each talker."""

from collections import deque
from copy import deepcopy
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import BINS, SECOND_SLOTS, SEPARATOR_FRAMES, SEPARATOR_STRIDE, TRACKED_SECONDS, talker_channels
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, Snapshot
from edge_bss.runtime.stream.stages import Findings, Second

YOUNG_SECONDS = 4  # While a talker is this new, the open seconds are all assigned again...
YOUNG_PASSES = 2  # ...this many times.
KNOWN_SECONDS = 12  # After this long, less is assigned.
MODEL_MEMORY = 0.88  # Per second assigned.
BLAST = 30  # A second that peaks so many times higher than the last is no talk.
_OUTDATED = TRACKED_SECONDS + 1  # Models are made again at this age, as the reverberation may have changed.


@dataclass
class Person:
    sums: Floats  # Of the directions of their points, in the seconds that have closed.
    delays: Floats
    heard_s: int = 0


class LearntRoom(NamedTuple):
    people: dict[int, Person]
    holders: list[int | None]
    background: Snapshot
    observed: Snapshot
    live: Floats


@dataclass
class _OpenSecond:
    """A second whose points can still be given to another talker."""

    spectra: Floats
    speech: Floats
    sums: dict[int, Floats] = field(default_factory=dict)  # By id: what they add to each model, once assigned.


class RoomLearner:
    """It keeps a model of everyone whom the tracker remembers, and serves those of the people who hold a channel."""

    def __init__(self, mics: int, kernels: Kernels) -> None:
        self._estimate, self._refine, self._observe = (Kernel(kernels[key]) for key in self.kernel_keys(mics))
        self._estimate.write(live=1)
        self._learnt_on = np.ones(mics, np.float32)  # The mics that were in use whenever points were assigned.
        self._sound_s = TRACKED_SECONDS  # Since the last fault, after which the earlier stages need a while too.
        self._usual_peak, self._learnt_soundly = np.inf, False
        self._shape = (mics, mics, BINS)
        self.holders: list[int | None] = [None] * talker_channels(mics)
        self._people: dict[int, Person] = {}
        self._open: deque[_OpenSecond] = deque()
        self._models_age_s = _OUTDATED

    @staticmethod
    def kernel_keys(mics: int) -> list[KernelKey]:
        talkers = talker_channels(mics)
        return [
            KernelKey.of("separation.talkers.estimate", mics=mics, talkers=talkers),
            KernelKey.of("separation.talkers.refine", mics=mics, talkers=talkers),
            KernelKey.of("separation.background.observe", mics=mics),
        ]

    @property
    def whitener(self) -> Floats:
        whitener: Floats = self._observe.outputs.whitener
        return whitener

    @property
    def evidence(self) -> SimpleNamespace:
        """What `models` were estimated from, `live` included."""
        return self._estimate.inputs

    def heard_s(self) -> list[int]:
        """For how long each channel's model has been learnt."""
        return [0 if holder is None else self._people[holder].heard_s for holder in self.holders]

    def learn(self, second: Second, findings: Findings) -> None:
        self._take_in(second, findings.live)
        self._sound_s = (self._sound_s + 1) * findings.countable
        shares = self._follow(findings)
        if shares.any():
            self._assign_points(shares, is_sound=self._sound_s > TRACKED_SECONDS)

    def models(self) -> SimpleNamespace:
        """The kernels' `Models`, valid until the next call of `learn`."""
        if self._models_age_s >= _OUTDATED:
            evidence, observed = self.evidence, self._observe.outputs
            for channel, holder in enumerate(self.holders):
                evidence.sums[channel] = 0 if holder is None else self._sums(holder)
                evidence.delays[channel] = 0 if holder is None else self._people[holder].delays
            self._estimate(reverberation=observed.reverberation, noise=observed.noise)
            self._models_age_s = 0
        models: SimpleNamespace = self._estimate.outputs.models
        return models

    def hand_over(self) -> LearntRoom:
        people = {id_: Person(self._sums(id_), known.delays, known.heard_s) for id_, known in self._people.items()}
        observed = {name: part for name, part in vars(self._observe.outputs).items() if name != "speech"}
        return deepcopy(LearntRoom(people, self.holders, self._observe.snapshot(), observed, self.evidence.live))

    def take_back(self, learnt: LearntRoom) -> None:
        self._people, self.holders = deepcopy(learnt.people), learnt.holders.copy()
        self._observe.restore(learnt.background)
        for name, part in learnt.observed.items():
            getattr(self._observe.outputs, name)[...] = part
        self._estimate.write(live=learnt.live)
        self._learnt_on[:] = learnt.live
        self._models_age_s = _OUTDATED

    def _take_in(self, second: Second, live: Floats) -> None:
        self._models_age_s += 1
        if (live > self._learnt_on).any():  # The models no longer know how a mic that is back hears.
            self._people.clear()
            self._learnt_on[:] = 1
        if (live > self.evidence.live).any():
            self._open.clear()
            self._observe.reset()
        if (live != self.evidence.live).any():
            self._estimate.write(live=live)
            self._models_age_s = _OUTDATED
        frames = slice(0, None, SEPARATOR_STRIDE)
        observed = self._observe(spectra=second.spectra[frames], residual=second.residual[frames], live=live)
        if len(self._open) == TRACKED_SECONDS:
            # A model forgets only while its talker speaks, so it outlasts any pause.
            for id_, sums in self._open.popleft().sums.items():
                if person := self._people.get(id_):
                    person.sums = MODEL_MEMORY * person.sums + sums
        self._open.append(_OpenSecond(second.spectra[frames].copy(), observed.speech.copy()))

    def _follow(self, findings: Findings) -> Floats:
        """Take the tracker's word for who has each channel. Returns their shares, `[channels, seconds, frames]`."""
        if findings.holders != self.holders:
            self.holders, self._models_age_s = findings.holders.copy(), _OUTDATED
        self._people = {id_: person for id_, person in self._people.items() if id_ in findings.known_ids}
        for holder in self.holders:
            if holder is not None and holder not in self._people:
                self._people[holder] = Person(np.zeros(self._shape, np.float32), np.zeros(self._shape[0], np.float32))
        shares = np.zeros((len(self.holders), TRACKED_SECONDS, SECOND_SLOTS), np.float32)
        for channel, talker in findings.counted.items():
            if talker.id is not None and talker.shares.any():
                shares[channel] = talker.shares.reshape(TRACKED_SECONDS, -1)
                self._people[talker.id].delays = talker.delays
                self._people[talker.id].heard_s += 1
        return shares.repeat(2, axis=2)[..., :SEPARATOR_FRAMES]

    def _assign_points(self, shares: Floats, *, is_sound: bool) -> None:
        """Incremental EM, a second at a time. The better the talkers are known, the less of it is needed."""
        heard = {channel: id_ for channel, id_ in enumerate(self.holders) if id_ is not None and shares[channel].any()}
        youngest_s = min(self._people[id_].heard_s for id_ in heard.values())
        peak = float(self._open[-1].spectra.max())
        is_blast, self._usual_peak = peak > BLAST * self._usual_peak, min(peak, BLAST * self._usual_peak) or np.inf
        if youngest_s <= YOUNG_SECONDS:
            ages = [*range(len(self._open), 0, -1)] * YOUNG_PASSES
        elif is_blast or (self._learnt_soundly and not is_sound):  # Faulty input beats none, but spoils good models.
            ages = []
        else:
            ages = [1] if youngest_s < KNOWN_SECONDS or not any(second.sums for second in self._open) else []
        for age in ages:
            second = self._open[-age]
            self._learnt_on *= self.evidence.live
            self._learnt_soundly = is_sound
            assigned = self._refine(
                inverses=self.models().inverses[: len(shares)],
                spectra=second.spectra,
                speech=second.speech,
                live=self.evidence.live,
                frame_shares=shares[:, -age],
                seated=np.sign(self.heard_s()),  # One whom the tracker has missed must not pass into another's model.
            )
            second.sums |= {id_: assigned.sums[channel].copy() for channel, id_ in heard.items()}
            self._models_age_s = _OUTDATED

    def _sums(self, id_: int) -> Floats:
        return sum((second.sums[id_] for second in self._open if id_ in second.sums), self._people[id_].sums)
