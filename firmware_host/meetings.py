"""The meetings in a board's history: when, how many took part, and who had the floor."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import msgspec

from edge_bss.dimensions import MAX_WINDOW_S
from edge_bss.wire.meetings import LEAST_TALK_S
from edge_bss.wire.summaries import UNKNOWN, Summary
from edge_bss.wire.turns import Interval
from firmware_host.sittings import Sitting, find_sittings

Note = Literal["began_earlier", "restarted", "cut_off", "interrupted", "in_progress"]

_SIZE_UNKNOWN: set[Note] = {"began_earlier", "restarted", "cut_off"}
_MOST_DEAF_S = 15  # In the silence that ends a meeting.
_CLOCK_SLACK_S = 5  # The first words of a run may be dated a little before it.


class Participant(msgspec.Struct, frozen=True):
    id: int
    run_id: str
    """An id means something only within its run."""
    talk_s: float
    turns: int


class Meeting(msgspec.Struct, frozen=True, kw_only=True):
    """From the first word to the last, as far as they lie in the chosen time."""

    start_unix_s: float
    length_s: float
    people: int | None
    """How many spoke. None if the chosen time holds only a part of it, or the daemon restarted in it."""
    least_people: int
    talk_s: float
    """In which anyone spoke."""
    overlap_s: float
    """In which two or more spoke at once."""
    unheard_s: int
    """In which the board was off or could not count, or of which it lost the records."""
    talkers: list[Participant]
    """In the order in which they first spoke. Whoever spoke on both sides of a restart is here twice."""
    notes: list[Note]


class Present(NamedTuple):
    """What the board said just before it gave its summaries."""

    last_seq: int
    gap_s: float


class Found(NamedTuple):
    meeting: Meeting
    sittings: list[Sitting]

    def times(self) -> list[Interval]:
        """When it went on, by the wall clock."""
        between = [(_end_unix_s(one), _start_unix_s(other)) for one, other in pairwise(self.sittings)]
        return [piece for sitting in self.sittings for piece in sitting.on_the_wall()] + between

    def overlaps(self) -> list[Interval]:
        return [span for sitting in self.sittings for span in sitting.dated(sitting.shares.overlaps)]


def find_meetings(summaries: Sequence[Summary], present: Present) -> list[Found]:
    """From all the summaries of a chosen time, in order."""
    groups: list[list[Sitting]] = []
    for sitting in find_sittings(summaries, present.gap_s):
        last = groups[-1][-1] if groups else None
        if last and not last.ended and -_CLOCK_SLACK_S < _start_unix_s(sitting) - _end_unix_s(last) < present.gap_s:
            groups[-1].append(sitting)
        else:
            groups.append([sitting])
    found = []
    for group in groups:
        notes = _notes(group, summaries, present, is_last=group is groups[-1])
        talk_s = sum(sitting.shares.talk_s for sitting in group)
        if talk_s >= LEAST_TALK_S or (talk_s and "began_earlier" in notes):
            spoken = [sitting for sitting in group if sitting.shares.people]
            people = max(sitting.people for sitting in group)
            found.append(Found(_meeting(spoken, people, summaries, notes), spoken))
    return found


def _start_unix_s(sitting: Sitting) -> float:
    return sitting.unix_s(sitting.extent_s[0])


def _end_unix_s(sitting: Sitting) -> float:
    return sitting.unix_s(sitting.extent_s[1])


def _notes(group: list[Sitting], summaries: Sequence[Summary], present: Present, is_last: bool) -> list[Note]:
    notes: list[Note] = []
    first, last = group[0], group[-1]
    from_its_start = summaries[0].time_s <= MAX_WINDOW_S or summaries[0].run_id != first.run_id
    if not from_its_start and all(summaries[place].people is None for place in reversed(range(first.place))):
        notes.append("began_earlier")
    if group[1:]:
        notes.append("restarted")
    if not last.ended:
        newest = summaries[-1]
        silent_s = newest.unix_s + len(newest.counts) - _end_unix_s(last)
        still_open = last.summaries[-1] is newest and newest.people is not None
        if is_last and (still_open or 0 <= silent_s < present.gap_s):
            notes.append("in_progress" if newest.last_seq >= present.last_seq else "cut_off")
        else:
            notes.append("interrupted")
    elif _deaf_after_s(last) > _MOST_DEAF_S:
        notes.append("interrupted")
    return notes


def _deaf_after_s(sitting: Sitting) -> int:
    end_s = sitting.extent_s[1]
    return sum(it.counts.count(UNKNOWN, max(round(end_s - it.extent_s[0]), 0)) for it in sitting.summaries)


def _meeting(spoken: list[Sitting], people: int, summaries: Sequence[Summary], notes: list[Note]) -> Meeting:
    length_s = sum(end_s - start_s for start_s, end_s in (sitting.extent_s for sitting in spoken))
    length_s += sum(max(_start_unix_s(other) - _end_unix_s(one), 0) for one, other in pairwise(spoken))
    return Meeting(
        start_unix_s=round(_start_unix_s(spoken[0]), 3),
        length_s=round(length_s, 3),
        people=people if _SIZE_UNKNOWN.isdisjoint(notes) else None,
        least_people=people,
        talk_s=round(sum(sitting.shares.talk_s for sitting in spoken), 3),
        overlap_s=round(sum(sitting.shares.overlap_s for sitting in spoken), 3),
        unheard_s=max(round(length_s - _heard_s(spoken[0], spoken[-1], summaries)), 0),
        talkers=[
            Participant(person.id, sitting.run_id, person.talk_s, person.turns)
            for sitting in spoken
            for person in sitting.shares.people
        ],
        notes=notes,
    )


def _heard_s(first: Sitting, last: Sitting, summaries: Sequence[Summary]) -> float:
    """The time with a count, from the first word of one sitting to the last word of the other."""
    start_s, end_s = first.extent_s[0], last.extent_s[1]
    heard_s = max(first.summaries[0].extent_s[0] - start_s, 0)  # The first spans reach back.
    for summary in summaries[first.place : last.place + len(last.summaries)]:
        origin_s, until_s = summary.extent_s
        from_s = max(origin_s, start_s) if summary.run_id == first.run_id else origin_s
        until_s = min(until_s, end_s) if summary.run_id == last.run_id else until_s
        if from_s < until_s:
            heard_s += (
                until_s - from_s - summary.counts.count(UNKNOWN, round(from_s - origin_s), round(until_s - origin_s))
            )
    return heard_s
