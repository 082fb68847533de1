"""Building a page from stored records or their summaries, and marking the gaps between them."""

import math
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from edge_bss.daemon.store.chunks import read_stamp
from edge_bss.wire.counts import MAX_PAGE_RECORDS, MAX_WAIT_S, Gap
from edge_bss.wire.summaries import Summary

MAX_PAGE_BYTES = 1 << 20  # Bounds what clients that do not read can hold in memory.

Seconds = Annotated[float, Meta(ge=0, le=1e12)]


class Selection(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    since: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    run_id: str | None = None
    last_s: Seconds | None = None
    from_unix_s: Seconds | None = None
    until_unix_s: Seconds | None = None

    @property
    def times(self) -> tuple[float, float] | None:
        if self.from_unix_s is None and self.until_unix_s is None:
            return None
        return self.from_unix_s or 0, math.inf if self.until_unix_s is None else self.until_unix_s


class CountsQuery(Selection, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE_RECORDS)] = 1000
    wait_s: Annotated[float, Meta(ge=0, le=MAX_WAIT_S)] = 0


class PageBuilder:
    def __init__(self, selection: Selection, since: int, gap_cause: str, limit: float = math.inf) -> None:
        self.records: list[msgspec.Raw] = []
        self.since = since
        self.gap_cause = gap_cause  # To give if the next record does not directly follow `since`.
        self._limit, self._times = limit, selection.times
        self._bytes = 0

    @property
    def full(self) -> bool:
        return len(self.records) >= self._limit or self._bytes >= MAX_PAGE_BYTES

    def skip_to(self, since: int) -> None:
        """Pass over records that were not asked for, which is no gap."""
        if since > self.since:
            self.since, self.gap_cause = since, "lost"

    def take(self, lines: Iterable[tuple[int, bytes]]) -> None:
        for seq, json in lines:
            if self.full:
                return
            if seq <= self.since:
                continue
            if not self._times or self._times[0] <= read_stamp(json).unix_s < self._times[1]:
                self._append(_with_gap(json, self.gap_cause) if self._follows_gap(seq) else json)
            self.since, self.gap_cause = seq, "lost"

    def take_summaries(self, summaries: Iterable[Summary], until_seq: int) -> None:
        """Of the very records that `take` would, as far as `until_seq`."""
        from_unix_s, until_unix_s = self._times or (-math.inf, math.inf)
        for summary in summaries:
            if self.full or summary.seq > until_seq:
                return
            next_seq = max(summary.seq, self.since + 1)
            first = max(summary.records_before(from_unix_s), next_seq - summary.seq)
            stop = min(summary.records_before(until_unix_s), until_seq + 1 - summary.seq)
            if first < stop:
                part = summary.part(first, stop)
                if part.seq == next_seq and self._follows_gap(next_seq):
                    part = replace(part, gap=(self.gap_cause == "lost" and part.gap) or Gap(self.gap_cause))
                self._append(msgspec.json.encode(part))
            self.skip_to(min(summary.last_seq, until_seq))

    def _follows_gap(self, seq: int) -> bool:
        return self.gap_cause == "reset" or seq != self.since + 1

    def _append(self, json: bytes) -> None:
        self.records.append(msgspec.Raw(json))
        self._bytes += len(json)


def _with_gap(json: bytes, cause: str) -> bytes:
    record: dict[str, Any] = msgspec.json.decode(json)
    if cause != "lost" or "gap" not in record:
        record["gap"] = Gap(cause)
    return msgspec.json.encode(record)
