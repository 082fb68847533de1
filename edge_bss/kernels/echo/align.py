"""Generalised cross-correlation of a mic and the reference, from their frames, before and after its inverse FFT.

That is Knapp and Carter's (1976) method: the cross-spectrum X R* is weighted, here nearly to its phase alone.
Lags come as `[2, lags]` whole frame spacings: the mic after the reference, then the reference after the mic.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.linalg.complex import Complex, concatenate
from edge_bss.kernels.program import Program

_PHASE_MEMORY = 0.5  # Short, since drift turns the phases.
_EVIDENCE_MEMORY = 0.85


class Correlation(NamedTuple):
    past: Float[Complex, "2 lags bins"]  # The mic's frames and the reference's, whitened, newest first.
    last_power: Float[Array, "2 1 bins"]
    cross: Float[Complex, "2 lags bins"]


class Correlated(NamedTuple):
    cross: Float[Complex, "2 lags bins"]  # Of at most unit power.


class Evidence(NamedTuple):
    evidence: Float[Array, "2 lags cells"]


def correlate(frames: int, lags: int, bins: int) -> Program:
    """From new frames of the mic and of the reference, their cross-spectra at each lag."""
    centring = np.resize(np.array([1, -1], np.float32), bins)  # Moves no delay at all to the middle of the inverse FFT.

    def step(state: Correlation, *, spectra: Float[Complex, "2 frames bins"]) -> tuple[Correlation, Correlated]:
        # Whitened, a loud talker weighs no more than the bins that they take. Onsets weigh most, because a held
        # note correlates at every lag.
        power = spectra.power()
        before = jnp.concatenate([power[:, 1:], state.last_power], 1)
        new = spectra * jax.lax.rsqrt(power + 8 * before + power.mean(1, keepdims=True) + TINY)
        past = concatenate([new, state.past], 1)
        cross = state.cross * _PHASE_MEMORY
        for frame in range(frames):
            cross += new[:, frame, None].times_conjugate(past[::-1, frame : frame + lags])
        lag_power = cross.power().sum(2, keepdims=True)
        scaled = cross * jax.lax.rsqrt(jnp.maximum(lag_power, lag_power.mean()) + TINY)
        scaled *= centring
        return Correlation(past[:, :lags], power[:, :1], cross), Correlated(scaled)

    return Program(step, frames=frames, lags=lags, bins=bins)


def gather(lags: int, points: int, cell_points: int) -> Program:
    """Add up the correlation's energy in short cells of delay, over time. Noise gives 0 on average.

    Each lag's inverse FFT has `points`, centred, of which the middle half is used.
    """
    cells = points // 2 // cell_points

    def step(state: Evidence, *, correlation: Float[Array, "2 lags points"]) -> tuple[Evidence, Evidence]:
        middle = correlation[..., points // 4 : -points // 4].reshape(2, lags, cells, cell_points)
        energy = (middle * middle).mean(3) * (points * points / 2)
        state = Evidence(_EVIDENCE_MEMORY * state.evidence + energy - 1)
        return state, state

    return Program(step, lags=lags, points=points, cells=cells)
