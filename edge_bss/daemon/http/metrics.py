"""`GET /metrics`, for Prometheus."""

from collections import Counter

from aiohttp import web

from edge_bss.daemon.supervisor.board import Board
from edge_bss.dimensions import MAX_TALKERS
from edge_bss.wire.counts import DaemonRecord


def add_metrics_route(app: web.Application, board: Board) -> None:
    seconds_at: Counter[int | None] = Counter()  # A gauge scraped every 15 s would miss most speech.

    def tally(record: DaemonRecord, evidence: bytes) -> None:
        seconds_at[record.count and min(record.count, MAX_TALKERS)] += 1  # The vote can go higher.

    async def metrics(request: web.Request) -> web.Response:
        # Only a scraped board pays for the library.
        from edge_bss.daemon.http.metrics_text import CONTENT_TYPE, exposition

        text = exposition(board.status(), board.thresholds.current.thresholds, seconds_at)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE})

    board.subscribe(tally)
    app.router.add_get("/metrics", metrics)
