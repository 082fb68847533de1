"""Numbers and dates the records, and writes the null ones that keep the history at one a second.

It also sees a meeting through the seconds in which there is no engine.
"""

import time
from collections.abc import Callable

from msgspec.structs import asdict, replace

from edge_bss.daemon.messages import Meeting
from edge_bss.daemon.store.history import History
from edge_bss.daemon.store.revisions import ThresholdStore
from edge_bss.wire.counts import DaemonRecord, Gap
from edge_bss.wire.meetings import meeting_gap_s
from edge_bss.wire.records import Record, Talker

OVERDUE_S = 3

Subscriber = Callable[[DaemonRecord, bytes], None]


class Recorder:
    def __init__(self, history: History, thresholds: ThresholdStore) -> None:
        self.latest: DaemonRecord | None = None
        self.subscribers: list[Subscriber] = [history.add]
        self._history, self._thresholds = history, thresholds
        self._covered_until: float | None = None  # On the monotonic clock.
        self._dropped_s = 0.0
        self._gap: Gap | None = None
        self._next_id, self._roster, self._people = 1, b"", 0
        self._last_talk_s = self._opened_s = 0.0  # On the run's timeline.
        if history.sequence.next > 1:
            seconds = round(time.time() - history.last_stamp.unix_s) if history.last_stamp else -1
            self._gap = Gap("restart", seconds if seconds >= 0 else None)

    @property
    def overdue(self) -> bool:
        """Whether the latest record is too old to describe the room."""
        return self._covered_until is None or time.monotonic() - self._covered_until > OVERDUE_S

    @property
    def meeting(self) -> Meeting:
        return Meeting(self._next_id, self._roster, self._now_s - self._last_talk_s)

    @property
    def _now_s(self) -> float:
        return self.latest.time_s if self.latest else 0.0

    def remember(self, roster: bytes) -> None:
        self._roster = roster

    def add(self, record: Record, evidence: bytes = b"") -> None:
        self._covered_until = time.monotonic()
        self._emit(record, evidence, time.time())

    def note_opening(self) -> None:
        """A new engine's spans must not reach back into what the last one reported."""
        self._opened_s = self._now_s

    def fill(self, health: str) -> None:
        """Account for the seconds since the last record, in which there was no audio to count."""
        now = time.monotonic()
        if self._covered_until is None:
            self._covered_until = now - 1
        while now - self._covered_until >= 1:
            self._covered_until += 1
            self._emit(self._null(health), b"", time.time() - (now - self._covered_until))

    def note_dropped(self, seconds: float) -> None:
        """Audio was lost in a running stream."""
        if self._gap is None or self._gap.cause == "dropped":
            total = ((self._gap.seconds or 0) if self._gap else 0) + seconds
            self._gap = Gap("dropped", round(total, 3) or None)
        self._dropped_s += seconds
        while self._dropped_s >= 1:
            self._dropped_s -= 1
            self.add(self._null("overloaded"))

    def _null(self, health: str) -> Record:
        current = self._thresholds.current
        if self._now_s + 1 - self._last_talk_s >= meeting_gap_s(current.thresholds):
            self._roster, self._people = b"", 0
        return Record(time_s=0.0, count=None, votes=[], health=health, people=self._people, revision=current.revision)

    def _on_timeline(self, talker: Talker, shift_s: float) -> Talker:
        spans_s = [(max(start + shift_s, self._opened_s), end + shift_s) for start, end in talker.spans_s]
        return replace(talker, spans_s=[(start, end) for start, end in spans_s if end > start])

    def _emit(self, record: Record, evidence: bytes, unix_s: float) -> None:
        fields = asdict(record)
        if self.latest:  # Each opening of the array counts from 0 again, but a run has one timeline.
            fields["time_s"] = self.latest.time_s + 1
        fields["talkers"] = [self._on_timeline(talker, fields["time_s"] - record.time_s) for talker in record.talkers]
        self._next_id = max([self._next_id, *((talker.id or 0) + 1 for talker in record.talkers)])
        self._people = record.people or 0
        if any(talker.spans_s for talker in record.talkers):
            self._last_talk_s = fields["time_s"]
        seq, run_id = self._history.sequence.take(), self._history.run_id
        self.latest = DaemonRecord(**fields, seq=seq, run_id=run_id, unix_s=round(unix_s, 3), gap=self._gap)
        self._gap = None
        for subscriber in self.subscribers:
            subscriber(self.latest, evidence)
