"""The two tokens: one that may change the board, and one that may only read."""

import hmac
import re
import secrets
from contextlib import suppress

from edge_bss.daemon.store.state import StateFolder

FULL_TOKEN, READ_TOKEN = "token", "token-read-only"  # Their files' names.


def new_token() -> bytes:
    return secrets.token_hex(24).encode() + b"\n"


def parse_token(content: bytes) -> bytes:
    if not re.fullmatch(rb"[\w-]{16,256}", token := content.strip()):
        raise ValueError("a token is 16 to 256 letters, digits, - or _")
    return token


class Tokens:
    def __init__(self, state: StateFolder) -> None:
        self._folder = state.path
        for name in (FULL_TOKEN, READ_TOKEN):
            if state.read(name, parse_token) is None:
                state.write_when_possible(name, new_token())

    def identify(self, offered: bytes) -> str | None:
        """Which token this is, if any. The files are read each time, so that a replaced token stops working at once."""
        found = None
        for name in (READ_TOKEN, FULL_TOKEN):
            with suppress(OSError, ValueError):
                if hmac.compare_digest(offered, parse_token((self._folder / name).read_bytes())):
                    found = name
        return found
