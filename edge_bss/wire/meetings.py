"""What the board and the host both take a meeting to be."""

from collections.abc import Mapping

import msgspec

from edge_bss.wire.thresholds import Thresholds

LEAST_TALK_S = 5.0  # Less is a word in passing.


class MeetingStatus(msgspec.Struct):
    in_progress: bool | None = None
    """From the first seconds of talk until `meeting_gap_s` after the last. None if the board cannot tell."""
    people: int | None = None
    """How many have spoken in it so far."""
    talk_s: float = 0.0
    """The time in which anyone spoke in it."""
    total_talk_s: float = 0.0
    """The same since the daemon started."""


def meeting_gap_s(thresholds: Mapping[str, float | str]) -> float:
    """A revision that 0.1.0 made has none."""
    return float(thresholds.get("meeting_gap_s", Thresholds().meeting_gap_s))
