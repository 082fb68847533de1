"""Subtracts the predicted echo from one frame, never making it louder, and estimates what is left."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, TINY
from edge_bss.kernels.echo.shared import Envelope, EnvelopeShare, Heard, History, Predicted, Weights
from edge_bss.kernels.linalg.complex import Complex, sums
from edge_bss.kernels.program import Program

_OVERFLOWING = 1e25
_ENVELOPE_DECAY = 0.7  # Of power, per hop: about that of a living room.
_DISTORTION = 0.03  # The share of the echo's envelope that is spread over all bins.
_MOST_GROWTH = 0.08  # The share of its power by which a frame may come out louder than the mic.


class Success(NamedTuple):
    removed: Float[Array, "mics"]  # The power that subtracting the prediction has lately taken from a frame.


class Cancelled(NamedTuple):
    predicted: Predicted
    reference_envelope: Envelope
    echo_envelope: Envelope
    echo_free: Float[Array, "2 mics bins"]
    residual: Float[Array, "bins"]  # The power of the echo that is left in the first mic.


def cancel(mics: int, references: int, taps: int) -> Program:
    """e = y - a w^T x in each bin, for the reference's history x and a share a of at most 1."""

    def step(
        state: Success,
        *,
        weights: Weights,
        history: History,
        heard: Heard,
        unlearnt: EnvelopeShare,
        unmodelled: EnvelopeShare,
        reference_envelope: Envelope,
        echo_envelope: Envelope,
    ) -> tuple[Success, Cancelled]:
        frame, echo = Complex.from_planes(heard), (weights * history).sum(1)
        heard_power, echo_power, common, wrong = _compare(frame, echo)

        # The largest share of the prediction that leaves the frame hardly louder. But a talker and the echo now and
        # then cancel each other, and then the right output is louder: a filter that has lately worked may go ahead.
        # A prediction that looks wrong gets only the share that leaves the frame quietest.
        allowed = _MOST_GROWTH * heard_power + jnp.maximum(state.removed, 0)
        best = common / (echo_power + TINY)
        share = jnp.minimum(best + (1 - wrong) * jnp.sqrt(best * best + allowed / (echo_power + TINY)), 1)[:, None]
        echo_planes = jnp.where(jnp.arange(2)[:, None, None] == 0, echo.re, echo.im)
        sane = (echo_power < _OVERFLOWING)[:, None] & (share > 0)
        echo_free = jnp.where(sane, heard - share * echo_planes, heard)

        reference_envelope = _ENVELOPE_DECAY * reference_envelope + sum(history[n].power() for n in range(references))
        echo_envelope = _ENVELOPE_DECAY * echo_envelope + echo[0].power() + _DISTORTION / BINS * echo_power[0]
        mispredicted = wrong[0] * jnp.minimum((frame[0] - echo[0]).power(), echo_envelope)
        residual = unlearnt * reference_envelope + unmodelled * echo_envelope + mispredicted
        residual = jnp.where(residual < _OVERFLOWING, residual, 0)
        removed = 0.85 * state.removed + 0.15 * (2 * common - echo_power)
        return Success(removed), Cancelled(echo, reference_envelope, echo_envelope, echo_free, residual)

    return Program(step, mics=mics, lags=taps * references)


def _compare(heard: Complex, echo: Complex) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """For each mic: the two powers, their inner product, and how wrong the prediction looks, from 0 to 1."""
    heard_power, echo_power, common = heard.power(), echo.power(), heard.times_conjugate(echo).re
    error_power = jnp.abs(heard_power - 2 * common + echo_power)
    # With all bins weighed alike, only a wrong prediction correlates with the error, and never a talker.
    alike = 1 / (error_power + echo_power + TINY)
    match, most_match = (common - echo_power) * alike, jnp.sqrt(error_power * alike * echo_power * alike)
    heard_power, echo_power, common, match, most_match = sums(
        [heard_power, echo_power, common, match, most_match], (1,)
    )
    correlation = jnp.abs(match) / (most_match + 10)  # A handful of bins proves nothing.
    return heard_power, echo_power, common, jnp.clip((correlation - 0.35) / 0.25, 0, 1)
