"""Gradient descent that saves as it goes, and goes on from there."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import jax
import jax.numpy as jnp
import numpy as np
import optax

from edge_bss.kernels.layers import Weights

SAVED_EVERY = 500
WARM_UP_STEPS = 50
SMALL_LAYERS = ("spread", "update", "count", "kinship", "activity", "correction", "answer")  # These start near zero.

Loss = Callable[[Weights, Any], tuple[jax.Array, dict[str, jax.Array]]]  # Of one example, with figures to report.


def random_weights(rng: np.random.Generator, layers: dict[str, tuple[int, int]]) -> dict[str, np.ndarray]:
    weights = {}
    for name, (inputs, outputs) in layers.items():
        spread = (0.3 if name.startswith(SMALL_LAYERS) else 1) / np.sqrt(inputs)
        weights[name] = np.pad(rng.normal(0, spread, (inputs, outputs)), ((0, 1), (0, 0))).astype(np.float32)
    return weights


def _mean_gradient(loss: Loss, weights: Weights, batch: Any) -> tuple[Weights, dict[str, jax.Array]]:
    """One example at a time, which stays in the cache: on a CPU that is faster than `vmap`."""
    size = len(jax.tree.leaves(batch)[0])

    def add(total: Weights, example: Any) -> tuple[Weights, dict[str, jax.Array]]:
        gradient, figures = jax.grad(loss, has_aux=True)(weights, example)
        return jax.tree.map(lambda so_far, part: so_far + part / size, total, gradient), figures

    gradient, figures = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, weights), batch)
    return gradient, jax.tree.map(jnp.mean, figures)


def figures_of(loss: Loss, weights: Weights, batch: Any) -> dict[str, float]:
    figures = jax.jit(lambda batch: jax.lax.map(lambda example: loss(weights, example)[1], batch))(batch)
    return {name: round(float(values.mean()), 4) for name, values in figures.items()}


def descend(
    weights: Weights, loss: Loss, batch_for: Callable[[int], Any], steps: int, rate: float, checkpoint: Path
) -> Weights:
    """By Muon (Jordan et al., 2024). `batch_for` gives each step's examples, so a run that is resumed ends the same."""
    falling = optax.linear_schedule(rate, rate / 200, max(steps - WARM_UP_STEPS, 1))
    schedule = optax.join_schedules([optax.linear_schedule(0, rate, WARM_UP_STEPS), falling], [WARM_UP_STEPS])
    muon = optax.contrib.muon(schedule, weight_decay=0.05)
    optimiser = optax.chain(optax.zero_nans(), optax.clip_by_global_norm(2.0), muon)

    @jax.jit
    def step(weights: Weights, state: optax.OptState, batch: Any) -> tuple[Weights, optax.OptState, dict]:
        gradient, figures = _mean_gradient(loss, weights, batch)
        updates, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state, figures

    done, state, history = 0, optimiser.init(weights), []
    if checkpoint.exists():
        done, weights, state = pickle.loads(checkpoint.read_bytes())
    for number in range(done + 1, steps + 1):
        weights, state, figures = step(weights, state, batch_for(number))
        history.append(jax.device_get(figures))
        if number % SAVED_EVERY == 0 or number == steps:
            means = ", ".join(f"{name} {np.mean([past[name] for past in history]):.4f}" for name in figures)
            click.echo(f"step {number} of {steps}: {means}", err=True)
            checkpoint.with_suffix(".partial").write_bytes(pickle.dumps(jax.device_get((number, weights, state))))
            checkpoint.with_suffix(".partial").rename(checkpoint)
            history = []
    return weights
