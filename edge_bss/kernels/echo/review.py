"""Judges the echo canceller's last few frames at one mic: is it early or late, has the path changed, what is left?"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, FRAME_SAMPLES, TINY
from edge_bss.kernels.echo.kalman import blurred
from edge_bss.kernels.echo.shared import EnvelopeShare, History, Reviewed
from edge_bss.kernels.linalg.complex import Complex, sums
from edge_bss.kernels.noise_floor import UNSEEN
from edge_bss.kernels.program import Program

_RADIANS_PER_SAMPLE = (2 * np.pi * np.arange(BINS) / FRAME_SAMPLES).astype(np.float32)
_VOICE_BINS = slice(0, 256)
_TALKER_BINS = 4  # A frame in which more stand out begins to count as a talker's, and with twice as many it does.
_FIRST_UNMODELLED = 2e-4


class Leftover(NamedTuple):
    noise: Float[Array, "bins"]  # The least power that the error has lately had.
    loud_echo: Float[Array, "bins"]  # The prediction's envelope, summed over the frames of a recent loud review.
    unmodelled: Float[Array, "bins"]  # The echo that no such filter removes, as a share of the prediction's envelope.


class Memory(NamedTuple):
    gradient: Float[Complex, "early_lags bins"]  # How the error has lately correlated with the first two taps.
    leftover: Leftover


class Review(NamedTuple):
    unmodelled: EnvelopeShare
    reviewed: Reviewed
    heard_power: Float[Array, ""]
    error_power: Float[Array, ""]
    predicted_power: Float[Array, ""]
    reference_power: Float[Array, ""]
    residual_power: Float[Array, ""]
    turn: Float[Array, ""]  # Over `precision`, the echo's lateness in samples.
    precision: Float[Array, ""]
    agreement: Float[Array, ""]  # The inner product of this gradient and the remembered one, whose powers follow.
    gradient_power: Float[Array, ""]
    remembered_power: Float[Array, ""]


def review(references: int, taps: int, frames: int) -> Program:
    """The frames are two hops apart, newest first, and the history has moved on by one hop since the newest."""

    def step(
        state: Memory,
        *,
        history: History,
        unlearnt: EnvelopeShare,
        heard: Float[Complex, "frames bins"],
        echo: Float[Complex, "frames bins"],
        envelope: Float[Array, "frames bins"],  # The reference's.
        echo_envelope: Float[Array, "frames bins"],
    ) -> tuple[Memory, Review]:
        error = heard - echo
        variance = blurred(error.power())

        loudness = jnp.sqrt(envelope)
        powers = [heard.power(), error.power(), echo.power(), envelope]
        spectra = jnp.stack(sums([power * loudness for power in powers], (0,)))

        # An echo that comes later than predicted turns the phase in proportion to frequency.
        trust = jnp.asarray(_RADIANS_PER_SAMPLE) / (variance + 1e-3 * echo.power() + TINY)
        timing = [trust * echo.times_conjugate(error).im, trust * _RADIANS_PER_SAMPLE * echo.power()]
        residual = unlearnt * envelope + state.leftover.unmodelled * echo_envelope
        totals = sums([*powers, residual, *timing], (0, 1))

        # Talkers correlate with the reference by chance, but only unlearnt echo does so in the same way twice.
        early = history[references : references * (2 * frames + 1)].reshape(frames, 2 * references, BINS)
        whitened = error * (jax.lax.rsqrt(envelope + TINY) * jax.lax.rsqrt(variance + TINY))
        gradient, before = whitened[:, None].times_conjugate(early).sum(0), state.gradient
        agreement = sums([gradient.times_conjugate(before).re, gradient.power(), before.power()], (0, 1))

        leftover = _learn_leftover(state.leftover, variance, unlearnt * envelope, echo_envelope)
        return Memory(before * 0.5 + gradient, leftover), Review(leftover.unmodelled, spectra, *totals, *agreement)

    start = {"leftover.noise": UNSEEN, "leftover.unmodelled": _FIRST_UNMODELLED}
    return Program(step, start, frames=frames, lags=taps * references, early_lags=2 * references)


def _learn_leftover(known: Leftover, variance: jax.Array, unlearnt: jax.Array, echo: jax.Array) -> Leftover:
    """A loudspeaker's distortion and a room's long tail are measured in the frames where nobody talks."""
    # Even a quiet talker stands out in some bins, between the echo's harmonics.
    standing_out = variance > 10 * known.noise + 0.05 * echo
    talker_bins = jnp.where(standing_out, 1.0, 0.0)[:, _VOICE_BINS].sum(1, keepdims=True)
    free = jnp.clip(2 - talker_bins / _TALKER_BINS, 0, 1)
    expected = known.unmodelled * echo
    surprise = jnp.clip(variance - 2 * known.noise - unlearnt - expected, -expected, 5 * expected)
    terms = [free * surprise, variance - expected, echo, variance]
    free_surprise, any_surprise, echo_sum, variance_sum = sums(terms, (0,))
    loud_echo = jnp.maximum(echo_sum, 0.9 * known.loud_echo)
    # No talker can make the error smaller.
    change = jnp.where(any_surprise < 0, jnp.minimum(any_surprise, free_surprise), free_surprise) / (loud_echo + TINY)
    unmodelled = jnp.clip(jnp.maximum(known.unmodelled + 0.4 * change, 0.5 * known.unmodelled), 1e-5, 0.1)
    return Leftover(jnp.minimum(variance_sum / len(variance), 1.1 * known.noise + TINY), loud_echo, unmodelled)
