"""A report as tables."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from rich.console import Group, RenderableType

from edge_bss.dimensions import MAX_TALKERS
from firmware_host.report import Period, Unit, total
from firmware_host.text import share_text, size_text
from firmware_host.times import duration_text, local_text
from firmware_host.views.tables import plain, table

_LABEL_LENGTH = {"hour": len("2027-01-31 09:00"), "day": len("2027-01-31")}
_HEADINGS = {f"count_{count}": str(count) for count in range(MAX_TALKERS + 1)} | {"unknown": "unknown"}
_LEGEND = "Shares of the recorded time at each count. Overlap is when two spoke at once."


def _count_cells(period: Period) -> list[str]:
    shares = period.shares()
    return [
        duration_text(period.recorded_s),
        duration_text(period.talk_s),
        *(share_text(shares[key]) for key in _HEADINGS),
        "" if period.overlap is None else share_text(period.overlap),
    ]


def _meeting_cells(period: Period) -> list[str]:
    sizes = Counter(map(size_text, sorted(period.meetings, key=lambda meeting: meeting.least_people)))
    listed = ", ".join(size if times == 1 else f"{size} (x{times})" for size, times in sizes.items())
    return [duration_text(period.meeting_s), str(len(period.meetings)), listed]


def _rows(periods: Sequence[Period], unit: Unit, cells: Callable[[Period], list[str]]) -> list[Sequence[object]]:
    rows = [[local_text(period.start_unix_s)[: _LABEL_LENGTH[unit]], *cells(period)] for period in periods]
    return [*rows, [plain(cell, "bold") for cell in ("in all", *cells(total(periods)))]]


def report_view(reports: Mapping[str, list[Period]], unit: Unit) -> Group:
    parts: list[RenderableType] = []
    for board, periods in reports.items():
        headings = [unit, ">recorded", ">talk", *(f">{heading}" for heading in _HEADINGS.values()), ">overlap"]
        parts += [plain(board, "bold"), table(headings, _rows(periods, unit, _count_cells)), ""]
        if busy := [period for period in periods if period.meetings]:
            headings = [unit, ">in meetings", ">meetings", "people"]
            parts += [table(headings, _rows(busy, unit, _meeting_cells), wrapping=["people"]), ""]
    return Group(*parts, plain(_LEGEND, "dim"))
