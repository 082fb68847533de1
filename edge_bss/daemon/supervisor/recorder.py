"""Numbers and dates the records, and writes the null ones that keep the history at one a second."""

import time
from collections.abc import Callable

from msgspec.structs import asdict, replace

from edge_bss.daemon.store.history import History
from edge_bss.daemon.store.revisions import ThresholdStore
from edge_bss.wire.counts import DaemonRecord, Gap
from edge_bss.wire.records import Record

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
        self._highest_id = self._id_offset = 0
        if history.sequence.next > 1:
            seconds = round(time.time() - history.last_stamp.unix_s) if history.last_stamp else -1
            self._gap = Gap("restart", seconds if seconds >= 0 else None)

    @property
    def overdue(self) -> bool:
        """Whether the latest record is too old to describe the room."""
        return self._covered_until is None or time.monotonic() - self._covered_until > OVERDUE_S

    def add(self, record: Record, evidence: bytes = b"") -> None:
        self._covered_until = time.monotonic()
        self._emit(record, evidence, time.time())

    def note_opening(self) -> None:
        """A new engine numbers its talkers from 1 again, but a run gives no id to two people."""
        self._id_offset = self._highest_id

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
        return Record(time_s=0.0, count=None, votes=[], health=health, revision=self._thresholds.current.revision)

    def _emit(self, record: Record, evidence: bytes, unix_s: float) -> None:
        fields = asdict(record)
        if self.latest:  # Each opening of the array counts from 0 again, but a run has one timeline.
            fields["time_s"] = self.latest.time_s + 1
        ids = [self._id_offset + (talker.id or 0) for talker in record.talkers]
        fields["talkers"] = [
            replace(talker, id=talker.id and id_) for talker, id_ in zip(record.talkers, ids, strict=True)
        ]
        self._highest_id = max([self._highest_id, *ids])
        seq, run_id = self._history.sequence.take(), self._history.run_id
        self.latest = DaemonRecord(**fields, seq=seq, run_id=run_id, unix_s=round(unix_s, 3), gap=self._gap)
        self._gap = None
        for subscriber in self.subscribers:
            subscriber(self.latest, evidence)
