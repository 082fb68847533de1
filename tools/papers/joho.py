"""Table 1 and Figures 7 and 8 of Joho and Mathis, and their claim about the non-blind structures."""

import numpy as np
from matplotlib.figure import Figure

from tools.papers.joho_experiments import TABLE_1, figure_8, non_blind, table_1


def figures():
    blind = table_1(runs=64)
    print("Table 1: step size, published J, simulated J (dB)")
    for mu, learning in blind.items():
        print(f"  {mu:<6} {TABLE_1[mu]} {learning.final_db:6.1f}")
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw_learning(left, "a) A1, ten sources", {f"mu = {mu}": curve for mu, curve in blind.items()}, TABLE_1.values())
    slowest = blind[min(TABLE_1)]
    right.semilogy(slowest.samples, np.linalg.svd(slowest.one_run, compute_uv=False), color="C0", linewidth=0.7)
    right.set(title=f"b) One run with mu = {min(TABLE_1)}", xlabel="Samples", ylabel="Singular values of P")
    right.set_xlim(0, slowest.samples[-1] / 3)
    yield "joho-7", figure

    combined, known = figure_8(runs=128, samples=24_000), non_blind(runs=32)
    print("Figure 8: final J (dB), samples to -15 dB")
    for name, learning in combined.items():
        print(f"  {name:<15} {learning.final_db:6.1f} {learning.samples_to(-15):6}")
    print("Five known sources: samples to -20 dB, final J (dB)")
    for name, learning in known.items():
        print(f"  {name:<15} {learning.samples_to(-20):6} {learning.final_db:6.1f}")
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw_learning(left, "Figure 8: blind and combined", combined, [-20])
    _draw_learning(right, "All five sources known", known, [])
    right.lines[1].set_linestyle((0, (4, 4)))  # It lies on A2's curve.
    right.legend()
    yield "joho-8", figure


def _draw_learning(axes, title, curves, published_db):
    for name, learning in curves.items():
        axes.plot(learning.samples, learning.error_db, linewidth=1.3, label=name)
    for level_db in published_db:
        axes.axhline(level_db, color="black", linestyle="--", linewidth=0.8)
    axes.set(title=title, xlabel="Samples", ylabel="J (dB)", xlim=(0, learning.samples[-1]), ylim=(-23, 4))
    axes.legend()
