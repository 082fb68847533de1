"""Guided source separation (Boeddeker et al., 2018) of a block, given who speaks in each of its slots.

The people's models are fitted to the block, since they lean and turn. A class's share of a point is then its variance
in the multichannel Wiener filter of the local Gaussian model (Duong, Vincent and Gribonval, 2010):

    y_k = v_k R_k (sum of v_j R_j)^-1 x
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import inner, weighted_sum
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.meetings.models import AXES, BINS_HZ, FLOOR, covariances_of
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation.mixture import directions_and_power, first_live, likelihoods, normalised, unit_inverses
from edge_bss.kernels.voice.grid import band_of

FITS = 2
KNOWN_POINTS = 12.0  # What a model from the rest of the recording weighs against the block's own points.
LEAST_ODDS = 0.01


class Voices(NamedTuple):
    voices: Float[Array, "talkers 2 slots bins"]  # As heard at the first live mic.


def step(
    *,
    spectra: Float[Array, "2 slots mics bins"],
    speech: Float[Array, "slots bands"],
    sums: Float[Array, "classes mics mics bins"],
    sounding: Float[Array, "talkers slots"],
    live: Float[Array, "mics"],
) -> Voices:
    directions, _ = directions_and_power(Complex.from_planes(spectra))
    by_bin = speech @ band_of(BINS_HZ).T
    odds = jnp.concatenate([sounding[..., None] * (by_bin + LEAST_ODDS), 1 + LEAST_ODDS - by_bin[None]])

    def shares_under(covariances: jax.Array) -> jax.Array:
        distances = inner(unit_inverses(covariances, live, FLOOR)[:, None], directions)
        return normalised(odds * likelihoods(distances, min(len(live), 4)))

    known = covariances = covariances_of(sums, live)
    for _ in range(FITS):
        fitted = weighted_sum(shares_under(covariances)[:, :, None, None], directions, 1) + KNOWN_POINTS * known
        covariances = fitted / (hermitian.trace(fitted) + 1e-6)[:, None, None]

    variances = shares_under(covariances)
    total = weighted_sum(variances[:, :, None, None], covariances[:, None], 0)
    inverse, _ = hermitian.invert(total + identity(len(live)) * jnp.where(live, FLOOR, 1)[:, None])
    solved = jax.vmap(hermitian.times)(inverse, Complex.from_planes(spectra))
    rows = hermitian.row(covariances[:-1], first_live(live))
    heard = (rows[:, None] * solved[None]).sum(2) * variances[:-1]
    return Voices(jnp.stack([heard.re, heard.im], axis=1))


def block_voices(mics: int) -> Program:
    return Program(step, mics=mics, talkers=MAX_TALKERS, **AXES | {"classes": MAX_TALKERS + 1})
