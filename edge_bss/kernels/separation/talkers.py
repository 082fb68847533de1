"""A spatial model for each talker: one covariance a bin, learnt by EM on a mixture of angular Gaussians (cACGMM).

The M step is Tyler's (1987) estimator, R = sum of g z z^H / (z^H R^-1 z) over points with posteriors g, here with
a prior from the delays of the talker's direct sound.
The last class is the stranger, whose covariance is the room's reverberation. It stands for a talker not yet known.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, FRAME_SAMPLES, SEPARATOR_FRAMES, SILENT_POWER
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.mixture import directions_and_power, likelihoods, normalised

BIN_RADIANS = (2 * np.pi / FRAME_SAMPLES * np.arange(BINS)).astype(np.float32)
LOADING = 1e-5
PRIOR_POINTS = 8.0  # How many points heard outweigh what the seat alone predicts.
DIRECT_SHARE = 0.4
ANCHOR_FLOOR = 0.03
BLUR_BANDS = 5.0
BLUR_FRAMES = 0.7
WHOLE_FRAME_SHARE = 0.05
EVIDENCE_FLOOR = 0.01
ONSET_EMPHASIS = 5.0


class Models(NamedTuple):
    covariances: Float[Array, "classes mics mics bins"]  # With determinant 1.
    inverses: Float[Array, "classes mics mics bins"]
    first_rows: Float[Array, "2 classes mics bins"]  # The covariances' rows for the first live mic.


class Assigned(NamedTuple):
    sums: Float[Array, "talkers mics mics bins"]


def models_step(
    *,
    sums: Float[Array, "talkers mics mics bins"],
    delays: Float[Array, "talkers mics"],
    reverberation: Shared[Float[Array, "mics mics bins"]],
    live: Float[Array, "mics"],
) -> Models:
    """The M step."""
    mics = len(live)
    both_live, live_mics = (live[:, None] * live)[..., None], jnp.maximum(live.sum(), 1)
    prior = DIRECT_SHARE / live_mics * hermitian.plane_wave(delays, BIN_RADIANS) + (1 - DIRECT_SHARE) * reverberation
    covariances = jnp.concatenate([sums + PRIOR_POINTS * prior, reverberation[None]]) * both_live
    covariances *= (live_mics / (hermitian.trace(covariances) + SILENT_POWER))[:, None, None]
    covariances += identity(mics) * jnp.where(live, LOADING, 1)[:, None]
    inverses, determinants = hermitian.invert(covariances)
    scale = jnp.exp(jnp.log(determinants + 1e-36) / live_mics)[:, None, None]
    covariances *= both_live / scale
    first_live = live * (live @ np.triu(np.ones((mics, mics), np.float32)) == 1)
    return Models(covariances, inverses * both_live * scale, hermitian.row(covariances, first_live).planes())


def refine_step(
    *,
    inverses: Float[Array, "classes mics mics bins"],
    spectra: Float[Array, "frames 2 mics bins"],
    speech: Float[Array, "frames bins"],
    live: Float[Array, "mics"],
    frame_shares: Float[Array, "talkers frames"],
    heard: Float[Array, "talkers"],
) -> Assigned:
    """The E step on one second: each talker's weighted sum of its points' directions.

    Who dominates is much the same in neighbouring bins and frames. Sharing the priors among them keeps a talker in
    the same class in every bin, and the tracker's share of each frame ties the classes to its people.
    """
    directions, power = directions_and_power(Complex(spectra[:, 0], spectra[:, 1]), live)
    frames, mics = directions.shape[:2]
    distances = hermitian.inner(inverses[:-1, None], directions)
    likely = likelihoods(distances, min(mics + 1, 4))
    speech *= jnp.sqrt(jnp.sqrt(power / power.mean(0)))  # Loud points say more, and matter more.
    onsets = jnp.maximum(1 - jnp.concatenate([power[:1], power[:-1]]) / power, 0)

    anchors = normalised((frame_shares + ANCHOR_FLOOR) * heard[:, None])[..., None]
    evidence = bands.pool(normalised(likely * anchors) * (speech * (1 + ONSET_EMPHASIS * onsets)))
    evidence = bands.blur(frames, BLUR_FRAMES).T @ (evidence @ bands.blur(bands.BANDS, BLUR_BANDS, WHOLE_FRAME_SHARE))
    shares = normalised(likely * bands.spread(normalised(evidence) + EVIDENCE_FLOOR * anchors)) * speech

    weights = shares / (distances + 1e-6)  # Tyler's estimator, scaled to the weight of the points.
    weights *= shares.sum(1, keepdims=True) / (weights.sum(1, keepdims=True) + SILENT_POWER)
    return Assigned(hermitian.weighted_sum(weights[:, :, None, None], directions, 1))


def models(mics: int, talkers: int) -> Program:
    return Program(models_step, mics=mics, talkers=talkers, classes=talkers + 1)


def refine(mics: int, talkers: int) -> Program:
    return Program(refine_step, mics=mics, talkers=talkers, classes=talkers + 1, frames=SEPARATOR_FRAMES)
