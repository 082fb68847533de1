"""Subtracts the predicted echo from one frame, never making it louder, and estimates what is left."""

import jax
import jax.numpy as jnp

from edge_bss.dimensions import BINS
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Program, Shape

TINY = 1e-30
_OVERFLOWING = 1e25
_ENVELOPE_DECAY = 0.7  # Of power, per hop: about that of a living room.
_DISTORTION = 0.03  # The share of the echo's envelope that is spread over all bins.
_MOST_GROWTH = 0.08  # The share of its power by which a frame may come out louder than the mic.


def sums(terms: list[jax.Array], axes: tuple[int, ...]) -> list[jax.Array]:
    """Several sums in one pass."""
    zeros = [jnp.zeros((), jnp.float32)] * len(terms)
    return list(jax.lax.reduce(terms, zeros, lambda a, b: [p + q for p, q in zip(a, b, strict=True)], axes))


def frame_shapes(mics: int, references: int, taps: int) -> list[Shape]:
    """The planes of the weights, those of the reference's history (newest frame first), and the mics' spectra."""
    weights, history = (mics, taps * references, BINS), (taps * references, BINS)
    return [weights, weights, history, history, (2, mics, BINS)]


def cancel(mics: int, references: int, taps: int) -> Program:
    """After `frame_shapes` come the residual echo's two parts, each as a share of an envelope, and the envelopes.

    The envelopes are recent powers: the reference's, and the prediction's for the first mic. They are returned
    updated, after the prediction and before the echo-free spectra and the residual echo's power.
    """

    def step(removed: jax.Array, *inputs: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        weights, history, spectra = Complex(*inputs[:2]), Complex(*inputs[2:4]), inputs[4]
        unlearnt, unmodelled, reference_envelope, echo_envelope = inputs[5:]
        heard, echo = Complex.from_planes(spectra), (weights * history).sum(1)
        heard_power, echo_power, common, wrong = _compare(heard, echo)

        # The largest share of the prediction that leaves the frame hardly louder. But a talker and the echo now and
        # then cancel each other, and then the right output is louder: a filter that has lately worked may go ahead.
        # A prediction that looks wrong gets only the share that leaves the frame quietest.
        allowed = _MOST_GROWTH * heard_power + jnp.maximum(removed, 0)
        best = common / (echo_power + TINY)
        share = jnp.minimum(best + (1 - wrong) * jnp.sqrt(best * best + allowed / (echo_power + TINY)), 1)[:, None]
        echo_planes = jnp.where(jnp.arange(2)[:, None, None] == 0, echo.re, echo.im)
        sane = (echo_power < _OVERFLOWING)[:, None] & (share > 0)
        echo_free = jnp.where(sane, spectra - share * echo_planes, spectra)

        reference_envelope = _ENVELOPE_DECAY * reference_envelope + sum(history[n].power() for n in range(references))
        echo_envelope = _ENVELOPE_DECAY * echo_envelope + echo[0].power() + _DISTORTION / BINS * echo_power[0]
        mispredicted = wrong[0] * jnp.minimum((heard[0] - echo[0]).power(), echo_envelope)
        residual = unlearnt * reference_envelope + unmodelled * echo_envelope + mispredicted
        residual = jnp.where(residual < _OVERFLOWING, residual, 0)
        removed = 0.85 * removed + 0.15 * (2 * common - echo_power)
        return removed, [echo.re, echo.im, reference_envelope, echo_envelope, echo_free, residual]

    return Program(step, jnp.zeros(mics), [*frame_shapes(mics, references, taps), *[(BINS,)] * 4], data_tiling=False)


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
