"""Generalised cross-correlation of a mic and the reference, from their frames, before and after its inverse FFT.

Lags come as `[2, lags]` whole frame spacings: the mic after the reference, then the reference after the mic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Program

_PHASE_MEMORY = 0.5  # Short, since drift turns the phases.
_EVIDENCE_MEMORY = 0.85
_TINY = 1e-30


class Correlation(NamedTuple):
    past: Complex  # [2, lags, bins]: the mic's frames and the reference's, whitened, newest first.
    last_power: jax.Array  # [2, 1, bins]
    cross: Complex  # [2, lags, bins]


def correlate(frames: int, lags: int, bins: int) -> Program:
    """From new frames of the mic and of the reference, cross-spectra of at most unit power."""
    centring = np.resize(np.array([1, -1], np.float32), bins)  # Moves no delay at all to the middle of the inverse FFT.

    def step(state: Correlation, re: jax.Array, im: jax.Array) -> tuple[Correlation, list[jax.Array]]:
        # Whitened, a loud talker weighs no more than the bins that they take. Onsets weigh most, because a held
        # note correlates at every lag.
        power = Complex(re, im).power()
        before = jnp.concatenate([power[:, 1:], state.last_power], 1)
        new = Complex(re, im) * jax.lax.rsqrt(power + 8 * before + power.mean(1, keepdims=True) + _TINY)
        past = jax.tree.map(lambda *parts: jnp.concatenate(parts, 1), new, state.past)
        cross = state.cross * _PHASE_MEMORY
        for frame in range(frames):
            cross += new[:, frame, None].times_conjugate(past[::-1, frame : frame + lags])
        lag_power = cross.power().sum(2, keepdims=True)
        scaled = cross * jax.lax.rsqrt(jnp.maximum(lag_power, lag_power.mean()) + _TINY)
        scaled *= centring
        return Correlation(past[:, :lags], power[:, :1], cross), [scaled.re, scaled.im]

    zeros = Complex.from_real(np.zeros((2, lags, bins)))
    return Program(step, Correlation(zeros, jnp.zeros((2, 1, bins)), zeros), [(2, frames, bins)] * 2, data_tiling=False)


def gather(lags: int, points: int, cell_points: int) -> Program:
    """Add up the correlation's energy in short cells of delay, over time. Noise gives 0 on average.

    Each lag's inverse FFT has `points`, centred, of which the middle half is used.
    """
    cells = points // 2 // cell_points

    def step(evidence: jax.Array, correlation: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        middle = correlation[..., points // 4 : -points // 4].reshape(2, lags, cells, cell_points)
        energy = (middle * middle).mean(3) * (points * points / 2)
        evidence = _EVIDENCE_MEMORY * evidence + energy - 1
        return evidence, [evidence]

    return Program(step, np.zeros((2, lags, cells)), [(2, lags, points)], data_tiling=False)
