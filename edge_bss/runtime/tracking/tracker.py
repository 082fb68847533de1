"""The tracker. It alone says who exists, where they are and when they speak; the later stages read it."""

from dataclasses import replace

import numpy as np

from edge_bss.dimensions import SECOND_SLOTS, TRACKED_SECONDS
from edge_bss.runtime.machine.kernel import Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Findings, Heard, Second, Setup, Stage
from edge_bss.runtime.tracking.candidates import Candidates, CandidateSearch
from edge_bss.runtime.tracking.people import DOUBTFUL_S, Acquaintance, People

LEAST_SPEAKING_SLOTS = 4  # Of the part of the window that a shorter count looks at.


class Tracker(Stage):
    name = "tracking"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._search = CandidateSearch(setup.mics, kernels)
        self._people = People(setup.mics, kernels, self._search.window.shared)
        self._linker, self._sawada = (Kernel(kernels[key]) for key in self.kernel_keys(setup)[:2])
        self._window_s = setup.window_s
        self._last_heard: dict[int, Heard] = {}  # By place.

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [
            KernelKey.of("tracking.linker.links"),
            KernelKey.of("sawada.talkers.pool", mics=setup.mics),
            People.kernel_key(setup.mics),
            *CandidateSearch.kernel_keys(setup.mics),
        ]

    def analyse(self, second: Second, findings: Findings) -> None:
        self._people.wait()
        candidates = self._search(findings.speech, findings.live)
        findings.components, findings.steady = self._search.window.components, self._search.window.live
        heard = self._identify(candidates, findings.thresholds.confidence) if candidates else []
        if candidates:
            placed = zip(heard, candidates.places.signatures, strict=True)
            findings.directions = {talker.id: directions for talker, directions in placed if talker.id}
        if self._window_s < TRACKED_SECONDS:
            slots = self._window_s * SECOND_SLOTS
            heard = [talker for talker in heard if (talker.speaking[-slots:] > 0.5).sum() >= LEAST_SPEAKING_SLOTS]
        elif self._window_s > TRACKED_SECONDS:
            heard = sorted([*heard, *self._heard_earlier()], key=lambda talker: -talker.presence)
        findings.heard, findings.known_ids = heard, self._people.ids.tolist()

    def adopt(self, findings: Findings) -> None:
        if findings.meeting_over:
            self._people.forget()
            self._last_heard.clear()

    def hand_over(self) -> Acquaintance:
        return self._people.hand_over()

    def take_back(self, learnt: Acquaintance) -> None:
        self._people.take_back(learnt)

    def _identify(self, candidates: Candidates, confidence: float) -> list[Heard]:
        """All the candidates. Those likely enough to be counted become people."""
        presences, found, places = candidates
        people, window = self._people, self._search.window
        settled = []
        if believed := int((presences >= confidence).sum()):
            log_odds = self._linker(comparisons=people.compare(places, window.live)).log_odds
            settled = people.meet(people.likeliest(log_odds[:believed]))
        pooled = self._sawada(slot_powers=window.components.slot_powers, shares=found.shares, presences=presences)
        ids = people.ids[settled].tolist() + [None] * (len(presences) - believed)
        figures = (part.tolist() for part in (presences, places.snrs_db, pooled.powers, pooled.correlations))
        arrays = (part.copy() for part in (found.shares, found.speaking, places.delays))
        heard = list(map(Heard, ids, *figures, *arrays))
        self._last_heard.update(zip(settled, heard, strict=False))
        return heard

    def _heard_earlier(self) -> list[Heard]:
        """Those who have left the tracker's window, but not the count's."""
        known = self._people.known
        recent = (known.unheard_s > 0) & (known.unheard_s <= self._window_s - TRACKED_SECONDS)
        return [
            replace(talker, shares=np.zeros_like(talker.shares), speaking=np.zeros_like(talker.speaking))
            for place, talker in self._last_heard.items()
            if recent[place] and known.heard_s[place] >= DOUBTFUL_S
        ]
