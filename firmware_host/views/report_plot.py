"""A report as a picture: one strip of stacked bars for each board."""

import io
import warnings
from collections.abc import Mapping
from datetime import datetime

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from firmware_host.report import Period, Unit, total
from firmware_host.text import for_terminal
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


def plot_png(reports: Mapping[str, list[Period]], unit: Unit) -> bytes:
    figure = Figure(figsize=(10, 1.1 + 1.8 * len(reports)), layout="constrained")
    strips = figure.subplots(len(reports), sharex=True, squeeze=False)[:, 0]
    for axes, (name, periods) in zip(strips, reports.items(), strict=True):
        _draw_strip(axes, name, periods, unit)
    locator = AutoDateLocator(minticks=3)  # type: ignore[no-untyped-call]
    strips[-1].xaxis.set_major_locator(locator)
    strips[-1].xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    strips[-1].set_xlabel("Local time")
    keys = [Patch(facecolor=colour, label=label) for label, colour in _LAYERS.values()]
    keys.append(Patch(facecolor="white", edgecolor="#999999", label="not recorded"))
    figure.legend(handles=keys, loc="outside upper center", ncols=len(keys), frameon=False)
    picture = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # About a name in a script that the font lacks.
        figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def _draw_strip(axes: Axes, name: str, periods: list[Period], unit: Unit) -> None:
    starts = date2num([datetime.fromtimestamp(p.start_unix_s) for p in periods])  # type: ignore[no-untyped-call]
    lengths_s = np.array([period.end_unix_s - period.start_unix_s for period in periods])
    recorded = np.minimum(1, [period.recorded_s for period in periods] / lengths_s)
    shares = [period.shares() for period in periods]
    bottoms = np.zeros(len(periods))
    for key, (_, colour) in _LAYERS.items():
        heights = recorded * [share[key] for share in shares]
        axes.bar(starts, heights, 0.94 * lengths_s / 86_400, bottoms, align="edge", color=colour, linewidth=0)
        bottoms += heights
    whole = total(periods)
    summary = f"talk for {duration_text(whole.talk_s)} of {duration_text(whole.recorded_s)} recorded"
    axes.set_title(f"{for_terminal(name)}: {summary}", loc="left", fontsize=11, parse_math=False)
    axes.set(ylim=(0, 1), ylabel=f"Share of the {unit}")
    axes.margins(x=0.005)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.spines[["top", "right"]].set_visible(False)
