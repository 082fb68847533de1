"""`POST /v1/calibration`: gathers the stored evidence of labelled spans, and has a child process fit the rule to it."""

import asyncio
import sys
from contextlib import suppress

import msgspec
from aiohttp import web

from edge_bss.daemon.calibration.fit import MIN_SPAN_WINDOWS, Job, Stretch
from edge_bss.daemon.http.middleware import read_body, reply
from edge_bss.daemon.problems import log
from edge_bss.daemon.store.pages import CountsQuery
from edge_bss.daemon.store.revisions import thresholds_of
from edge_bss.daemon.supervisor.board import Board
from edge_bss.dimensions import talker_channels
from edge_bss.errors import EdgeBssError
from edge_bss.wire.calibration import MAX_FIT_S, MAX_LABELLED_S, Calibration, CalibrationRequest, Span
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.refusals import Refusal


class _Calibrator:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._window_s = int(board.config.processing.window_s)
        self._running = asyncio.Lock()
        self._mics: int | None = None  # Evidence from an array with another number of them does not fit the kernel.
        board.subscribe(self._note_mics)

    def _note_mics(self, record: DaemonRecord, evidence: bytes) -> None:
        if record.count is not None:
            self._mics = len(record.levels_dbfs)

    async def handle(self, request: web.Request) -> web.Response:
        spans = (await read_body(request, CalibrationRequest)).spans
        if self._running.locked():
            raise Refusal("rejected", "another calibration is running on this board; try again in a minute")
        async with self._running:
            return reply(await _fit_in_child(await self._job(spans)))

    async def _job(self, spans: list[Span]) -> Job:
        counts = {span.count for span in spans}
        if len(counts) < 2:
            raise EdgeBssError("label at least two different counts, or the fit would give one answer to everything")
        if sum(span.length_s for span in spans) > MAX_LABELLED_S:
            raise EdgeBssError(f"the spans may last {MAX_LABELLED_S // 60} minutes in all; shorten them")
        if (mics := self._mics) is None:
            raise EdgeBssError("the board has not counted since it started; its status says why")
        if max(counts) > talker_channels(mics):
            raise EdgeBssError(f"this array counts up to {talker_channels(mics)}; leave out the spans with more")
        stretches: list[Stretch] = []
        labelled: set[int] = set()
        for place, span in enumerate(spans, 1):
            windows = await self._windows(span)
            if len(windows) < MIN_SPAN_WINDOWS + self._window_s - 1:
                raise EdgeBssError(
                    f"span {place} (count {span.count}) has only {len(windows)} usable windows; label at least "
                    f"{MIN_SPAN_WINDOWS + 2 * self._window_s} s in which the board was counting, recent enough "
                    "to be within history.evidence_mb"
                )
            if not labelled.isdisjoint(windows):
                raise EdgeBssError(f"span {place} (count {span.count}) overlaps an earlier one; label each second once")
            labelled.update(windows)
            stretches.append(Stretch(span.count, list(windows.values())))
        current = self._board.thresholds.current
        return Job(
            mics=mics,
            window_s=self._window_s,
            bundle=self._board.config.bundle,
            thresholds=thresholds_of(current.thresholds),
            revision=current.revision,
            stretches=stretches,
        )

    async def _windows(self, span: Span) -> dict[int, bytes]:
        """By `seq`, the evidence of the counted windows that lie wholly within the span."""
        if span.since is not None and span.until_seq is not None:
            since, until_seq = span.since + self._window_s - 1, span.until_seq
        else:
            seqs = await self._seqs_between((span.from_unix_s or 0) + self._window_s, span.until_unix_s)
            since, until_seq = (seqs[0] - 1, seqs[-1]) if seqs else (0, 0)
            if until_seq - since > len(seqs):
                raise EdgeBssError(
                    "the history has a gap, or the clock jumped, within a span; label by sequence number"
                )
        stored = await self._board.history.evidence(since, until_seq)
        return {
            record.seq: evidence
            for record, evidence in stored
            if record.count is not None and evidence and len(record.levels_dbfs) == self._mics
        }

    async def _seqs_between(self, from_unix_s: float, until_unix_s: float | None) -> list[int]:
        seqs: list[int] = []
        query = CountsQuery(from_unix_s=from_unix_s, until_unix_s=until_unix_s)
        while True:
            page = await self._board.history.page(query)
            seqs += [msgspec.json.decode(record, type=DaemonRecord).seq for record in page.records]
            if not page.more or len(seqs) > MAX_LABELLED_S:
                return seqs
            query.since = page.next_since


async def _fit_in_child(job: Job) -> Calibration:
    """The kernels need NumPy and IREE, whose memory the supervisor would never get back."""
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "edge_bss.cli.calibration_worker", stdin=pipe, stdout=pipe, stderr=pipe
    )
    try:
        result, complaint = await asyncio.wait_for(child.communicate(msgspec.msgpack.encode(job)), MAX_FIT_S)
    except TimeoutError:
        raise EdgeBssError(f"the fit took over {MAX_FIT_S:g} s; try again when the board is less busy") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
    if child.returncode:
        log.error("The calibration ended with %s. %s", child.returncode, complaint.decode(errors="replace"))
        raise Refusal("internal", "the fit failed; the daemon's log says why")
    return msgspec.msgpack.decode(result, type=Calibration)


def add_calibration_route(app: web.Application, board: Board) -> None:
    app.router.add_post("/v1/calibration", _Calibrator(board).handle)
