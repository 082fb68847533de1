"""The HTTP API's own routes. docs/http-api.md describes them."""

from typing import TypeVar

import msgspec
from aiohttp import web

from edge_bss.daemon.http.middleware import read_body, reply
from edge_bss.daemon.store.pages import CountsQuery, Selection
from edge_bss.daemon.supervisor.board import Board
from edge_bss.wire.pushes import Push, RevisionHistory, Rollback
from edge_bss.wire.refusals import Refusal

Query = TypeVar("Query", bound=Selection)


def _read_query(request: web.Request, kind: type[Query]) -> Query:
    try:
        return msgspec.convert(dict(request.query), kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal("bad_request", f"{error}; the parameters are {', '.join(kind.__struct_fields__)}") from error


def add_api_routes(app: web.Application, board: Board) -> None:
    async def healthz(request: web.Request) -> web.Response:
        state = board.engine.capture.state
        return reply({"state": state}, 200 if state == "running" else 503)

    async def status(request: web.Request) -> web.Response:
        return reply(board.status())

    async def thresholds(request: web.Request) -> web.Response:
        return reply(board.thresholds.view())

    async def push(request: web.Request) -> web.Response:
        return reply(await board.thresholds.push(await read_body(request, Push)))

    async def rollback(request: web.Request) -> web.Response:
        return reply(await board.thresholds.rollback(await read_body(request, Rollback)))

    async def revisions(request: web.Request) -> web.Response:
        return reply(RevisionHistory(board.thresholds.revisions))

    async def counts(request: web.Request) -> web.Response:
        return reply(await board.history.page(_read_query(request, CountsQuery)))

    async def summaries(request: web.Request) -> web.Response:
        return reply(await board.history.summary_page(_read_query(request, Selection)))

    app.router.add_get("/healthz", healthz)
    app.router.add_get("/v1/status", status)
    app.router.add_get("/v1/thresholds", thresholds)
    app.router.add_patch("/v1/thresholds", push)
    app.router.add_post("/v1/thresholds/rollback", rollback)
    app.router.add_get("/v1/thresholds/history", revisions)
    app.router.add_get("/v1/counts", counts)
    app.router.add_get("/v1/summaries", summaries)
