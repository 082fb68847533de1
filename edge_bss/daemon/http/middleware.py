"""What every route shares: the token check, refusals as JSON, and bodies."""

import asyncio
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from edge_bss.daemon.http.access import FULL_TOKEN, Tokens
from edge_bss.daemon.problems import log
from edge_bss.errors import EdgeBssError
from edge_bss.wire.refusals import HTTP_STATUS, ErrorBody, Refusal

Body = TypeVar("Body")

MAX_BODY_BYTES = 65_536
BODY_TIMEOUT_S = 10
MAX_MESSAGE_CHARACTERS = 600  # A message may quote what was sent.


def reply(body: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(body) + b"\n", status=status, content_type="application/json")


async def read_body(request: web.Request, kind: type[Body]) -> Body:
    """An empty body is an empty object."""
    too_large = Refusal("too_large", f"a body may hold at most {MAX_BODY_BYTES} bytes")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise too_large
    try:
        async with asyncio.timeout(BODY_TIMEOUT_S):
            return msgspec.json.decode(await request.read() or b"{}", type=kind)
    except web.HTTPRequestEntityTooLarge as error:
        raise too_large from error
    except (TimeoutError, ConnectionError, web.RequestPayloadError) as error:
        raise Refusal("timeout", f"the body did not arrive whole within {BODY_TIMEOUT_S} s") from error
    except (ValueError, RecursionError) as error:
        raise Refusal("bad_request", f"the body is not the JSON that this route takes: {error}") from error


def guard(tokens: Tokens) -> Middleware:
    """It runs for unknown paths too, so that nothing can be learnt without a token."""

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path != "/healthz":
                _check_token(request, tokens)
            return await handler(request)
        except Refusal as refusal:
            return _refuse(refusal.error, str(refusal))
        except EdgeBssError as error:
            return _refuse("rejected", str(error))
        except web.HTTPNotFound:
            return _refuse("not_found", "there is no such route; the API is under /v1/")
        except web.HTTPMethodNotAllowed as error:
            return _refuse("method_not_allowed", f"this route takes {', '.join(sorted(error.allowed_methods))}")
        except Exception:
            log.exception("A request failed.")
            return _refuse("internal", "the daemon failed at this request; its log says why")

    return middleware


def _check_token(request: web.Request, tokens: Tokens) -> None:
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    token = tokens.identify(offered.strip().encode(errors="replace")) if scheme.lower() == "bearer" else None
    if token is None:
        raise Refusal("unauthorized", "the token is missing or wrong; `edge-bss pair` on the board shows it")
    if token != FULL_TOKEN and request.method not in ("GET", "HEAD"):
        raise Refusal("read_only", "this token can only read; use the full one, from `edge-bss pair`")


def _refuse(error: str, message: str) -> web.Response:
    response = reply(ErrorBody(error, message[:MAX_MESSAGE_CHARACTERS]), HTTP_STATUS[error])
    if error == "unauthorized":
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
