"""Every record: the newest in memory, and the rest on the card, written in batches on a thread of their own."""

import asyncio
import math
import secrets
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec

from edge_bss.daemon.config.model import HistoryConfig
from edge_bss.daemon.store.archive import Archive
from edge_bss.daemon.store.chunks import Chunk, Line, chunk_of, lines_of, read_stamp
from edge_bss.daemon.store.pages import CountsQuery, PageBuilder, Selection
from edge_bss.daemon.store.sequence import Sequence
from edge_bss.daemon.store.state import StateFolder
from edge_bss.daemon.store.summaries import Summaries, summaries_of
from edge_bss.wire.counts import DaemonRecord, Page
from edge_bss.wire.refusals import Refusal
from edge_bss.wire.summaries import Summary

Result = TypeVar("Result")

HISTORY_FILE, EVIDENCE_FILE = "history.sqlite", "evidence.sqlite"
SAVE_EVERY_S = 5
CHUNK_RECORDS = 60
MAX_UNSAVED_RECORDS = 3600
EVIDENCE_BATCH = 60  # Losing evidence costs little, so it is written seldom.


class History:
    """A read that fails raises `Refusal`, so an answer never ends before the data do."""

    def __init__(self, state: StateFolder, config: HistoryConfig) -> None:
        self.run_id = secrets.token_hex(8)
        self._records = Archive(state, HISTORY_FILE, config.max_mb * 1e6)
        self._summaries = Summaries(self._records)
        self._stored_evidence = Archive(state, EVIDENCE_FILE, config.evidence_mb * 1e6)
        self._evidence: deque[Chunk] = deque(maxlen=2 * EVIDENCE_BATCH if config.evidence_mb else 0)
        self._disk = ThreadPoolExecutor(1, "history")
        self._arrived = asyncio.Event()
        self._recent: list[Line] = []  # From the start of the first chunk that is not both full and saved.

        try:
            newest, readable = self._records.newest(), True
        except Refusal:
            newest, readable = None, False
        self.last_stamp = read_stamp(newest.data.splitlines()[-1]) if newest else None
        stored_seq = newest.last_seq if newest else 0
        self.sequence = Sequence(state, stored_seq)
        self.last_seq = self._saved_seq = stored_seq if readable else self.sequence.next - 1
        self._first_seq = self.sequence.next

    @property
    def used_bytes(self) -> int:
        return self._records.used_bytes

    @property
    def unsaved_records(self) -> int:
        return sum(line.seq > self._saved_seq for line in self._recent)

    def add(self, record: DaemonRecord, evidence: bytes) -> None:
        json = msgspec.json.encode(record)
        self._recent.append(Line(record.seq, record.unix_s, json))
        if len(self._recent) > MAX_UNSAVED_RECORDS:
            del self._recent[:CHUNK_RECORDS]
        if evidence:
            self._evidence.append(Chunk(record.seq, record.seq, record.unix_s, record.unix_s, json + b"\n" + evidence))
        self.last_seq = record.seq
        self._arrived.set()
        self._arrived = asyncio.Event()

    async def save(self) -> None:
        await self._on_disk(self.sequence.reserve)
        lines = self._recent.copy()
        if lines and lines[-1].seq > self._saved_seq:
            chunks = [chunk_of(lines[at : at + CHUNK_RECORDS]) for at in range(0, len(lines), CHUNK_RECORDS)]
            if await self._on_disk(lambda: self._records.save(chunks)):
                self._saved_seq = lines[-1].seq
                still_open = self._saved_seq + 1 - len(lines) % CHUNK_RECORDS
                self._recent = [line for line in self._recent if line.seq >= still_open]
        if len(self._evidence) >= EVIDENCE_BATCH:
            await self._save_evidence()

    async def restore_some(self) -> None:
        """Go on copying back what is readable in damaged files."""
        await self._on_disk(self._records.restore_some)
        await self._on_disk(self._stored_evidence.restore_some)

    async def summarise_some(self) -> None:
        """Go on making the summaries that are missing: the last hour's, or after an upgrade all."""
        with suppress(Refusal):
            await self._on_disk(partial(self._summaries.catch_up, self._saved_seq))

    async def close(self) -> None:
        await self.save()
        await self._on_disk(self.sequence.release)
        await self._save_evidence()

    async def page(self, query: CountsQuery) -> Page[msgspec.Raw]:
        """Waits up to `wait_s` if there is nothing yet to answer with."""
        since, gap_cause = await self._start_of(query)
        if since >= self.last_seq and query.wait_s:
            with suppress(TimeoutError):
                async with asyncio.timeout(query.wait_s):
                    while since >= self.last_seq:
                        await self._arrived.wait()

        recent, newest = self._recent.copy(), self.last_seq
        builder = PageBuilder(query, since, gap_cause, query.limit)
        on_disk_until = recent[0].seq - 1 if recent else newest
        if since < on_disk_until and not await self._on_disk(lambda: self._add_stored(builder, query, on_disk_until)):
            return Page(builder.records, builder.since, self.run_id, more=builder.since < newest)
        builder.take((line.seq, line.json) for line in recent)
        return Page(builder.records, builder.since, self.run_id, more=builder.full and builder.since < newest)

    async def summary_page(self, selection: Selection) -> Page[msgspec.Raw]:
        """The summaries of the records that `page` gives."""
        since, gap_cause = await self._start_of(selection)
        recent, newest = self._recent.copy(), self.last_seq
        builder = PageBuilder(selection, since, gap_cause)
        on_disk_until = recent[0].seq - 1 if recent else newest
        add_stored = partial(self._add_stored_summaries, builder, selection, on_disk_until, self._saved_seq)
        if since < on_disk_until and not await self._on_disk(add_stored):
            return Page(builder.records, builder.since, self.run_id, more=builder.since < newest)
        builder.take_summaries(summaries_of((line.seq, line.json) for line in recent), newest)
        return Page(builder.records, builder.since, self.run_id, more=builder.full and builder.since < newest)

    async def evidence(self, since: int, until_seq: int) -> list[tuple[DaemonRecord, bytes]]:
        """The records after `since` and up to `until_seq` that still have their evidence, in order."""
        chunks = {chunk.first_seq: chunk.data for chunk in self._evidence if chunk.first_seq > since}
        while since < until_seq:
            stored = await self._on_disk(partial(self._stored_evidence.read, since, until_seq - since))
            chunks |= {chunk.first_seq: chunk.data for chunk in stored}
            since = stored[-1].last_seq if stored else until_seq
        parts = [chunks[seq].partition(b"\n") for seq in sorted(chunks) if seq <= until_seq]
        return [(msgspec.json.decode(json, type=DaemonRecord), evidence) for json, _, evidence in parts]

    async def _start_of(self, query: Selection) -> tuple[int, str]:
        """The `seq` after which to begin, and the cause to give if a gap follows it."""
        if query.since is not None:
            # A cursor from another run lies among this run's numbers only if the state could not be saved.
            if query.run_id not in (None, self.run_id) and query.since >= self._first_seq:
                return self._first_seq - 1, "reset"
            return query.since, "lost"
        if query.last_s is None:
            return 0, "lost"
        # A record is a second, so within this run the wall clock is not needed, and its jumps do no harm.
        since = self.sequence.next - 1 - math.ceil(query.last_s)
        if since >= self._first_seq - 1:
            return min(since, self.last_seq), "lost"
        return await self._on_disk(partial(self._seq_at_seconds_ago, query.last_s)), "lost"

    def _seq_at_seconds_ago(self, seconds: float) -> int:
        now = time.time()
        first = (self._records.span(now - seconds, now) or [self._first_seq])[0]
        lines = lines_of(self._records.read(first - 1, 1))
        first = next((seq for seq, json in lines if read_stamp(json).unix_s >= now - seconds), first)
        return min(self._stored_before(min(first, self._first_seq)), self.last_seq)

    def _stored_before(self, seq: int) -> int:
        """Starting after the record that is really there shows a gap at the very start of a chosen time."""
        before = self._records.last_before(seq)
        return min(before.last_seq, seq - 1) if before else seq - 1

    def _add_stored(self, builder: PageBuilder, query: CountsQuery, until_seq: int) -> bool:
        """Whether nothing more on the card can match."""
        if not self._seek(builder, query, until_seq):
            return True
        if chunks := self._records.read(builder.since, query.limit // CHUNK_RECORDS + 2):
            self._explain_gap(builder, chunks[0].first_seq)
        builder.take(lines_of(chunks))
        return not builder.full and (not chunks or builder.since >= until_seq)

    def _add_stored_summaries(self, builder: PageBuilder, selection: Selection, until_seq: int, saved_seq: int) -> bool:
        """Whether nothing more on the card can match."""
        if not (last_seq := self._seek(builder, selection, until_seq)):
            return True
        since = told_until = builder.since
        summaries: list[Summary] = []
        while not summaries and told_until < last_seq:  # A page cannot end inside a gap, or the next would not see it.
            found, told_until = self._summaries.step(told_until, last_seq, saved_seq)
            summaries = [summary for summary in found if summary.last_seq > since and summary.seq <= last_seq]
        if summaries:
            self._explain_gap(builder, summaries[0].seq)
        builder.take_summaries(summaries, last_seq)
        return not builder.full and (not summaries or builder.since >= until_seq)

    def _seek(self, builder: PageBuilder, selection: Selection, until_seq: int) -> int | None:
        """Pass over what lies outside the chosen times. Returns the last `seq` that may match, if any does."""
        if not selection.times:
            return until_seq
        first, last = self._records.span(*selection.times) or (until_seq + 1, until_seq)
        if builder.since < first - 1:
            builder.skip_to(min(self._stored_before(first), until_seq))
        if builder.since >= last or first > until_seq:
            builder.skip_to(min(self._stored_before(until_seq + 1), until_seq))
            return None
        return min(last, until_seq)

    def _explain_gap(self, builder: PageBuilder, next_seq: int) -> None:
        missing = next_seq > builder.since + 1
        if missing and builder.gap_cause == "lost" and self._records.has_expired(builder.since + 1):
            builder.gap_cause = "expired"

    async def _save_evidence(self) -> None:
        batch = list(self._evidence)
        if not batch:
            return
        saved = await self._on_disk(lambda: self._stored_evidence.save(batch))
        while saved and self._evidence and self._evidence[0].first_seq <= batch[-1].first_seq:
            self._evidence.popleft()

    async def _on_disk(self, work: Callable[[], Result]) -> Result:
        return await asyncio.get_running_loop().run_in_executor(self._disk, work)
