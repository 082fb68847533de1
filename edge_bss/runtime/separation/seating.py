"""Decides which talker has which channel."""

import numpy as np

from edge_bss.runtime.machine.kernel import Floats

# Support is the survey's measure. A reflection gets up to about 1, and a second of clear speech 10 to 30.
LEAST_SUPPORT = 0.7
CONVINCING_SUPPORT = 2.5
CERTAIN_SUPPORT = 8.0  # With this much, a seat is a talker's even if the count has not caught up.
SPEAKING_SHARE = 0.08  # Of the most that a faint seat has had in a window.
SEAT_STEP = 0.7  # How far a seat follows its talker in one second, at most.
TRIAL_SECONDS = 2  # A seat that was never certain is given up after this long unheard, plus half its age.


class Seating:
    """Each channel's seat, as the delays of its direct sound, and how long ago someone spoke from it."""

    def __init__(self, channels: int, mics: int) -> None:
        self.delays = np.zeros((channels, mics), np.float32)
        self.taken = np.zeros(channels, bool)
        self.heard = np.zeros(channels, bool)  # In the newest window.
        self.seconds_heard = np.zeros(channels, int)
        self._seconds_silent = np.zeros(channels, int)
        self._most_support = np.zeros(channels)

    def admit(self, count: int, delays: Floats, support: Floats) -> int | None:
        """Give the survey's new seat, which comes last, a channel if it has earned one."""
        present = _present(count, support)
        # A lone talker needs no direction, and one mic cannot give any.
        present[-1] |= not self.taken.any()
        free: list[int] = np.flatnonzero(~present[:-1]).tolist()
        if not present[-1] or not free:
            return None
        channel = min(free, key=self._claim)
        self.delays[channel], self.taken[channel] = delays[-1], True
        self.seconds_heard[channel] = self._seconds_silent[channel] = self._most_support[channel] = 0
        return channel

    def accounts_for(self, count: int, support: Floats) -> bool:
        """Whether known seats plainly hold everyone who was counted."""
        return int((support[:-1] > CONVINCING_SUPPORT).sum()) >= count

    def update(self, count: int, delays: Floats, support: Floats, same: Floats) -> None:
        """End a second in which someone was counted."""
        delays, support = delays[:-1], support[:-1]
        older = self.seconds_heard + np.linspace(0.5, 0, len(support))
        self.taken &= ~((same > 0) & (older > older[:, None])).any(1)
        has_no_direction = self._most_support[self.taken].sum() < LEAST_SUPPORT
        self.heard = self.taken & (_present(count, support) | (support > CONVINCING_SUPPORT) | has_no_direction)
        step = SEAT_STEP * self.heard * np.minimum(support / CERTAIN_SUPPORT, 1)
        self.delays += step[:, None] * (delays - self.delays)
        self._most_support = np.maximum(self._most_support, support)
        self._count_seconds()

    def speaking(self, support: Floats) -> np.ndarray:
        """Who spoke in a second that gave this support."""
        return self.heard & (support >= np.minimum(SPEAKING_SHARE * self._most_support, LEAST_SUPPORT))

    def doubt_newcomers(self) -> None:
        """They may be the loudspeaker, so they have to earn their seats again."""
        self._most_support[self.heard & (self.seconds_heard <= TRIAL_SECONDS)] = 0

    def hear_nobody(self) -> None:
        self.heard[:] = False
        self._count_seconds()

    def _count_seconds(self) -> None:
        self.seconds_heard += self.heard
        self._seconds_silent = np.where(self.heard, 0, self._seconds_silent + 1)
        on_trial = self._seconds_silent < TRIAL_SECONDS + self.seconds_heard // 2
        self.taken &= (self._most_support > CERTAIN_SUPPORT) | on_trial

    def _claim(self, channel: int) -> tuple[bool, int]:
        """The weakest is an unused channel's, then that of whoever has been silent for longest."""
        return (True, -self._seconds_silent[channel]) if self.taken[channel] else (False, 0)


def _present(count: int, support: Floats) -> np.ndarray:
    """The count says how many of the best supported seats to believe."""
    rank = np.argsort(np.argsort(-support, kind="stable"))
    present: np.ndarray = (support > CERTAIN_SUPPORT) | ((rank < count) & (support > LEAST_SUPPORT))
    return present
