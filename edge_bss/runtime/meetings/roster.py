"""The people of the meeting that is going on, and the seats that they have been heard in."""

from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np

from edge_bss.dimensions import MAX_PEOPLE, MAX_SEATS
from edge_bss.runtime.meetings.impressions import voice_alone
from edge_bss.runtime.meetings.seats import Kinship, Seat, moved_odds

LEAST_TALK_S = 1.5  # To count among the people. Less may be a stray sound, or a remark that was misplaced.
# Log odds. What has been reported cannot be taken back, so these are warier than those of a whole recording.
SAME_SEAT, MOVED, NOT_MOVED = 2.0, 1.0, -4.0
BESIDE = 1.5  # Against two whom the tracker hears in one window being one.
STRAY = -2.0  # Whoever has said too little to count is someone known, unless it is less likely than this.


@dataclass
class Person:
    talk_s: float = 0.0
    was: list[int] = field(default_factory=list)  # Not yet reported.


@dataclass
class Roster:
    """Seats are known by number, and people by id. It holds all that must survive a new processor."""

    next_id: int = 1
    now_s: float = 0.0
    last_talk_s: float = 0.0
    people: dict[int, Person] = field(default_factory=dict)
    seats: dict[int, Seat] = field(default_factory=dict)
    sitters: dict[int, int] = field(default_factory=dict)  # By seat.

    @property
    def size(self) -> int:
        """From the first span on it is not 0, which would say that there is no meeting."""
        talk_s = [person.talk_s for person in self.people.values()]
        return min(sum(seconds >= LEAST_TALK_S for seconds in talk_s), MAX_PEOPLE) or int(any(talk_s))

    @property
    def is_full(self) -> bool:
        return self.size == MAX_PEOPLE

    def for_impressions(self, size: int) -> "Roster":
        """A copy. Other mics leave only the voices to go by."""
        copy = deepcopy(self)
        for number, seat in self.seats.items():
            if len(seat.impression) != size:
                copy.seats[number] = Seat(voice_alone(seat.impression, size), seat.turns_s)
        return copy

    def admit(self, seat: Seat) -> int:
        """Someone new. Their first seat has the number of their id."""
        number = self._new_person()
        self.seats[number], self.sitters[number] = seat, number
        return number

    def reconsider(self, number: int, kinship: Kinship, talking: Collection[int]) -> tuple[int, int] | None:
        """Join this seat or its sitter with another, if they now prove the same. `talking` are the seats in use now.

        If two seats become one, returns the number that stays and the one that goes.
        """
        seat, sitter = self.seats[number], self.sitters[number]
        beside = {self.sitters[other] for other in talking if other != number}
        others = [other for other in self.seats if other != number]
        if not others:
            return None
        same_seat, same_voice = kinship(seat, [self.seats[other] for other in others])
        same_seat -= [BESIDE * (self.sitters[other] in beside) for other in others]
        is_stray = number not in talking and self.people[sitter].talk_s < LEAST_TALK_S
        if same_seat.max() > (STRAY if is_stray else SAME_SEAT):
            return self._join_seats(others[same_seat.argmax()], number)
        by_sitter: dict[int, list[float]] = {}
        for other, odds in zip(others, same_voice.tolist(), strict=True):
            if seat.turns_s and self.seats[other].turns_s and self.sitters[other] not in beside:
                by_sitter.setdefault(self.sitters[other], []).append(moved_odds(odds, seat, self.seats[other]))
        moved = {person: float(np.mean(odds)) for person, odds in by_sitter.items()}
        if sitter in moved:
            if moved[sitter] < NOT_MOVED and number != sitter:
                self.sitters[number] = self._new_person()
                self.people[self.sitters[number]].talk_s = seat.seconds
        elif moved and max(moved.values()) > MOVED:
            self._join_people(max(moved, key=moved.__getitem__), sitter)
        return None

    def make_room(self, talking: Collection[int]) -> None:
        """Give up the seat that has said least for the time that it has been silent. People keep their last one."""
        if len(self.seats) < MAX_SEATS:
            return
        sitters = list(self.sitters.values())

        def worth(number: int) -> tuple[bool, float]:
            seat, sitter = self.seats[number], self.sitters[number]
            is_needed = self.people[sitter].talk_s >= LEAST_TALK_S and sitters.count(sitter) == 1
            return is_needed, seat.seconds / (self.now_s - max(seat.turns_s, default=(0, 0))[1] + 1)

        number = min((number for number in self.seats if number not in talking), key=worth)
        del self.seats[number]
        if (sitter := self.sitters.pop(number)) not in self.sitters.values():
            del self.people[sitter]

    def _new_person(self) -> int:
        self.people[self.next_id] = Person()
        self.next_id += 1
        return self.next_id - 1

    def _join_seats(self, *numbers: int) -> tuple[int, int]:
        kept, given_up = sorted(numbers)
        self._join_people(self.sitters[kept], self.sitters[given_up])
        self.seats[kept] += self.seats.pop(given_up)
        del self.sitters[given_up]
        return kept, given_up

    def _join_people(self, *ids: int) -> None:
        kept, retired = sorted(ids)
        if kept != retired:
            gone = self.people.pop(retired)
            self.people[kept].talk_s += gone.talk_s
            self.people[kept].was += [*gone.was, retired]
            self.sitters = {seat: kept if sitter == retired else sitter for seat, sitter in self.sitters.items()}
