"""Cutting a page out of stored records, and marking the gaps between them."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from edge_bss.daemon.store.chunks import Chunk
from edge_bss.wire.counts import MAX_PAGE_RECORDS, MAX_WAIT_S, Gap

MAX_PAGE_BYTES = 1 << 20  # Bounds what clients that do not read can hold in memory.

Seconds = Annotated[float, Meta(ge=0, le=1e12)]


class CountsQuery(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    since: Annotated[int, Meta(ge=0, le=2**62)] | None = None
    run_id: str | None = None
    last_s: Seconds | None = None
    from_unix_s: Seconds | None = None
    until_unix_s: Seconds | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE_RECORDS)] = 1000
    wait_s: Annotated[float, Meta(ge=0, le=MAX_WAIT_S)] = 0

    @property
    def times(self) -> tuple[float, float] | None:
        if self.from_unix_s is None and self.until_unix_s is None:
            return None
        return self.from_unix_s or 0, math.inf if self.until_unix_s is None else self.until_unix_s


class Stamp(msgspec.Struct):
    """All that the daemon itself reads of a stored record. The rest passes through, whichever release wrote it."""

    unix_s: float
    revision: int | None = None


read_stamp = msgspec.json.Decoder(Stamp).decode


class Line(NamedTuple):
    seq: int
    unix_s: float
    json: bytes


def chunk_of(lines: Sequence[Line]) -> Chunk:
    times = [line.unix_s for line in lines]
    return Chunk(lines[0].seq, lines[-1].seq, min(times), max(times), b"\n".join(line.json for line in lines))


def lines_of(chunks: Iterable[Chunk]) -> Iterable[tuple[int, bytes]]:
    for chunk in chunks:
        yield from enumerate(chunk.data.splitlines(), chunk.first_seq)


class PageCutter:
    def __init__(self, query: CountsQuery, since: int, first_gap: str | None) -> None:
        """`first_gap` is the cause to give if the first record does not directly follow `since`."""
        self.records: list[msgspec.Raw] = []
        self.since = since
        self._limit, self._times = query.limit, query.times
        self._cause = first_gap
        self._bytes = 0

    @property
    def full(self) -> bool:
        return len(self.records) >= self._limit or self._bytes >= MAX_PAGE_BYTES

    def skip_to(self, since: int) -> None:
        """Pass over records that were not asked for, which is no gap."""
        if since > self.since:
            self.since, self._cause = since, None

    def blame(self, cause: str) -> None:
        if self._cause == "lost":
            self._cause = cause

    def take(self, lines: Iterable[tuple[int, bytes]]) -> None:
        for seq, json in lines:
            if self.full:
                return
            if seq <= self.since:
                continue
            if not self._times or self._times[0] <= read_stamp(json).unix_s < self._times[1]:
                if self._cause == "reset" or (self._cause and seq != self.since + 1):
                    json = _with_gap(json, self._cause)
                self.records.append(msgspec.Raw(json))
                self._bytes += len(json)
            self.since, self._cause = seq, "lost"


def _with_gap(json: bytes, cause: str) -> bytes:
    record: dict[str, Any] = msgspec.json.decode(json)
    if cause != "lost" or "gap" not in record:
        record["gap"] = Gap(cause)
    return msgspec.json.encode(record)
