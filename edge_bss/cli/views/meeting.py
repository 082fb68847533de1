"""A meeting as a person reads it: a row for each talker, with a strip that shows when they spoke."""

from collections.abc import Iterable

from edge_bss.cli.views.timeline import clock
from edge_bss.meeting.results import Meeting
from edge_bss.wire.turns import Interval

STRIP_CELLS = 48


def strip(spans_s: Iterable[Interval], duration_s: float) -> str:
    """`#` where they spoke for most of a cell's time, and `+` for some of it."""
    shares = [0.0] * STRIP_CELLS
    for span in spans_s:
        start, end = (time_s / duration_s * STRIP_CELLS for time_s in span)
        for cell in range(int(start), min(int(end) + 1, STRIP_CELLS)):
            shares[cell] += min(end, cell + 1) - max(start, cell)
    least = min(0.15, STRIP_CELLS / duration_s)  # A second is enough, however long the cell.
    return "".join("#" if share > 0.5 else "+" if share > least else "." for share in shares)


def describe(meeting: Meeting) -> str:
    if not meeting.people:
        return f"Nobody spoke in {clock(meeting.duration_s)}."
    all_s = sum(one.talk_s for one in meeting.talkers)
    rows = [
        f"{one.name}{clock(one.talk_s):>9}{one.talk_s / all_s:>7.0%}{one.turns:>7}  "
        f"{strip(one.spans_s, meeting.duration_s)}"
        for one in meeting.talkers
    ]
    people = "1 person" if meeting.people == 1 else f"{meeting.people} people"
    return "\n".join(
        [
            f"{people} spoke for {clock(meeting.talk_s)} of {clock(meeting.duration_s)}, "
            f"with {clock(meeting.overlap_s)} of overlap.\n",
            f"{'talk':>17}{'share':>7}{'turns':>7}  when",
            *rows,
        ]
    )
