"""What tests and the fleet measurements set up beside a daemon."""

import socket
import ssl
import threading
from contextlib import suppress
from select import select

from edge_bss.daemon.config.address import Address
from edge_bss.daemon.http.certificate import TLS_FILE, fingerprint_in, server_context
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder
from edge_bss.wire.pairing import Pairing


def pairing_of(daemon):
    return Pairing(f"127.0.0.1:{daemon.port}", daemon.token, None)


def reserved_port():
    """A socket on which nothing listens, and which keeps its port from other programs."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    return holder


class TlsFront:
    """The daemon's own kind of certificate, on loopback, where the daemon itself speaks plain HTTP."""

    def __init__(self, folder, daemon_port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.received = b""
        self._daemon_port = daemon_port
        self.new_certificate(folder)
        threading.Thread(target=self._serve, daemon=True).start()

    def new_certificate(self, folder):
        folder.mkdir()
        self._context = server_context(StateFolder(folder, Problems()), Address.parse(self.address))
        self.fingerprint = fingerprint_in((folder / TLS_FILE).read_bytes())

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with suppress(ssl.SSLError, ConnectionError), self._context.wrap_socket(client, True) as outer:
                    self._relay(outer)

    def _relay(self, outer):
        with socket.create_connection(("127.0.0.1", self._daemon_port)) as inner:
            while data := (source := select([outer, inner], [], [])[0][0]).recv(1 << 16):
                self.received += data if source is outer else b""
                (inner if source is outer else outer).sendall(data)
