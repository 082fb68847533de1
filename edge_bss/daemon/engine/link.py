"""The engine's end of the socket to the supervisor."""

import os
import socket
import threading

import msgspec

from edge_bss.daemon.messages import Report, Start, framed, read_frame
from edge_bss.wire.pushes import Revision


class Link:
    """It ends the process when the supervisor has gone."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)
        self._incoming = self._socket.makefile("rb")
        self._sending = threading.Lock()
        self.start = msgspec.msgpack.decode(self._receive(), type=Start)
        self.revision = self.start.revision
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, report: Report) -> None:
        with self._sending:
            self._socket.sendall(framed(report))

    def _listen(self) -> None:
        while True:
            self.revision = msgspec.msgpack.decode(self._receive(), type=Revision)

    def _receive(self) -> bytes:
        return read_frame(self._incoming) or os._exit(0)
