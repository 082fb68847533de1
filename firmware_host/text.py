"""Keeping a name or a message as text, wherever it is shown."""

import json
import unicodedata

from edge_bss.wire.pushes import Values
from firmware_host.meetings import Meeting

# Control characters, and the overrides that reorder what follows them on the line.
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def decoded(data: bytes) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, as PowerShell's `>` and `|` and Notepad write them."""
    return data.decode(json.detect_encoding(data), "replace")


def for_terminal(text: str) -> str:
    """The text with everything that a terminal would obey spelt out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1] if char in _REORDERING or unicodedata.category(char) in ("Cc", "Cs", "Zl", "Zp") else char
        for char in text
    )


def for_spreadsheet(text: str) -> str:
    """A CSV cell that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def value_text(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.10g}"


def share_text(share: float) -> str:
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def size_text(meeting: Meeting) -> str:
    """`4+` where there were at least four."""
    return f"{meeting.least_people}{'+' * (meeting.people is None)}"


def changes_text(previous: Values, thresholds: Values) -> str:
    return ", ".join(f"{name} {value_text(old)} -> {value_text(thresholds[name])}" for name, old in previous.items())
