"""HTTP to one board: where the token may go, and what each failure means.

It stands on `http.client`, which imports in a quarter of the time of httpx, follows no redirect and asks no proxy.
"""

import http.client
import ipaddress
import re
import ssl
from dataclasses import dataclass, field
from typing import TypeVar, cast
from urllib.parse import urlsplit

import msgspec

from edge_bss.errors import EdgeBssError
from edge_bss.wire.pairing import DEFAULT_PORT, fingerprint_of
from edge_bss.wire.refusals import ErrorBody
from firmware_host.errors import (
    BoardError,
    Busy,
    CertificateChanged,
    Conflict,
    NoSuchRoute,
    Rejected,
    Unreachable,
    WrongToken,
)

Answer = TypeVar("Answer")

PAIR_AGAIN = "Run `edge-bss pair` on the board, and give its line to `edge-bss-host add`."
_FAILURES: dict[str, type[BoardError]] = {
    "conflict": Conflict,
    "busy": Busy,
    "timeout": Unreachable,
    "not_found": NoSuchRoute,
}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    tls: bool
    fingerprint: str | None
    token: str = field(repr=False)

    @classmethod
    def of(cls, url: str, token: str, fingerprint: str | None) -> "Endpoint":
        try:
            parts = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            host, port = parts.hostname or "", parts.port or DEFAULT_PORT
            usable = re.fullmatch(rb"[\w.:%-]+", host.encode("idna")) and parts.path in ("", "/")
        except ValueError:
            usable = False
        if not usable or parts.scheme not in ("http", "https"):
            raise EdgeBssError(f"That is not a board's URL. Write it as http://127.0.0.1:{DEFAULT_PORT}.")
        if parts.scheme == "http" and (fingerprint or not _is_loopback(host)):
            raise EdgeBssError(f"The token would travel to {host} in clear, so nothing was sent. {PAIR_AGAIN}")
        if not re.fullmatch(r"[!-~]+", token.strip()):
            raise EdgeBssError("There is no usable token. Set EDGE_BSS_TOKEN to what the board's `token` file holds.")
        return cls(host, port, parts.scheme == "https", fingerprint, token.strip())

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Connection:
    """Kept open between requests, and opened again when the board has closed it. For one thread."""

    def __init__(self, endpoint: Endpoint, timeout_s: float) -> None:
        self._endpoint, self._timeout_s = endpoint, timeout_s
        self._http = (
            http.client.HTTPSConnection(endpoint.host, endpoint.port, timeout=timeout_s, context=self._tls_context())
            if endpoint.tls
            else http.client.HTTPConnection(endpoint.host, endpoint.port, timeout=timeout_s)
        )

    def close(self) -> None:
        self._http.close()

    def request(
        self, method: str, path: str, answer_type: type[Answer], body: object = None, *, work_s: float = 0.0
    ) -> Answer:
        """`work_s` is how long the board may rightly take, on top of the time-out."""
        reused = self._http.sock is not None
        try:
            status, payload = self._exchange(method, path, body, work_s)
        except ssl.SSLCertVerificationError:
            raise BoardError(f"No certificate is pinned for {self._endpoint.address}. {PAIR_AGAIN}") from None
        except (OSError, http.client.HTTPException) as error:
            self.close()
            if reused and method == "GET" and not isinstance(error, TimeoutError):
                return self.request(method, path, answer_type, work_s=work_s)
            raise Unreachable(self._explain(error)) from None
        try:
            if status == http.HTTPStatus.OK:
                return msgspec.json.decode(payload, type=answer_type)
            refusal = msgspec.json.decode(payload, type=ErrorBody)
        except msgspec.DecodeError:
            raise Unreachable(
                f"What answers at {self._endpoint.address} (HTTP {status}) is not edge-bss, or is of another release. "
                "Check the address and the port."
            ) from None
        if refusal.error == "unauthorized":
            raise WrongToken(f"{self._endpoint.address} does not know this token. {PAIR_AGAIN}")
        raise _FAILURES.get(refusal.error, Rejected)(refusal.message)

    def _tls_context(self) -> ssl.SSLContext:
        if self._endpoint.fingerprint is None:
            context = ssl.create_default_context()
            context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13's default refuses many private authorities.
            return context
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # `_open` checks the pin instead.
        return context

    def _open(self) -> None:
        self._http.connect()
        pinned, peer = self._endpoint.fingerprint, cast(ssl.SSLSocket, self._http.sock)
        if pinned and fingerprint_of(peer.getpeercert(binary_form=True) or b"") != pinned:
            self.close()
            raise CertificateChanged(
                f"{self._endpoint.address} is not the board that was paired, so the token was not sent. If it was "
                "reinstalled, run `edge-bss pair` on it and give the line to `edge-bss-host add --replace`."
            )

    def _exchange(self, method: str, path: str, body: object, work_s: float) -> tuple[int, bytes]:
        if self._http.sock is None:
            self._open()
        self._http.sock.settimeout(self._timeout_s + work_s)
        headers = {"Authorization": f"Bearer {self._endpoint.token}", "Content-Type": "application/json"}
        self._http.request(method, path, None if body is None else msgspec.json.encode(body), headers)
        response = self._http.getresponse()
        return response.status, response.read()

    def _explain(self, error: Exception) -> str:
        address = self._endpoint.address
        if isinstance(error, TimeoutError):
            return (
                f"{address} did not answer in {self._timeout_s:g} s. Check its power and network, or raise --timeout."
            )
        if isinstance(error, ConnectionRefusedError):
            return f"Nothing listens at {address}. Check that the daemon runs, and its `listen` setting."
        if isinstance(error, ssl.SSLError | ConnectionError | http.client.HTTPException):
            return f"{address} broke off the connection. Try again; if its `listen` setting changed, pair it again."
        return f"{address}: {getattr(error, 'strerror', error)}. Check the address and the network."
