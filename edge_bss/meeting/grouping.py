"""Whose each stint is: stints are gathered into seats, and seats into people, always the likeliest pair first."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from edge_bss.dimensions import MAX_PEOPLE
from edge_bss.meeting.clues import NOBODY
from edge_bss.meeting.models import Move
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.meetings.seats import Kinship, Seat, moved_odds, succession_odds
from edge_bss.wire.turns import Interval

LEAST_STINT_S = 0.3  # A shorter one is placed only once the seats are known.
LEAST_SEAT_S = 1.5  # One with less speech is someone else's, unless it is less likely than STRAY to be.
BATCH_STINTS, KEPT_SEATS = 96, 48  # These bound the work for each hour.
# Log odds.
SAME_SEAT, MOVED, STRAY = 0.0, 0.0, -5.0
WARIER = (2.0, 3.5, 4.5)  # In turn in place of SAME_SEAT, while there are fewer people than the user said.


class Stints(Protocol):
    stint_seconds: list[float]
    turns_s: list[Interval]

    def stint(self, number: int) -> Seat: ...


class Group(NamedTuple):
    seat: Seat
    stints: list[int]


class Grouped(NamedTuple):
    owners: list[int]  # Of each stint, counted from 0, or NOBODY.
    moves: list[Move]
    were_too_many: bool  # More than MAX_PEOPLE were heard, so that some share a number.


Odds = Callable[[Seat, Sequence[Seat]], Floats]


def _gathered(groups: list[Group], odds_of: Odds, bar: float, fewest: int = 1, most: float = np.inf) -> list[Group]:
    groups, odds = groups.copy(), np.full((len(groups),) * 2, -np.inf)
    left = list(range(len(groups)))
    for row in left[1:]:
        odds[row, :row] = odds_of(groups[row].seat, [group.seat for group in groups[:row]])
    while len(left) > fewest and (odds.max() > bar or len(left) > most):
        given_up, kept = divmod(int(odds.argmax()), len(groups))
        groups[kept] = Group(groups[kept].seat + groups[given_up].seat, groups[kept].stints + groups[given_up].stints)
        left.remove(given_up)
        odds[given_up] = odds[:, given_up] = -np.inf
        others = np.array([row for row in left if row != kept], int)
        fresh = odds_of(groups[kept].seat, [groups[row].seat for row in others])
        odds[np.maximum(others, kept), np.minimum(others, kept)] = fresh
    return [groups[row] for row in left]


def _seats(stints: Stints, kinship: Kinship, bar: float) -> list[Group]:
    def odds_of(ours: Seat, theirs: Sequence[Seat]) -> Floats:
        """Where one took over from the other, it may be someone else in the same chair."""
        odds = kinship(ours, theirs).same_seat
        for row in np.flatnonzero(odds > 0).tolist():
            if ours.turns_s and theirs[row].turns_s:
                odds[row] -= max(succession_odds(ours, theirs[row]), 0)
        return odds

    least_s = np.clip(max(stints.stint_seconds), LEAST_STINT_S / 2, LEAST_STINT_S)  # A short clip has few windows.
    numbers = [number for number, seconds in enumerate(stints.stint_seconds) if seconds >= least_s]
    seats: list[Group] = []
    for start in range(0, len(numbers), BATCH_STINTS):
        seats += [Group(stints.stint(number), [number]) for number in numbers[start : start + BATCH_STINTS]]
        seats = sorted(_gathered(seats, odds_of, bar), key=lambda group: -group.seat.seconds)[:KEPT_SEATS]
    kept = seats[:1]
    for group in seats[1:]:
        is_plain = group.seat.turns_s and group.seat.seconds >= LEAST_SEAT_S
        if is_plain or odds_of(group.seat, [other.seat for other in kept]).max() < STRAY + bar - SAME_SEAT:
            kept.append(group)
    return kept


def group_stints(stints: Stints, kinship: Kinship, talkers: int | None = None) -> Grouped:
    def one_person(ours: Seat, theirs: Sequence[Seat]) -> Floats:
        same_seat, same_voice = kinship(ours, theirs)
        moved = [moved_odds(odds, ours, other) for odds, other in zip(same_voice.tolist(), theirs, strict=True)]
        return np.maximum(np.array(moved, np.float32), same_seat if talkers else np.minimum(same_seat, MOVED))

    for bar in (SAME_SEAT, *WARIER):
        if len(seats := _seats(stints, kinship, bar)) >= (talkers or 0):
            break
    owners = [NOBODY] * len(stints.stint_seconds)
    if not seats:
        return Grouped(owners, [], False)
    people = _gathered([Group(group.seat, [row]) for row, group in enumerate(seats)], one_person, MOVED, talkers or 1)
    were_too_many = not talkers and len(people) > MAX_PEOPLE
    people = _gathered(people, one_person, np.inf, most=talkers or MAX_PEOPLE)
    sitters = {seat: person for person, group in enumerate(people) for seat in group.stints}
    seated = {number: seat for seat, group in enumerate(seats) for number in group.stints}
    for number, seconds in enumerate(stints.stint_seconds):
        if number in seated:
            owners[number] = sitters[seated[number]]
        elif seconds:
            odds = kinship(stints.stint(number), [group.seat for group in seats]).same_seat
            if odds.max() > STRAY or seconds >= LEAST_STINT_S:
                owners[number] = sitters[int(odds.argmax())]
    return Grouped(owners, _moves(stints, seated, sitters), were_too_many)


def _moves(stints: Stints, seated: dict[int, int], sitters: dict[int, int]) -> list[Move]:
    """Halfway through the silence between someone's turns in two seats."""
    moves: list[Move] = []
    last_turns: dict[int, int] = {}
    for number in sorted(number for number in seated if stints.stint_seconds[number] >= LEAST_SEAT_S):
        person, began_s = sitters[seated[number]], stints.turns_s[number][0]
        if person in last_turns and seated[last := last_turns[person]] != seated[number]:
            moves.append(((stints.turns_s[last][1] + began_s) / 2, person))
        last_turns[person] = number
    return moves
