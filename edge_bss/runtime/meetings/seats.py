"""A seat is one person in one place. These are the odds that two seats are the same one, or the same person's."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import lgamma, log
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import MAX_SEATS, TRACKED_SECONDS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.meetings.impressions import seconds_in
from edge_bss.wire.turns import Interval

REMEMBERED_S = 60  # Of speech. Beyond it, the older fades.
REMEMBERED_TURNS = 64
LEAST_TURN_S = 0.4  # Who made a shorter remark is too unsure to say anything of who sits where.
SUREST_PLACE = 3.0  # Log odds. Someone else may take a seat, so a clearly different voice must be able to outweigh it.
SUREST_VOICE, LIKE_VOICE = 7.0, 2.0
MOVING_ODDS = 0.08  # That someone who has two seats is in the other one at their next turn.
SUREST_ORDER = 2.0  # One may also leave as another arrives.
TOGETHER_ODDS = 3.0  # Log odds against it, for each second in which both seats were heard at once.
STRANGER_ODDS = 3.0  # Log odds, before any evidence, that a second seat is someone else's.


@dataclass(frozen=True)
class Seat:
    impression: Floats
    turns_s: tuple[Interval, ...] = ()  # Its latest, in order. One that is added again has gone on for longer.

    @property
    def seconds(self) -> float:
        return seconds_in(self.impression)

    def __add__(self, other: "Seat") -> "Seat":
        impression = self.impression + other.impression
        if seconds_in(impression) > REMEMBERED_S:
            impression *= REMEMBERED_S / seconds_in(impression)
        return Seat(impression, tuple(dict(sorted(self.turns_s + other.turns_s)).items())[-REMEMBERED_TURNS:])


def turn_of(first_window_s: float, last_window_s: float) -> Interval:
    """When someone surely spoke, if they were heard in the windows that end at these times and between."""
    return first_window_s, max(first_window_s, last_window_s - TRACKED_SECONDS)


class Odds(NamedTuple):
    """Logarithms, against each of some other seats."""

    same_seat: Floats
    same_voice: Floats


class Kinship:
    def __init__(self, mics: int, kernels: Kernels) -> None:
        self._kernel = Kernel(kernels[self.kernel_key(mics)])
        self.live: Floats = self._kernel.inputs.live
        self.live[...] = 1
        self.impression_size = len(self._kernel.inputs.ours)

    @staticmethod
    def kernel_key(mics: int) -> KernelKey:
        return KernelKey.of("meetings.kinship.kinship", mics=mics)

    def __call__(self, ours: Seat, theirs: Sequence[Seat]) -> Odds:
        place, voice = np.empty((2, len(theirs)), np.float32)
        for start in range(0, len(theirs), MAX_SEATS):
            some = [seat.impression for seat in theirs[start : start + MAX_SEATS]]
            self._kernel.inputs.theirs[: len(some)] = some
            found, rows = self._kernel(ours=ours.impression), slice(start, start + len(some))
            place[rows], voice[rows] = found.place[: len(some)], found.voice[: len(some)]
        voice = voice.clip(-SUREST_VOICE, SUREST_VOICE)
        # A like voice elsewhere is the same person in another seat, if anything.
        return Odds(np.minimum(place, SUREST_PLACE) + np.minimum(voice, LIKE_VOICE), voice)

    def forget(self) -> None:
        self._kernel.write(ours=0, theirs=0)


def succession_odds(first: Seat, second: Seat) -> float:
    """That one was in use after the other, against both at once, when their turns would come in any order."""
    order, until_s, together_s = [], [0.0, 0.0], 0.0
    for (start, end), seat in sorted((turn, row) for row in (0, 1) for turn in (first, second)[row].turns_s):
        order.append(seat)
        together_s += max(min(end, until_s[1 - seat]) - start, 0)
        until_s[seat] = max(until_s[seat], end)
    changes, turns = sum(before != after for before, after in pairwise(order)), len(order)
    in_succession = log(1 / 2) + changes * log(MOVING_ODDS) + (turns - 1 - changes) * log(1 - MOVING_ODDS)
    at_once = lgamma(sum(order) + 1) + lgamma(turns - sum(order) + 1) - lgamma(turns + 2)
    return min(in_succession - at_once, SUREST_ORDER) - TOGETHER_ODDS * together_s


def moved_odds(same_voice: float, first: Seat, second: Seat) -> float:
    """That one person had both seats."""
    return same_voice + succession_odds(first, second) - STRANGER_ODDS if first.turns_s and second.turns_s else -np.inf
