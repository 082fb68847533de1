"""One board, from Python."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

from edge_bss.wire.calibration import MAX_FIT_S, Calibration, CalibrationRequest, Span
from edge_bss.wire.counts import MAX_PAGE_RECORDS, DaemonRecord, Page
from edge_bss.wire.meetings import meeting_gap_s
from edge_bss.wire.pairing import Pairing
from edge_bss.wire.pushes import CurrentThresholds, Push, PushResult, Revision, RevisionHistory, Rollback
from edge_bss.wire.status import Status
from edge_bss.wire.summaries import Brief, Summary, summarise
from firmware_host.boards import find_board, load_boards
from firmware_host.connection import Connection, Endpoint
from firmware_host.errors import Busy, Conflict, NoSuchRoute, Unreachable
from firmware_host.meetings import Meeting, Present, find_meetings
from firmware_host.revisions import refuse_to_undo, replacement_notices, this_user

Answer = TypeVar("Answer")

DEFAULT_TIMEOUT_S = 5.0
_LONG_POLL_S = 10.0
_RECONNECT_S = 1.0
_RETRY_S = 0.2


class Client:
    """A board's HTTP API. It holds no connection between calls, and threads may share it.

    Args:
        url: `https://HOST:PORT`, or `http://` on loopback.
        token: By default `EDGE_BSS_TOKEN`.
        fingerprint: The SHA-256 of the board's certificate, in hex. Without it, a public authority must vouch for it.
        timeout_s: How long to wait for each answer.
    """

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        fingerprint: str | None = None,
        timeout_s: float = DEFAULT_TIMEOUT_S,
    ) -> None:
        token = os.environ.get("EDGE_BSS_TOKEN", "") if token is None else token
        self._endpoint = Endpoint.of(url, token, fingerprint)
        self.address = self._endpoint.address
        self.timeout_s = timeout_s

    @classmethod
    def paired(cls, pairing: Pairing | str, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> Self:
        """From the line that `edge-bss pair` prints."""
        pairing = Pairing.parse(pairing) if isinstance(pairing, str) else pairing
        return cls(pairing.url, pairing.token, fingerprint=pairing.fingerprint, timeout_s=timeout_s)

    @classmethod
    def saved(cls, name: str | None = None, *, timeout_s: float = DEFAULT_TIMEOUT_S) -> Self:
        """A board that `edge-bss-host add` saved. The name may be left out if there is only one."""
        boards = load_boards()
        return cls.paired(boards[find_board(name, boards)], timeout_s=timeout_s)

    def status(self) -> Status:
        return self._request("GET", "/v1/status", Status)

    def get(self) -> CurrentThresholds:
        """The thresholds, with their revision and each one's default, range and meaning."""
        return self._request("GET", "/v1/thresholds", CurrentThresholds)

    def history(self) -> list[Revision]:
        """The revisions of the thresholds, oldest first."""
        return self._request("GET", "/v1/thresholds/history", RevisionHistory).revisions

    def set(
        self,
        changes: Mapping[str, object] | None = None,
        /,
        *,
        based_on: int | None = None,
        source: str | None = None,
        dry_run: bool = False,
        **more_changes: object,
    ) -> PushResult:
        """Change some thresholds, all or none, and leave the others.

        Args:
            based_on: The revision that you last read. If the push would undo a later change, `Conflict` is raised.
            source: The file that the values come from, for the history. Your pushes of one file never conflict.
            dry_run: Only check the values, and say what would change.
        """
        values = {name: _for_json(value) for name, value in {**(changes or {}), **more_changes}.items()}
        user = this_user()
        author = f"{user[:90]} ({source[-100:]})" if source else user[:200]
        history = self.history()
        based_on = history[-1].revision if based_on is None else based_on
        while True:
            refuse_to_undo(history, values, based_on, author if source else None)
            push = Push(thresholds=values, if_revision=history[-1].revision, dry_run=dry_run, author=author)
            try:
                return self._change("PATCH", "/v1/thresholds", push, history)
            except Conflict:  # Somebody was quicker, perhaps with other thresholds.
                history = self.history()
                if history[-1].revision == push.if_revision:
                    raise

    def rollback(self, to_revision: int | None = None, *, dry_run: bool = False) -> PushResult:
        """Make a new revision with the values of an earlier one, by default the one before the current."""
        history = self.history()
        rollback = Rollback(
            to_revision=to_revision, if_revision=history[-1].revision, dry_run=dry_run, author=this_user()[:200]
        )
        return self._change("POST", "/v1/thresholds/rollback", rollback, history)

    def calibrate(self, spans: Iterable[Span]) -> Calibration:
        """Have the board fit its active rule to labelled spans of its recent past. This pushes nothing."""
        return self._request("POST", "/v1/calibration", Calibration, CalibrationRequest(list(spans)), MAX_FIT_S)

    def counts(self, **selection: Any) -> Iterator[DaemonRecord]:
        """The records in order of `seq`, fetched as they are consumed. It takes the keywords of `pages`."""
        for page in self.pages(DaemonRecord, **selection):
            yield from page

    def meetings(
        self, *, last_s: float | None = None, from_unix_s: float | None = None, until_unix_s: float | None = None
    ) -> list[Meeting]:
        """Those of the chosen time, by default of the whole history, oldest first. Records of 0.1.0 show none."""
        present = self.present()
        pages = self.summary_pages(last_s=last_s, from_unix_s=from_unix_s, until_unix_s=until_unix_s)
        return [found.meeting for found in find_meetings([summary for page in pages for summary in page], present)]

    def present(self) -> Present:
        """What `find_meetings` must know besides the summaries. Ask for it before them."""
        return Present(self.status().last_seq, meeting_gap_s(self.get().thresholds))

    def summary_pages(
        self, *, last_s: float | None = None, from_unix_s: float | None = None, until_unix_s: float | None = None
    ) -> Iterator[list[Summary]]:
        """The records that `pages` gives, with only what meetings and reports need, and far sooner."""
        times = {"from_unix_s": from_unix_s, "until_unix_s": until_unix_s}
        try:
            yield from self._pages("/v1/summaries", Summary, times, {"last_s": last_s})
        except NoSuchRoute:  # 0.1.0.
            for page in self.pages(Brief, last_s=last_s, from_unix_s=from_unix_s, until_unix_s=until_unix_s):
                yield list(summarise(page))

    def pages(
        self,
        record_type: type[Answer],
        *,
        since: int | None = None,
        last_s: float | None = None,
        from_unix_s: float | None = None,
        until_unix_s: float | None = None,
        follow: bool = False,
        on_outage: Callable[[Unreachable | None], None] = lambda error: None,
    ) -> Iterator[list[Answer]]:
        """The records a page at a time, decoded as `record_type`. A page may be empty.

        It ends only after the last record. A board that is busy is asked again until the time-out, and then it raises.

        Args:
            since: Only records with a higher `seq`.
            last_s: Only those of the last so many seconds.
            from_unix_s, until_unix_s: Only those between these times on the board's clock.
            follow: Go on for ever with new records, and reconnect whenever the board is lost.
            on_outage: While following, called with the error when the board is lost, and with None when it is back.
        """
        fixed = {"from_unix_s": from_unix_s, "until_unix_s": until_unix_s, "limit": MAX_PAGE_RECORDS}
        # The first request does not wait: were it cut off and repeated, `last_s` would have moved on.
        yield from self._pages("/v1/counts", record_type, fixed, {"since": since, "last_s": last_s}, follow, on_outage)

    def _pages(
        self,
        route: str,
        item_type: type[Answer],
        fixed: Mapping[str, object],
        cursor: Mapping[str, object],
        follow: bool = False,
        on_outage: Callable[[Unreachable | None], None] = lambda error: None,
    ) -> Iterator[list[Answer]]:
        page_type: type[Page[Answer]] = Page[item_type]  # type: ignore[valid-type]
        wait_s = _LONG_POLL_S if follow else 0.0
        lost = False
        with closing(Connection(self._endpoint, self.timeout_s)) as connection:
            while True:
                query = urlencode({key: value for key, value in {**fixed, **cursor}.items() if value is not None})
                try:
                    page = self._get_patiently(connection, f"{route}?{query}", page_type, wait_s)
                except Unreachable as error:
                    if not follow:
                        raise
                    if not lost:
                        on_outage(error)
                    lost = True
                    time.sleep(_RECONNECT_S)
                    continue
                if lost:
                    on_outage(None)
                lost = False
                yield page.records
                if not (page.more or follow):
                    return
                cursor = {"since": page.next_since, "run_id": page.run_id, "wait_s": wait_s or None}

    def _get_patiently(self, connection: Connection, path: str, answer_type: type[Answer], work_s: float) -> Answer:
        deadline = time.monotonic() + self.timeout_s
        while True:
            try:
                return connection.request("GET", path, answer_type, work_s=work_s)
            except Busy:
                if time.monotonic() + _RETRY_S > deadline:
                    raise
                time.sleep(_RETRY_S)

    def _change(self, method: str, path: str, change: Push | Rollback, history: list[Revision]) -> PushResult:
        try:
            result = self._request(method, path, PushResult, change)
        except Unreachable as error:
            raise Unreachable(f"{error.args[0]} The change may have been made: see `history`.") from None
        result.notices += replacement_notices(history, result.previous, this_user(), time.time())
        return result

    def _request(
        self, method: str, path: str, answer_type: type[Answer], body: object = None, work_s: float = 0.0
    ) -> Answer:
        with closing(Connection(self._endpoint, self.timeout_s)) as connection:
            return connection.request(method, path, answer_type, body, work_s=work_s)


def _for_json(value: Any) -> object:
    """NumPy's numbers as plain ones; and NaN, which JSON lacks, as text for the board to refuse by name."""
    if isinstance(value, bool | int | str) or not hasattr(value, "__float__"):
        return value
    return float(value) if math.isfinite(value) else str(value)
