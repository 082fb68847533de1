"""Sequence numbers that never repeat, however the daemon ends."""

from typing import Literal

import msgspec

from edge_bss.daemon.store.state import StateFolder

SEQUENCE_FILE = "sequence.json"
RESERVED = 1000


class _Saved(msgspec.Struct):
    version: Literal[1]
    next_free: int


class Sequence:
    """Numbers are reserved on disk well before they are used, so that a crash skips some but reuses none."""

    def __init__(self, state: StateFolder, last_stored: int) -> None:
        self._state = state
        saved = state.read(SEQUENCE_FILE, msgspec.json.Decoder(_Saved).decode)
        if saved:
            self.next = max(saved.next_free, last_stored + 1)
        else:  # Numbers past the history's end may have been served, though never saved.
            self.next = last_stored + RESERVED if last_stored else 1
        self._next_free = 0
        self.reserve()

    def take(self) -> int:
        self.next += 1
        return self.next - 1

    def reserve(self) -> None:
        if self._next_free - self.next < RESERVED // 2:
            self._save(self.next + RESERVED)

    def release(self) -> None:
        """At a clean stop, so that the next run goes on without skipping."""
        self._save(self.next)

    def _save(self, next_free: int) -> None:
        if self._state.write(SEQUENCE_FILE, msgspec.json.encode(_Saved(1, next_free))):
            self._next_free = next_free
