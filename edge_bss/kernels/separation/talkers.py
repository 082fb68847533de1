"""A spatial model for each talker: one covariance a bin, learnt by EM on a mixture of angular Gaussians (cACGMM).

The M step is Tyler's (1987) estimator, R = sum of g z z^H / (z^H R^-1 z) over points with posteriors g. Its prior is
the talker's direct sound in the room's reverberation, from which it also takes each mic's gain, response and polarity.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, FRAME_SAMPLES, OTHER_CLASSES, SEPARATOR_FRAMES, SILENT_POWER
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import diagonal
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.classes import BAND_BINS, BANDS, Models, axes
from edge_bss.kernels.separation.mixture import (
    directions_and_power,
    first_live,
    in_use,
    likelihoods,
    normalised,
    standardised,
)

BIN_RADIANS = (2 * np.pi / FRAME_SAMPLES * np.arange(BINS)).astype(np.float32)
LOW_BINS = slice(6, 38)
PRIOR_POINTS = 8.0  # How many points heard outweigh what the direct sound alone predicts.
DIRECT_SHARE = 0.4
NOISE_REVERBERATION = 0.02  # Stands in for the noise while none has been heard.
ANCHOR_FLOOR = 0.1
EVIDENCE_BANDS, BLUR_BANDS, BLUR_FRAMES = 64, 5.0, 0.7
WHOLE_FRAME_SHARE = 0.05
EVIDENCE_FLOOR = 0.01
ONSET_EMPHASIS = 5.0


class Estimated(NamedTuple):
    models: Models


class Assigned(NamedTuple):
    sums: Float[Array, "talkers mics mics bins"]


def _habits(sums: jax.Array) -> jax.Array:
    points = hermitian.trace(sums) + 1
    shares = points / points.sum(0)
    return jnp.pad(jnp.log(shares / shares.mean(1, keepdims=True)).clip(-2, 2), ((0, OTHER_CLASSES), (0, 0)))


def estimate_step(
    *,
    sums: Float[Array, "talkers mics mics bins"],
    delays: Float[Array, "talkers mics"],
    reverberation: Float[Array, "mics mics bins"],
    noise: Float[Array, "mics mics bins"],
    live: Float[Array, "mics"],
) -> Estimated:
    """The M step."""
    gains = jnp.sqrt(diagonal(reverberation))
    # Each mic's sign against one of them. Signs taken pair by pair can disagree, and then make no covariance.
    signs = hermitian.polarities(reverberation[..., LOW_BINS].sum(-1))
    gains *= hermitian.weighted_sum(first_live(live)[:, None], signs, 0)[:, None]
    direct = hermitian.plane_wave(delays, BIN_RADIANS) * (gains * gains[:, None])
    talkers = sums + PRIOR_POINTS * (DIRECT_SHARE * direct + (1 - DIRECT_SHARE) * reverberation)
    noise_power = hermitian.trace(noise)
    rest = noise / (noise_power + SILENT_POWER) + NOISE_REVERBERATION * reverberation
    covariances, inverses = standardised(jnp.concatenate([talkers, reverberation[None], rest[None]]), live)
    rows, by_band = hermitian.row(covariances, first_live(live)).planes(), bands.pool(covariances, BANDS) / BAND_BINS
    return Estimated(Models(covariances, inverses, rows, by_band, _habits(sums), noise_power))


def refine_step(
    *,
    inverses: Float[Array, "talkers mics mics bins"],
    spectra: Float[Array, "frames 2 mics bins"],
    speech: Float[Array, "frames bins"],
    live: Float[Array, "mics"],
    frame_shares: Float[Array, "talkers frames"],
    seated: Float[Array, "talkers"],
) -> Assigned:
    """The E step on one second: each talker's weighted sum of its points' directions.

    Who dominates is much the same in neighbouring bins and frames. Sharing the priors among them keeps a talker in
    the same class in every bin, and the tracker's share of each frame ties the classes to its people.
    """
    directions, power = directions_and_power(in_use(Complex(spectra[:, 0], spectra[:, 1]), live))
    frames, mics = directions.shape[:2]
    distances = hermitian.inner(inverses[:, None], directions) + 1e-6
    speech *= jnp.sqrt(jnp.sqrt(power / power.mean(0)))  # Loud points say more, and matter more.
    onsets = jnp.maximum(1 - jnp.concatenate([power[:1], power[:-1]]) / power, 0)

    anchors = normalised((frame_shares + ANCHOR_FLOOR) * seated[:, None])[..., None]
    votes = normalised(likelihoods(distances, min(mics + 1, 4)) * anchors) * (speech * (1 + ONSET_EMPHASIS * onsets))
    evidence = bands.pool(votes, EVIDENCE_BANDS) @ bands.blur(EVIDENCE_BANDS, BLUR_BANDS, WHOLE_FRAME_SHARE)
    evidence = normalised(bands.blur(frames, BLUR_FRAMES).T @ evidence)
    priors = ((evidence + EVIDENCE_FLOOR * anchors) * jnp.sqrt(anchors)).repeat(BINS // EVIDENCE_BANDS, -1)
    # A bin's own model gets less say than the density gives it, or a bad start would confirm itself for good.
    shares = normalised(priors * jax.lax.rsqrt(distances) / distances) * speech * (0.5 + onsets)

    weights = shares / distances  # Tyler's estimator, scaled to the weight of the points.
    weights *= shares.sum(1, keepdims=True) / (weights.sum(1, keepdims=True) + SILENT_POWER)
    return Assigned(hermitian.weighted_sum(weights[:, :, None, None], directions, 1))


def estimate(mics: int, talkers: int) -> Program:
    return Program(estimate_step, **axes(mics, talkers))


def refine(mics: int, talkers: int) -> Program:
    return Program(refine_step, mics=mics, talkers=talkers, frames=SEPARATOR_FRAMES)
