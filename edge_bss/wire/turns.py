"""From who spoke when to each one's talk time and turns, and the time in which two spoke at once."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from edge_bss.wire.records import Talker

Interval = tuple[float, float]

LONGEST_PAUSE_S = 5.0  # Within a turn.
LONGEST_REMARK_S = 1.0  # What others may say in such a pause without taking the floor.
_ABUTTING_S = 0.002  # Times are rounded on the wire.


class Person(msgspec.Struct, frozen=True):
    id: int
    talk_s: float
    turns: int


class Shares(NamedTuple):
    """How the floor was shared."""

    people: list[Person]  # In the order in which they first spoke.
    talk_s: float  # In which anyone spoke.
    overlaps: list[Interval]  # In which two or more spoke, in order.

    @property
    def overlap_s(self) -> float:
        return round(length_s(self.overlaps), 3)


def length_s(spans: Iterable[Interval]) -> float:
    return sum([end - start for start, end in spans], 0.0)


def joined(spans: Iterable[Interval]) -> list[Interval]:
    """In order, with those that touch or overlap made one, and without empty ones."""
    result: list[Interval] = []
    until = float("-inf")
    for span in sorted(spans):
        start, end = span
        if end > start > until + _ABUTTING_S:
            result.append(span)
            until = end
        elif end > max(start, until):
            result[-1], until = (result[-1][0], end), end
    return result


class Floor:
    """Gathers the talk of one meeting, on one clock. A retired id's talk goes to the person who it turned out to be."""

    def __init__(self, talkers: Iterable[Talker] = ()) -> None:
        self._spans: dict[int, list[Interval]] = {}
        self._successors: dict[int, int] = {}
        self.add(talkers)

    def add(self, talkers: Iterable[Talker]) -> None:
        """Takes records' `talkers`, in order. Those without an id, as from 0.1.0, say nothing of who spoke when."""
        for talker in talkers:
            if talker.id is not None:
                self.add_spans(talker.id, talker.spans_s, talker.was)

    def add_spans(self, talker_id: int, spans: Iterable[Interval], was: Iterable[int] = ()) -> None:
        person = self.person_of(talker_id)
        own = self._spans.setdefault(person, [])
        own += spans
        for retired_id in was:
            if (retired := self.person_of(retired_id)) != person:
                self._successors[retired] = person
                own += self._spans.pop(retired, ())

    def person_of(self, talker_id: int) -> int:
        """The id that this one's talk goes under now."""
        while talker_id in self._successors:
            talker_id = self._successors[talker_id]
        return talker_id

    def knows(self, talker_id: int) -> bool:
        return self.person_of(talker_id) in self._spans

    def spans(self) -> dict[int, list[Interval]]:
        """When each person spoke, in the order in which they first did."""
        spoken = [(person, joined(spans)) for person, spans in self._spans.items()]
        return dict(sorted((entry for entry in spoken if entry[1]), key=lambda entry: entry[1][0]))

    def shares(self) -> Shares:
        return shares_of(self.spans())


def shares_of(spans: dict[int, list[Interval]]) -> Shares:
    """From `Floor.spans`. A turn ends with a long pause, or with one in which others say more than a remark."""
    turns = dict.fromkeys(spans, 0)
    paused = dict.fromkeys(spans, (float("-inf"), 0.0))  # When each last stopped, and `talk_s` at that moment.
    talk_s, until = 0.0, float("-inf")  # All talk so far, and where it ends.
    overlaps = []
    for start, end, person in sorted([(start, end, person) for person, own in spans.items() for start, end in own]):
        if start < until:
            overlaps.append((start, min(end, until)))
        else:
            until = start
        talk_before_s = talk_s - (until - start)
        paused_at, talk_then_s = paused[person]
        if start - paused_at > LONGEST_PAUSE_S or talk_before_s - talk_then_s > LONGEST_REMARK_S:
            turns[person] += 1
        paused[person] = end, talk_before_s + end - start
        if end > until:
            talk_s, until = talk_s + end - until, end
    people = [Person(person, round(length_s(own), 3), turns[person]) for person, own in spans.items()]
    return Shares(people, round(talk_s, 3), joined(overlaps))
