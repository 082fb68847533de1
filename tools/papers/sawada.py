"""Figures 1, 3, 4 and 5 of Sawada et al., and how often each method is right."""

import numpy as np
from matplotlib.figure import Figure

from edge_bss import Thresholds, count_sources
from edge_bss.papers.drawing import draw_correlations, draw_legend, draw_powers, draw_votes
from edge_bss.papers.sawada import DEFAULT_NOISE_POWER
from tools.papers.sawada_experiments import (
    DRY_RT60_S,
    best_single_threshold,
    powers_at_the_mics,
    sawada_scene,
    streamed_vote,
    trials,
)
from tools.scenes import RATE

ROOMS = 10
FIGURE_RT60_S = 0.16
TITLES = {1: "One source", 2: "Two sources", 3: "Three sources"}


def figures():
    limits = Thresholds()
    clips = {talkers: sawada_scene(talkers, FIGURE_RT60_S).mics for talkers in TITLES}
    ica = {talkers: count_sources(clip, RATE) for talkers, clip in clips.items()}
    eigenvalue = {talkers: count_sources(clip, RATE, method="eigenvalue") for talkers, clip in clips.items()}
    frequencies_hz = ica[1].frequencies_hz

    figure, panels = _pair(TITLES[1], TITLES[3])
    for axes, talkers in zip(panels, (1, 3), strict=True):
        draw_powers(
            axes, frequencies_hz, eigenvalue[talkers].powers.T, {"threshold": DEFAULT_NOISE_POWER["eigenvalue"]}
        )
    draw_legend(figure)
    yield "sawada-1", figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for row, (method, counts) in zip(
        figure.subplots(2, 3, sharey=True), {"Eigenvalues": eigenvalue, "ICA": ica}.items(), strict=True
    ):
        print(f"Figure 3, {method}:", [result.count for result in counts.values()])
        for axes, (talkers, result) in zip(row, counts.items(), strict=True):
            draw_votes(axes, result.votes)
            axes.set_title(f"{method}: {TITLES[talkers].lower()}")
    yield "sawada-3", figure

    figure, (left, right) = _pair("Three sources, measured at the mics", "Recovered by ICA and equation 5")
    truth = powers_at_the_mics(3, FIGURE_RT60_S)
    truth = -np.sort(-truth / truth.sum(0), axis=0)
    draw_powers(left, frequencies_hz, truth, {})
    draw_powers(right, frequencies_hz, ica[3].powers.T, {"noise_power": limits.noise_power})
    print(f"Figure 4, median error: {np.median(abs(10 * np.log10(ica[3].powers.T / truth))):.1f} dB")
    draw_legend(figure)
    yield "sawada-4", figure

    figure, (left, right) = _pair("One source: the two strongest components", "How the second follows the first")
    marked = {"noise_power": limits.noise_power, "reverb_power": limits.reverb_power}
    draw_powers(left, frequencies_hz, ica[1].powers.T[:2], marked)
    draw_correlations(right, frequencies_hz, ica[1].correlations.T[:2], limits.reverb_correlation)
    print(f"Figure 1, one source, second power: {10 * np.log10(np.median(eigenvalue[1].powers[:, 1])):.1f} dB")
    print(f"Figure 5, median correlation: {np.median(ica[1].correlations[:, 1]):.2f}")
    draw_legend(figure)
    yield "sawada-5", figure

    print(f"Right of {3 * ROOMS}: RT60 (s), count_sources, --rule vote, eigenvalues at -15 dB, at their best")
    for rt60_s in (DRY_RT60_S, 0.2, 0.3):
        _print_accuracy(rt60_s)


def _print_accuracy(rt60_s):
    truths, scenes = zip(*trials(ROOMS, rt60_s), strict=True)
    eigenvalue = [count_sources(scene.mics, RATE, method="eigenvalue") for scene in scenes]
    answers = (
        [count_sources(scene.mics, RATE).count for scene in scenes],
        [streamed_vote(scene) for scene in scenes],
        [result.count for result in eigenvalue],
    )
    best_db, best = best_single_threshold(eigenvalue, truths)
    print(f"  {rt60_s:<5}", *(np.equal(counts, truths).sum() for counts in answers), f"{best} ({best_db} dB)")


def _pair(*titles):
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    panels = figure.subplots(1, 2)
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(title)
    return figure, panels
