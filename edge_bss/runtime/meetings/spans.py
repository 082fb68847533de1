"""From how likely someone is to be speaking in each slot, to spans of time."""

import re

import numpy as np
from numpy.typing import NDArray

from edge_bss.dimensions import SECOND_SLOTS, TRACKED_SECONDS, WINDOW_SLOTS
from edge_bss.runtime.machine.kernel import Floats

Run = tuple[int, int]  # Its first slot, and the one after its last.

_SPEECH = re.compile(b"\1(?:\0{0,4}\1)*")  # A pause of a quarter of a second is part of it.
_RUN = re.compile(b"\1+")
LEAST_SLOTS = 3
LEAST_AGREEMENT = 0.5
# A slot is in three windows. What is reported stands, whereas what is doubtful can wait for the next.
_SURE = np.repeat(np.array([0.75, 0.85, 0.9], np.float32), SECOND_SLOTS)
_WEIGHTS = np.repeat(np.array([1, 1, 0.7], np.float32), SECOND_SLOTS)


def speech_runs(speaking: NDArray[np.bool_]) -> list[Run]:
    runs = (found.span() for found in _SPEECH.finditer(speaking.tobytes()))
    return [(start, end) for start, end in runs if end - start >= LEAST_SLOTS]


class Hearing:
    """The mean of what the windows have said of one talker."""

    def __init__(self) -> None:
        self._sums = np.zeros((2, WINDOW_SLOTS), np.float32)
        self._last: Floats = self._sums[0]

    def goes_on_in(self, speaking: Floats) -> bool:
        """Whether the next window's talker said the same, in the seconds that both windows hold."""
        before, now = self._last[SECOND_SLOTS:], speaking[:-SECOND_SLOTS]
        return bool(before @ now >= LEAST_AGREEMENT * (max(before @ before, now @ now) + 1))

    def add(self, speaking: Floats) -> None:
        self._last = speaking
        sums = self._sums
        sums[:, :-SECOND_SLOTS], sums[:, -SECOND_SLOTS:] = sums[:, SECOND_SLOTS:], 0
        sums[0] += _WEIGHTS * speaking
        sums[1] += _WEIGHTS

    def runs(self) -> list[Run]:
        return speech_runs(self._sums[0] > _SURE * self._sums[1])


class Reported:
    """The slots that have been reported for one person, counted from the start of the stream."""

    def __init__(self) -> None:
        self._slots: set[int] = set()

    def is_recent(self, time_s: int) -> bool:
        """Whether the window that ends then holds any."""
        return max(self._slots, default=-1) >= (time_s - TRACKED_SECONDS) * SECOND_SLOTS

    def take_over(self, other: "Reported") -> None:
        self._slots |= other._slots

    def fresh(self, runs: list[Run], first_slot: int) -> list[Run]:
        """Those parts of a window's runs that have not been. Now they have."""
        slots = {first_slot + slot for start, end in runs for slot in range(max(start, -first_slot), end)} - self._slots
        self._slots = slots | {slot for slot in self._slots if slot >= first_slot}
        marks = bytes(first_slot + slot in slots for slot in range(WINDOW_SLOTS))
        return [found.span() for found in _RUN.finditer(marks)]
