"""Accepts connections up to a limit. Idle ones make way for new ones, so that they cannot lock anyone out."""

import asyncio
import errno
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

from edge_bss.daemon.config.address import Address
from edge_bss.errors import EdgeBssError
from edge_bss.wire.refusals import Refusal

MAX_CONNECTIONS = 64
MAX_REQUESTS = 48  # Fewer, so that there is always a connection on which to refuse.
IDLE_S = 60
HANDSHAKE_S = 10
_NEVER_REFUSED = ("/healthz", "/v1/status", "/metrics")  # They answer from memory at once.


class Listener:
    def __init__(self, address: Address) -> None:
        family = socket.AF_INET6 if address.ip.version == 6 else socket.AF_INET
        try:
            self._socket = socket.create_server((str(address.ip), address.port), family=family, backlog=256)
        except OSError as error:
            cause = "another program has that port" if error.errno == errno.EADDRINUSE else error.strerror
            raise EdgeBssError(f"cannot listen on {address}: {cause}; choose another with --listen") from error
        self._socket.setblocking(False)
        self.address = address._replace(port=self._socket.getsockname()[1])
        self._last_used: dict[socket.socket, float] = {}
        self._busy: dict[asyncio.Task[object] | None, int] = {}  # Each request in hand, and its file descriptor.

    @web.middleware
    async def middleware(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if len(self._busy) >= MAX_REQUESTS and request.path not in _NEVER_REFUSED:
            raise Refusal("busy", f"the board is serving its limit of {MAX_REQUESTS} requests; try again shortly")
        descriptor = request.transport.get_extra_info("socket").fileno() if request.transport else -1
        self._busy[asyncio.current_task()] = descriptor
        try:
            return await handler(request)
        finally:
            del self._busy[asyncio.current_task()]
            for connection in self._last_used:
                if connection.fileno() == descriptor:
                    self._last_used[connection] = time.monotonic()

    async def serve(self, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None) -> None:
        loop = asyncio.get_running_loop()

        async def attach(connection: socket.socket) -> None:
            with suppress(OSError):  # Such as plain HTTP to a port that speaks TLS.
                timeout = HANDSHAKE_S if tls else None
                await loop.connect_accepted_socket(protocol, connection, ssl=tls, ssl_handshake_timeout=timeout)

        try:
            async with asyncio.TaskGroup() as attaching:
                while True:
                    try:
                        connection, _ = await loop.sock_accept(self._socket)
                    except OSError:  # Aborted by the client, or out of descriptors.
                        await asyncio.sleep(0.1)
                        continue
                    self.close_idle(room_for=1)
                    self._last_used[connection] = time.monotonic()
                    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    attaching.create_task(attach(connection))
                    await asyncio.sleep(0.002)  # Lets it be heard before a flood of others can push it out.
        finally:
            self._socket.close()
            for task in filter(None, self._busy):
                task.cancel()
            for connection in list(self._last_used):
                self._hang_up(connection)

    def close_idle(self, room_for: int = 0) -> None:
        self._last_used = {connection: at for connection, at in self._last_used.items() if connection.fileno() >= 0}
        expiry = time.monotonic() - IDLE_S
        for connection in sorted(self._last_used, key=self._last_used.__getitem__):
            crowded = len(self._last_used) + room_for > MAX_CONNECTIONS
            if connection.fileno() not in self._busy.values() and (crowded or self._last_used[connection] < expiry):
                self._hang_up(connection)

    def _hang_up(self, connection: socket.socket) -> None:
        """Works at any stage, a TLS handshake or a blocked write included; the transport then closes the socket."""
        del self._last_used[connection]
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
