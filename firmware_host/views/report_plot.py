"""A report as a picture: for each board, its meetings and its counts along the time that they took."""

import io
import math
import warnings
from collections.abc import Mapping, Sequence
from datetime import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike

from edge_bss.wire.turns import Interval, joined, length_s
from firmware_host.report import Past, count_periods, total
from firmware_host.text import for_terminal, size_text
from firmware_host.times import duration_text

# From the bottom up, so that the height of the blues is the talk time.
_LAYERS = {
    "count_4": ("4 talkers", "#08254f"),
    "count_3": ("3 talkers", "#12549c"),
    "count_2": ("2 talkers", "#3f90c9"),
    "count_1": ("1 talker", "#a3cde6"),
    "count_0": ("nobody", "#e9e9e9"),
    "unknown": ("unknown", "#ee9b3b"),
}
_MEETING = "#2e7d4f"
_BAND = (1.06, 1.18)  # The meetings' place above the shares.
_COLUMNS = 900  # About one to a pixel.
_ROUND_S = (2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)  # For a column. In 1 s there may be no record.
_LABELS_ACROSS = 60
_DAY_S = 86_400


def plot_png(pasts: Mapping[str, Past]) -> bytes:
    summaries = [summary for past in pasts.values() for summary in past.summaries]
    start_unix_s = min(summary.unix_s for summary in summaries)
    whole_s = max(summary.unix_s + len(summary.counts) for summary in summaries) - start_unix_s
    least_s = whole_s / _COLUMNS
    column_s = next((round_s for round_s in _ROUND_S if round_s >= least_s), 3600 * math.ceil(least_s / 3600))
    figure = Figure(figsize=(10, 1.1 + 2.1 * len(pasts)), layout="constrained")
    strips = figure.subplots(len(pasts), sharex=True, squeeze=False)[:, 0]
    for axes, (name, past) in zip(strips, pasts.items(), strict=True):
        summary = _draw_counts(axes, past, column_s)
        if past.meetings:
            summary = f"{_draw_meetings(axes, past, whole_s)}; {summary}"
        axes.set_title(f"{for_terminal(name)}: {summary}", loc="left", fontsize=11, parse_math=False)
    locator = AutoDateLocator(minticks=3)  # type: ignore[no-untyped-call]
    strips[-1].xaxis.set_major_locator(locator)
    strips[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    strips[-1].set_xlabel("Local time")
    keys = [Patch(facecolor=_MEETING, label="meeting, and its size")]
    keys += [Patch(facecolor=colour, label=label) for label, colour in _LAYERS.values()]
    keys.append(Patch(facecolor="white", edgecolor="#999999", label="not recorded"))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False, fontsize=9, handlelength=1)
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # About a name in a script that the font lacks.
        figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def _draw_counts(axes: Axes, past: Past, column_s: int) -> str:
    def column_of(unix_s: float) -> Interval:
        return (start := unix_s // column_s * column_s), start + column_s

    columns = count_periods(past.summaries, column_of)
    times = [(column.start_unix_s, column.end_unix_s) for column in columns]
    recorded = np.minimum(1, np.array([column.recorded_s for column in columns]) / column_s)
    shares = [column.shares() for column in columns]
    bottoms = np.zeros(len(columns))
    for key, (_, colour) in _LAYERS.items():
        tops = bottoms + recorded * [share[key] for share in shares]
        _draw_bars(axes, times, bottoms, tops, colour)
        bottoms = tops
    axes.margins(x=0.005)
    axes.autoscale_view()
    axes.set(ylim=(0, _BAND[1] + 0.15), yticks=[0, 0.5, 1], ylabel=f"Share of each {duration_text(column_s)}")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines["left"].set_bounds(0, 1)
    whole = total(columns)
    return f"talk for {duration_text(whole.talk_s)} of {duration_text(whole.recorded_s)} recorded"


def _draw_meetings(axes: Axes, past: Past, whole_s: float) -> str:
    """One too short to see gets a pixel, and a size is left out where it would run into the one before."""
    times = joined(span for found in past.meetings for span in found.times())
    _draw_bars(axes, [(start, max(end, start + whole_s / _COLUMNS)) for start, end in times], *_BAND, _MEETING)
    labelled_unix_s = -math.inf
    for meeting in (found.meeting for found in past.meetings):
        middle_unix_s = meeting.start_unix_s + meeting.length_s / 2
        if len(past.meetings) <= _LABELS_ACROSS and abs(middle_unix_s - labelled_unix_s) > whole_s / _LABELS_ACROSS:
            axes.text(_day(middle_unix_s), _BAND[1] + 0.02, size_text(meeting), ha="center", color=_MEETING, size=9)
            labelled_unix_s = middle_unix_s
    return f"{len(past.meetings)} meeting{'s' * (len(past.meetings) != 1)} for {duration_text(length_s(times))}"


def _draw_bars(axes: Axes, times: Sequence[Interval], bottoms: ArrayLike, tops: ArrayLike, colour: str) -> None:
    lefts = date2num([datetime.fromtimestamp(start) for start, _ in times])  # type: ignore[no-untyped-call]
    rights = lefts + np.diff(times)[:, 0] / _DAY_S
    corners = np.stack(np.broadcast_arrays(lefts, bottoms, lefts, tops, rights, tops, rights, bottoms), axis=1)
    axes.add_collection(PolyCollection(list(corners.reshape(-1, 4, 2)), fc=colour, lw=0, antialiased=False))


def _day(unix_s: float) -> float:
    return float(date2num(datetime.fromtimestamp(unix_s)))  # type: ignore[no-untyped-call]
