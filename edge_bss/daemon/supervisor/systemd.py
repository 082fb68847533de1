"""systemd's notification protocol: sd_notify(3). Outside a service it does nothing."""

import os
import socket
from contextlib import suppress


def notify(message: str) -> None:
    if path := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel, suppress(OSError):
            abstract = "\0" + path[1:]
            channel.sendto(message.encode(), socket.MSG_DONTWAIT, abstract if path.startswith("@") else path)


def watchdog_interval_s() -> float | None:
    """How often to feed the watchdog, if there is one."""
    timeout_us = os.environ.get("WATCHDOG_USEC")
    return int(timeout_us) / 3e6 if timeout_us else None
