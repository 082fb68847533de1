"""The stage that says who spoke when, and how many have taken part.

The tracker follows a talker from second to second, under an id of its own. A stint is such a run of windows. This
stage finds whose each stint is, over the whole meeting, and puts that person's id in the record.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from math import ceil

from msgspec.structs import replace

from edge_bss.dimensions import SECOND_SLOTS, TRACKED_SECONDS
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.meetings.impressions import Glimpse, Glimpses
from edge_bss.runtime.meetings.roster import Roster
from edge_bss.runtime.meetings.seats import LEAST_TURN_S, Kinship, Seat, turn_of
from edge_bss.runtime.meetings.spans import Hearing, Reported, Run
from edge_bss.runtime.stream.stages import Findings, Second, Setup, Stage
from edge_bss.wire.records import Talker
from edge_bss.wire.turns import Interval, length_s

LEAST_SPEAKING_SLOTS = 3  # For a talker to be listed in a second's record, if there is nothing else to say of them.
LIKELY = 0.8  # Log odds that a stint is in a known seat.
SETTLING_S = 2.5  # Until a stint holds so much speech, its seat is sought afresh in each window.
TRACKED_ODDS = 0.5  # What it adds that the tracker takes the talker for whoever last spoke there.


@dataclass
class _Stint:
    heard: Seat  # All of it.
    began_s: float
    tracked_seat: int  # Where the tracker's talker last spoke, or 0.
    seat: int | None = None
    is_settled: bool = False  # Until then `seat` is a guess, and learns nothing from it.
    windows: int = 0
    reported: Reported = field(default_factory=Reported)
    hearing: Hearing = field(default_factory=Hearing)


def _one_for_each(entries: Iterable[Talker]) -> list[Talker]:
    """The tracker may have heard one person as two."""
    by_id: dict[int | None, Talker] = {}
    for entry in entries:
        if first := by_id.get(entry.id):
            entry = replace(first, spans_s=sorted(first.spans_s + entry.spans_s), was=first.was + entry.was)
        by_id[entry.id] = entry
    return list(by_id.values())


class Attendance(Stage):
    name = "meetings"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self.deaf = False  # While true, whatever was counted is no one: it may be the loudspeaker.
        self.on_change: Callable[[Roster], None] = lambda roster: None  # Called between two seconds' analyses.
        self._glimpses, self._kinship = Glimpses(setup.mics, kernels), Kinship(setup.mics, kernels)
        self._first_record_s = setup.window_s
        self._roster = Roster()
        self._stints: dict[int, _Stint] = {}  # By the tracker's id, as is the next.
        self._last_seats: dict[int, int] = {}
        self._reported: defaultdict[int, Reported] = defaultdict(Reported)  # By person.
        self._time_s = 0
        self._has_changed = False

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [*Glimpses.kernel_keys(setup.mics), Kinship.kernel_key(setup.mics)]

    def analyse(self, second: Second, findings: Findings) -> None:
        record, roster = findings.record, self._roster
        passed_s, self._time_s = ceil(record.time_s) - self._time_s, ceil(record.time_s)
        roster.now_s += passed_s
        glimpses = self._glimpses(findings)
        if self.deaf:
            glimpses = {}
        self._has_changed = bool(glimpses or self._stints)
        if self._has_changed:
            self._kinship.live[...] = findings.steady
            self._end_stints(glimpses if passed_s == 1 else {})
            for tracked in sorted(glimpses, key=lambda tracked: tracked not in self._stints):
                self._follow(tracked, glimpses[tracked])
            self._last_seats = {
                tracked: seat for tracked, seat in self._last_seats.items() if tracked in findings.known_ids
            }
        entries = (self._entry(talker, glimpses, record.time_s) for talker in record.talkers)
        record.talkers = _one_for_each(entry for entry in entries if entry)
        if roster.seats and not glimpses and roster.now_s - roster.last_talk_s >= findings.thresholds.meeting_gap_s:
            self._end_meeting()
            findings.meeting_over = True
        record.people = self._roster.size
        if record.time_s < self._first_record_s:
            record.people = max(record.people, sum(bool(talker.spans_s) for talker in record.talkers))

    def adopt(self, findings: Findings) -> None:
        if self._has_changed:
            self.on_change(self._roster)

    def hand_over(self) -> Roster:
        return deepcopy(self._roster)

    def take_back(self, learnt: Roster) -> None:
        self._roster = learnt.for_impressions(self._kinship.impression_size)

    def _talking(self) -> list[int]:
        return [stint.seat for stint in self._stints.values() if stint.seat is not None]

    def _follow(self, tracked: int, glimpse: Glimpse) -> None:
        roster, heard = self._roster, Seat(glimpse.impression)
        if stint := self._stints.get(tracked):
            if stint.heard.seconds + heard.seconds >= LEAST_TURN_S:
                heard = Seat(glimpse.impression, (turn_of(stint.began_s, roster.now_s),))
            stint.heard += heard
        else:
            stint = self._stints[tracked] = _Stint(heard, roster.now_s, self._last_seats.get(tracked, 0))
        stint.windows += 1
        stint.hearing.add(glimpse.speaking)
        if stint.seat is not None and stint.is_settled:
            roster.seats[stint.seat] += heard
            self._reconsider(stint.seat)
        else:
            self._find_seat(stint)
        if stint.seat is not None:
            self._last_seats[tracked] = stint.seat

    def _find_seat(self, stint: _Stint) -> None:
        roster, stint.seat = self._roster, None
        seats = list(roster.seats)
        odds = self._kinship(stint.heard, list(roster.seats.values())).same_seat
        odds += [TRACKED_ODDS * (seat == stint.tracked_seat) for seat in seats]
        if seats and (odds.max() > LIKELY or roster.is_full):
            stint.seat = seats[odds.argmax()]
            if stint.heard.seconds >= SETTLING_S:
                roster.seats[stint.seat] += stint.heard
                stint.is_settled = True
        else:
            roster.make_room(self._talking())
            if not roster.seats:
                roster.last_talk_s = roster.now_s
            stint.seat, stint.is_settled = roster.admit(stint.heard), True

    def _reconsider(self, seat: int) -> None:
        if joined := self._roster.reconsider(seat, self._kinship, self._talking()):
            kept, gone = joined
            self._last_seats = {tracked: kept if last == gone else last for tracked, last in self._last_seats.items()}
            for stint in self._stints.values():
                stint.seat = kept if stint.seat == gone else stint.seat

    def _end_stints(self, glimpses: dict[int, Glimpse]) -> None:
        """The tracker may pass an id from one who falls silent to one who begins, so its word is not enough."""
        for tracked, stint in list(self._stints.items()):
            if tracked in glimpses and stint.hearing.goes_on_in(glimpses[tracked].speaking):
                continue
            del self._stints[tracked]
            if stint.seat is not None:
                if not stint.is_settled:
                    self._roster.seats[stint.seat] += stint.heard
                self._reconsider(stint.seat)
        self._reported = defaultdict(
            Reported, {key: done for key, done in self._reported.items() if done.is_recent(self._time_s)}
        )

    def _entry(self, talker: Talker, glimpses: dict[int, Glimpse], time_s: float) -> Talker | None:
        if talker.id not in glimpses or (seat := (stint := self._stints[talker.id]).seat) is None:
            return None
        roster = self._roster
        person_id = roster.sitters[seat]
        person, spans_s, was = roster.people[person_id], [], []
        if time_s < self._first_record_s:
            # Of these records only a short clip's last is handed out, so each tells all and none counts as told.
            spans_s = self._fresh_spans_s(stint.hearing.runs(), [Reported()], time_s)
        elif stint.windows > 1:  # The first is the least sure of who it is, and of whether it is anyone.
            was, person.was, reported = person.was, [], self._reported[person_id]
            for retired in was:
                reported.take_over(self._reported.pop(retired, Reported()))
            spans_s = self._fresh_spans_s(stint.hearing.runs(), [stint.reported, reported], time_s)
            person.talk_s += length_s(spans_s)
        if spans_s:
            roster.last_talk_s = roster.now_s
        if spans_s or was or (glimpses[talker.id].speaking[-SECOND_SLOTS:] > 0.5).sum() >= LEAST_SPEAKING_SLOTS:
            return replace(talker, id=person_id, spans_s=spans_s, was=was)
        return None

    def _fresh_spans_s(self, runs: list[Run], told: list[Reported], time_s: float) -> list[Interval]:
        first_s = self._time_s - TRACKED_SECONDS
        for reported in told:
            runs = reported.fresh(runs, first_s * SECOND_SLOTS)
        spans_s = [(first_s + start / SECOND_SLOTS, min(first_s + end / SECOND_SLOTS, time_s)) for start, end in runs]
        return [(start, end) for start, end in spans_s if end > start]

    def _end_meeting(self) -> None:
        self._roster = Roster(self._roster.next_id)
        self._last_seats.clear()
        self._glimpses.forget()
        self._kinship.forget()
        self._has_changed = True
