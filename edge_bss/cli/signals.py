"""What Ctrl-C, SIGTERM and SIGHUP do to a command that reads a recording."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

_SAME_REQUEST_S = 1.0  # A shell, or `timeout`, signals both the process and its group.


@contextmanager
def stopping_in_order(end_stream: Callable[[], None] | None) -> Iterator[None]:
    """They are how a live stream ends, so the first only calls `end_stream`. Otherwise they unwind the stack."""
    first_at: float | None = None

    def stop(number: int, frame: FrameType | None) -> None:
        nonlocal first_at
        if first_at is None:
            first_at = time.monotonic()
            if end_stream:
                return end_stream()
        elif time.monotonic() - first_at < _SAME_REQUEST_S:
            return None
        if number == signal.SIGINT:
            raise KeyboardInterrupt
        sys.exit(128 + number)

    numbers = [signal.SIGINT, signal.SIGTERM]
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As under nohup.
        numbers.append(signal.SIGHUP)
    previous = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield
    finally:
        if first_at is None:  # Otherwise the same request could still arrive, and cut off the summary.
            for number, handler in previous.items():
                signal.signal(number, handler)
