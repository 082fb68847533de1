"""Where the daemon listens."""

import ipaddress
from typing import NamedTuple

from edge_bss.errors import EdgeBssError
from edge_bss.wire.pairing import DEFAULT_PORT

ADDRESS_FILE = "address"  # In the state folder, for `edge-bss pair`.


class Address(NamedTuple):
    ip: ipaddress.IPv4Address | ipaddress.IPv6Address
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """Takes no host names: whether a name is loopback, and so may go without TLS, would be up to the DNS."""
        host, _, port = text.strip().rpartition(":")
        try:
            address = cls(ipaddress.ip_address("127.0.0.1" if host == "localhost" else host.strip("[]")), int(port))
            if 0 <= address.port <= 65535:
                return address
        except ValueError:
            pass
        raise EdgeBssError(
            f"{text!r} is not IP:PORT; write 127.0.0.1:{DEFAULT_PORT} for this machine only, "
            f"or 0.0.0.0:{DEFAULT_PORT} for the network"
        )

    @property
    def url(self) -> str:
        return f"{'http' if self.ip.is_loopback else 'https'}://{self}"

    def __str__(self) -> str:
        return f"[{self.ip}]:{self.port}" if self.ip.version == 6 else f"{self.ip}:{self.port}"
