"""The people who are known: who each is, where they were, and how long ago they spoke."""

from copy import deepcopy
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import MAX_PEOPLE, SECOND_SLOTS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers

MEMORY = 0.7  # Per second in which the person is heard.
DOUBTFUL_S = 2  # Whoever has said half a second's worth is heard in at least so many windows...
TRIAL_S = 4  # ...and anyone heard in fewer is forgotten after this long.
NOBODY = 0  # The id of an unused place.


class Acquaintance(NamedTuple):
    ids: np.ndarray
    next_id: int
    known: dict[str, Floats]


class People:
    """Each has a place, which is their row in `known`."""

    def __init__(self, mics: int, kernels: Kernels, shared: SharedBuffers) -> None:
        self._compare = Kernel(kernels[self.kernel_key(mics)], shared)
        self.known = self._compare.inputs.people
        self.ids = np.full(MAX_PEOPLE, NOBODY)
        self._next_id = NOBODY + 1

    @staticmethod
    def kernel_key(mics: int) -> KernelKey:
        return KernelKey.of("tracking.comparison.compare", mics=mics)

    def wait(self) -> None:
        """Let a second pass."""
        known = self.known
        if self.ids.any():
            for by_slot in (known.leads, known.speaking):
                by_slot[:, :-SECOND_SLOTS] = by_slot[:, SECOND_SLOTS:]
                by_slot[:, -SECOND_SLOTS:] = 0
            known.unheard_s += 1
            self.ids[(known.heard_s < DOUBTFUL_S) & (known.unheard_s > TRIAL_S)] = NOBODY

    def compare(self, places: SimpleNamespace, live: Floats) -> Floats:
        """`[candidates, places, features]`, for the candidates that `meet` may then be given."""
        comparisons: Floats = self._compare(
            live=live, **{f"places.{name}": part for name, part in vars(places).items()}
        ).comparisons
        return comparisons

    def likeliest(self, log_odds: Floats) -> list[int | None]:
        """Each candidate's place, or None for someone new. The surest are settled first."""
        log_odds = np.where(self.ids != NOBODY, log_odds, 0)
        places: list[int | None] = [None] * len(log_odds)
        for _ in places:
            candidate, place = divmod(int(log_odds.argmax()), MAX_PEOPLE)
            if log_odds[candidate, place] > 0:
                places[candidate] = place
                log_odds[candidate] = log_odds[:, place] = 0
        return places

    def meet(self, places: list[int | None]) -> list[int]:
        """Learn from the first candidates, who are these people. Returns their places, newcomers' too."""
        self.known.unheard_s[[place for place in places if place is not None]] = 0
        settled = [self._admit(candidate) if place is None else place for candidate, place in enumerate(places)]
        for candidate, place in enumerate(settled):
            self._learn(candidate, place)
        return settled

    def forget(self) -> None:
        self.ids[...] = NOBODY
        for values in vars(self.known).values():
            values[...] = 0

    def hand_over(self) -> Acquaintance:
        return deepcopy(Acquaintance(self.ids, self._next_id, vars(self.known)))

    def take_back(self, learnt: Acquaintance) -> None:
        self.ids, self._next_id = learnt.ids.copy(), learnt.next_id
        for name, values in learnt.known.items():
            getattr(self.known, name)[...] = values
        self.known.leads[...] = self.known.speaking[...] = 0
        self.known.unheard_s += TRIAL_S

    def _admit(self, candidate: int) -> int:
        """In an unused place, or else in that of whoever has said least for the time that they have been silent."""
        known = self.known
        place = int(np.where(self.ids == NOBODY, np.inf, known.unheard_s / (known.heard_s + 1)).argmax())
        for values in vars(known).values():
            values[place] = 0
        self.ids[place], self._next_id = self._next_id, self._next_id + 1
        self._compare.outputs.moves[candidate, place] = 0
        return place

    def _learn(self, candidate: int, place: int) -> None:
        known, found = self.known, self._compare.inputs
        known.signatures[place] = MEMORY * known.signatures[place] + found.places.signatures[candidate]
        known.heard_s[place] += 1
        step = max(1 / known.heard_s[place], 1 - MEMORY)
        known.timbres[place] += step * (found.places.timbres[candidate] - known.timbres[place])
        known.restlessness[place] += step * (self._compare.outputs.moves[candidate, place] - known.restlessness[place])
        known.delays[place] = found.places.delays[candidate]
        known.leads[place], known.speaking[place] = found.leads[candidate], found.speaking[candidate]
