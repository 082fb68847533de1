"""How well each person's spatial model explains each slot, alone and beside whoever explains it best.

The densities are complex angular central Gaussians (Ito, Araki and Nakatani, 2016).
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import SLOT_BINS, TINY
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.meetings.models import AXES, BINS_HZ, FLOOR, covariances_of, speech_weights
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation.mixture import directions_and_power, likelihoods, normalised, unit_inverses

GROUP_EDGES_HZ = np.array([100, 400, 800, 1300, 2000, 3000, 4200, 6000, 7800])
GROUPS = len(GROUP_EDGES_HZ) - 1
FITS = 2 * GROUPS
FEW_POINTS = 3.0
_GROUPING = (np.digitize(BINS_HZ, GROUP_EDGES_HZ)[:, None] == 1 + np.arange(GROUPS)).astype(np.float32)


class Evidence(NamedTuple):
    fits: Float[Array, "classes slots fits"]  # From 0 to 1.
    points: Float[Array, "slots groups"]  # How many they rest on, as a logarithm.
    levels: Float[Array, "slots groups"]  # The logarithm of the power.


def step(
    *,
    spectra: Float[Array, "2 slots mics bins"],
    speech: Float[Array, "slots bands"],
    sums: Float[Array, "classes mics mics bins"],
    present: Float[Array, "classes"],
    live: Float[Array, "mics"],
) -> Evidence:
    directions, power = directions_and_power(Complex.from_planes(spectra))
    weights, inverses = speech_weights(power, speech), unit_inverses(covariances_of(sums, live), live, FLOOR)
    densities = likelihoods(hermitian.inner(inverses[:, None], directions), min(len(live), 4)) * present[:, None, None]

    posteriors, points = normalised(densities), weights @ _GROUPING
    alone = (posteriors * weights).reshape(-1, SLOT_BINS) @ _GROUPING
    alone = alone.reshape(len(sums), -1, GROUPS) / (points + FEW_POINTS)
    prevailing = normalised(alone.sum(2) ** 6)
    usual = hermitian.weighted_sum(prevailing[..., None], posteriors, 0)
    beside = (posteriors / (posteriors + 4 * usual + TINY) * weights).reshape(-1, SLOT_BINS) @ _GROUPING
    fits = jnp.concatenate([alone, beside.reshape(alone.shape) / (points + FEW_POINTS)], axis=2)
    return Evidence(fits, jnp.log(points + 1), jnp.log(power @ _GROUPING))


def block_evidence(mics: int) -> Program:
    return Program(step, mics=mics, fits=FITS, groups=GROUPS, **AXES)
