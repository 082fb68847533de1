"""Whether a meeting is in progress, steadily enough for a door sign."""

import math
from collections.abc import Callable

from edge_bss.wire.meetings import LEAST_TALK_S, MeetingStatus
from edge_bss.wire.records import Record
from edge_bss.wire.turns import Interval, joined, length_s

_MOST_DEAF_S = 15  # For so long without a count, an empty room is still taken to be empty.
_REACH_S = 60  # Far more than a span reaches back.


class MeetingWatch:
    def __init__(self, gap_s: Callable[[], float], since_meeting_s: float = math.inf) -> None:
        """`since_meeting_s` is how long ago the daemon's last run ended, if that was in a meeting."""
        self._gap_s, self._since_meeting_s = gap_s, since_meeting_s
        self._people = 0
        self._talk_s = self._total_talk_s = 0.0
        self._deaf_s = self._silent_s = math.inf
        self._recent: list[Interval] = []

    def add(self, record: Record) -> None:
        spans = [span for talker in record.talkers for span in talker.spans_s]
        self._since_meeting_s += 1
        self._deaf_s = self._deaf_s + 1 if record.count is None else 0
        self._silent_s = 0 if spans else self._silent_s + 1
        if record.people == 0 or (record.people is None and self._silent_s >= self._gap_s()):
            self._people, self._talk_s = 0, 0.0
        self._people = record.people or self._people
        if spans:
            earlier = [span for span in self._recent if span[1] > record.time_s - _REACH_S]
            self._recent = joined(earlier + spans)
            new_s = max(length_s(self._recent) - length_s(earlier), 0)
            self._talk_s, self._total_talk_s = self._talk_s + new_s, self._total_talk_s + new_s
        if self._talk_s >= LEAST_TALK_S:
            self._since_meeting_s = math.inf

    def status(self) -> MeetingStatus:
        in_progress = self._talk_s >= LEAST_TALK_S
        known = in_progress or (self._deaf_s <= _MOST_DEAF_S and self._since_meeting_s >= self._gap_s())
        return MeetingStatus(
            in_progress if known else None,
            self._people if known else None,
            round(self._talk_s, 3),
            round(self._total_talk_s, 3),
        )
