"""Panels in the manner of the figures of Sawada et al. Powers and correlations are `[components, bins]`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_FREQUENCY_AXIS = {"xlabel": "Frequency (Hz)", "xlim": (0, 4000)}


def decibels(powers: ArrayLike) -> NDArray[Any]:
    levels_db: NDArray[Any] = 10 * np.log10(np.maximum(powers, 1e-10))
    return levels_db


def draw_powers(axes: "Axes", frequencies_hz: ArrayLike, powers: NDArray[Any], thresholds: Mapping[str, float]) -> None:
    for index, component in enumerate(powers):
        axes.plot(frequencies_hz, decibels(component), color=f"C{index}", linewidth=1, label=f"component {index + 1}")
    for (name, power), style in zip(thresholds.items(), ("--", ":"), strict=False):
        mark_threshold(axes, float(decibels(power)), f"{name} = {power:.3g}", style)
    axes.set(ylabel="Normalised power (dB)", ylim=(-40, 2), **_FREQUENCY_AXIS)


def draw_correlations(axes: "Axes", frequencies_hz: ArrayLike, correlations: NDArray[Any], threshold: float) -> None:
    """The strongest component has nothing to follow, and is left out."""
    for index, component in enumerate(correlations[1:], 1):
        axes.plot(frequencies_hz, component, color=f"C{index}", linewidth=1)
    mark_threshold(axes, threshold, f"reverb_correlation = {threshold:.3g}", "-.")
    axes.set(ylabel="Envelope correlation", ylim=(0, 1), **_FREQUENCY_AXIS)


def draw_votes(axes: "Axes", votes: ArrayLike) -> None:
    votes = np.asarray(votes)
    counts = np.arange(len(votes))
    axes.bar(counts, votes, color=["C0" if count == votes.argmax() else "0.7" for count in counts])
    axes.set(xlabel="Sources, by each bin's vote", ylabel="Bins", xticks=counts)


def draw_legend(figure: "Figure | SubFigure") -> None:
    """One for all panels, under them."""
    lines = {line.get_label(): line for axes in figure.axes for line in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=lines.values(), loc="outside lower center", ncols=min(len(lines), 6), frameon=False)


def mark_threshold(axes: "Axes", level: float, label: str, style: Any) -> None:
    axes.axhline(level, color="black", linestyle=style, linewidth=1, label=label)
