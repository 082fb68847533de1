"""The picture of `edge-bss count --plot`."""

import warnings
from collections import Counter
from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edge_bss.destinations import PDF, PNG, SVG, check_file, write_file
from edge_bss.papers.drawing import draw_correlations, draw_legend, draw_powers, draw_votes, mark_threshold
from edge_bss.runtime.counting.evidence import SAWADA_HZ, Evidence
from edge_bss.runtime.stream.processor import Output
from edge_bss.wire.thresholds import Thresholds

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_KINDS = {"png": PNG, "svg": SVG, "pdf": PDF}


def check_plot_path(path: Path, inputs: Iterable[Path | int] = ()) -> None:
    check_file(path, "--plot", _KINDS[_format_of(path)], inputs)


def _format_of(path: Path) -> str:
    """PNG, unless the name ends in .svg or .pdf."""
    suffix = path.suffix.lower()[1:]
    return suffix if suffix in _KINDS else "png"


class CountPlot:
    """Gathers a stream's records, and draws the count over time above what its rule made of the usual count."""

    def __init__(self, thresholds: Thresholds, title: str = "") -> None:
        self._thresholds = thresholds
        self._title = title.encode(errors="replace").decode()  # A file's name need not be valid Unicode.
        self._times_s: list[float] = []
        self._counts: list[float] = []  # NaN where unknown.
        # By count, so that a long recording needs no more memory and unlike windows are not blended.
        self._windows: Counter[int] = Counter()
        self._vote_sums: dict[int, NDArray[np.float64]] = {}
        self._evidence_sums: dict[int, NDArray[np.float64]] = {}

    def add(self, output: Output) -> None:
        for record, evidence in zip(output.records, output.evidence, strict=True):
            count = record.count
            self._times_s.append(record.time_s)
            self._counts.append(np.nan if count is None else count)
            if count is not None and evidence is not None:
                self._windows[count] += 1
                self._vote_sums[count] = self._vote_sums.get(count, 0) + np.array(record.votes, np.float64)
                self._evidence_sums[count] = self._evidence_sums.get(count, 0) + evidence.astype(np.float64)

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(figsize=(12, 6.5), layout="constrained")
        figure.suptitle(self._title, parse_math=False)
        above, below = figure.subfigures(2, height_ratios=(2, 3))  # type: ignore[misc]
        self._draw_counts(above.subplots())
        if not self._windows:
            below.text(0.5, 0.5, "No window could be counted: see `health` in the records.", ha="center")
            return figure
        usual = max(self._windows, key=lambda count: (count > 0, self._windows[count], count))
        windows = self._windows[usual]
        votes = self._vote_sums[usual] / windows
        evidence = Evidence.read((self._evidence_sums[usual] / windows).astype(np.float32), len(votes) - 1)
        of_windows = f"the mean of the {windows} window(s) counted as {usual}"
        if self._thresholds.rule == "vote":
            below.suptitle(f"Each bin's independent components: {of_windows}")
            self._draw_bins(below, votes, evidence)
        else:
            below.suptitle(f"The candidate talkers, and the tests that each must pass: {of_windows}")
            self._draw_candidates(below, evidence)
        draw_legend(below)
        return figure

    def save(self, path: Path) -> None:
        check_plot_path(path)  # Again, since a stream may have run for hours.
        picture = BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # A letter of the title that the font lacks.
            self.figure().savefig(picture, format=_format_of(path))
        write_file(path, picture.getvalue(), "--plot")

    def _draw_bins(self, figure: "SubFigure", votes: NDArray[np.float64], evidence: Evidence) -> None:
        votes_axes, powers_axes, correlations_axes = figure.subplots(1, 3, width_ratios=(1, 2, 2))
        limits = self._thresholds
        draw_votes(votes_axes, votes)
        marked = {"noise_power": limits.noise_power, "reverb_power": limits.reverb_power}
        draw_powers(powers_axes, SAWADA_HZ, evidence.powers, marked)
        draw_correlations(correlations_axes, SAWADA_HZ, evidence.correlations, limits.reverb_correlation)

    def _draw_candidates(self, figure: "SubFigure", evidence: Evidence) -> None:
        """Those who are too unlikely to be counted are grey."""
        presences = evidence.probabilities[:0:-1].cumsum()[::-1]
        numbers = np.arange(1, len(presences) + 1)
        colours = np.where(presences >= self._thresholds.confidence, "C0", "0.7")
        panels: tuple[tuple[str, NDArray[np.float32], dict[str, object]], ...] = (
            ("Probability of being a talker", presences, {"confidence": "-"}),
            ("Over the background (dB)", evidence.talker_snrs_db, {"min_snr_db": (0, (6, 2, 1, 2, 1, 2))}),
            ("Share of the talkers' power", evidence.talker_powers, {"noise_power": "--", "reverb_power": ":"}),
            ("Correlation with a stronger talker", evidence.talker_correlations, {"reverb_correlation": "-."}),
        )
        for axes, (label, values, styles) in zip(figure.subplots(1, len(panels)), panels, strict=True):
            axes.bar(numbers, values, color=colours)
            axes.set(xlabel="Candidate", ylabel=label, xticks=numbers, ylim=(0, 1.05 * max(1, values.max())))
            for name, style in styles.items():
                level = getattr(self._thresholds, name)
                mark_threshold(axes, level, f"{name} = {level:.3g}", style)

    def _draw_counts(self, axes: "Axes") -> None:
        """Each record stands for the second before it."""
        most = max([2, *self._windows])
        axes.set(xlabel="End of the window (s)", ylabel=f"Talkers ({self._thresholds.rule} rule)")
        axes.set(yticks=range(most + 1), ylim=(-0.2, most + 0.4))
        if not self._times_s:
            return
        edges_s, counts = [self._times_s[0] - 1, *self._times_s], np.array(self._counts)
        axes.stairs(counts, edges_s, baseline=None, linewidth=2)
        if np.isnan(counts).any():
            unknown = np.where(np.isnan(counts), most + 1, -1)
            axes.stairs(unknown, edges_s, baseline=-1, fill=True, color="0.85", label="unknown")
            axes.legend(loc="upper right")
        axes.set_xlim(0, edges_s[-1])
        axes.grid(axis="y", alpha=0.3)
