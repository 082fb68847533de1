"""The known sources of a stream: equations 4 and 5 in every bin, with a column of H for each tap of each reference.

The paper's eta is one number, for white sources of unit power. Here each element of H has a step of its own, which is
large while that element is unknown and small wherever the talkers are loud.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER
from edge_bss.kernels.joho import updates
from edge_bss.kernels.linalg.complex import Complex, concatenate, sums
from edge_bss.kernels.program import Program, Shared

LEVEL_MEMORY = 0.98  # Per block.
TAP_DECAY = 0.6  # Of the power that is expected of a tap, from the third on.
EXPECTED_WEIGHT, LEARNT_WEIGHT = 5.0, 40.0  # In a step, of a tap's expected power and of the power that it has learnt.
FORGETTING = 1e-4  # Per block.
COMEBACK_MEMORY = 0.85
HASTE = 8.0  # Only a small part of what is wrong with H shows as its own estimate in the error.
CHANCE_SHARE = 0.04  # So much shows by chance.
LEAST_POINTS = 30  # An echo in fewer bins and frames says little of whether H is wrong.

Canceller = Shared[Float[Complex, "mics lags bins"]]  # H. `lags` counts each tap of each reference, newest first.
History = Shared[Float[Complex, "rows bins"]]  # The references' last frames, in the same order.


class Cancelled(NamedTuple):
    errors: Float[Array, "2 mics bins"]
    echo_free: Float[Array, "2 mics bins"]  # The same, unless the estimate of the echo is far louder than the mics.


class Progress(NamedTuple):
    unknown: Float[Array, "lags bins"]  # How much of each tap is still to be learnt: 1 at first.
    heard_power: Float[Array, "bins"]
    reference_power: Float[Array, "bins"]
    comeback: Float[Array, "2"]  # A running mean: in a single block, a talker can look like the echo.


class Adapted(NamedTuple):
    canceller: Canceller


def cancel(mics: int, references: int, taps: int, hops: int) -> Program:
    """One frame. The history is long enough for a block of `hops`."""
    lags = taps * references

    def step(*, spectra: Float[Array, "2 mics bins"], canceller: Canceller, history: History) -> Cancelled:
        heard = Complex.from_planes(spectra)
        errors = updates.cancel(heard[:, None], canceller, history[:lags, None])[:, 0]
        echo = heard - errors
        heard_power, echo_power = sums([heard.power(), echo.power()], (0, 1))
        share = jnp.minimum(1, jnp.sqrt((4 * heard_power + SILENT_POWER) / (echo_power + SILENT_POWER)))
        return Cancelled(errors.planes(), (heard - echo * share).planes())

    return Program(step, mics=mics, lags=lags, rows=lags + (hops - 1) * references)


def adapt(mics: int, references: int, taps: int, hops: int) -> Program:
    """One block, from every second frame of it, newest first."""
    lags = taps * references
    decay = np.repeat(TAP_DECAY ** np.maximum(np.arange(taps) - 1, 0), references).astype(np.float32)[:, None]

    def step(
        state: Progress,
        *,
        spectra: Float[Array, "2 mics frames bins"],
        errors: Float[Array, "2 mics frames bins"],
        canceller: Canceller,
        history: History,
        live: Float[Array, "mics"],
        eta: Float[Array, ""],
    ) -> tuple[Progress, Adapted]:
        heard, error = (
            Complex.from_planes(planes * live[:, None, None]) for planes in (spectra, errors)
        )  # To judge by.
        known = concatenate([history[age * references :][:lags, None] for age in range(0, hops, 2)], 1)
        known_power, error_power = known.power(), error.power().sum(0)
        heard_power = LEVEL_MEMORY * state.heard_power + heard.power().sum((0, 1))
        reference_power = LEVEL_MEMORY * state.reference_power + known_power[: 2 * references].sum((0, 1)) / 2
        coupling = heard_power / (reference_power + 0.01 * reference_power.mean() + SILENT_POWER)
        learnt = (canceller.power() * live[:, None, None]).sum(0)

        comeback = COMEBACK_MEMORY * state.comeback + (1 - COMEBACK_MEMORY) * _comeback(heard - error, error)
        unknown = jnp.maximum(state.unknown, HASTE * ((comeback**2).sum() - CHANCE_SHARE).clip(0, 0.5))
        by_tap = eta * unknown * (EXPECTED_WEIGHT * decay * coupling + LEARNT_WEIGHT * learnt)
        # The first term keeps the step under that of normalised LMS, whatever eta is.
        by_frame = 1 / ((by_tap[:, None] * known_power).sum((0, 1)) + _blurred(error_power) + SILENT_POWER)
        canceller = updates.lms_step(canceller, Complex.from_planes(errors) * by_frame, known, by_tap)

        unknown *= 1 - jnp.minimum(by_tap * (known_power * by_frame).sum(1), 0.5)
        unknown += FORGETTING * (1 - unknown)
        return Progress(unknown, heard_power, reference_power, comeback), Adapted(canceller)

    return Program(step, {"unknown": 1}, mics=mics, lags=lags, rows=lags + (hops - 1) * references, frames=hops // 2)


def _blurred(power: Float[Array, "frames bins"]) -> Float[Array, "frames bins"]:
    padded = jnp.pad(power, ((0, 0), (1, 1)))
    return 0.6 * power + 0.2 * (padded[:, :-2] + padded[:, 2:])


def _comeback(echo: Float[Complex, "mics frames bins"], error: Float[Complex, "mics frames bins"]) -> Array:
    """How much of the estimated echo comes back in the error, as it does when the room or the volume has changed."""
    echo_power, shared = echo.power().sum(0), error.times_conjugate(echo).sum(0)
    alike = 1 / (echo_power + error.power().sum(0) + SILENT_POWER)
    real, imaginary, points = sums([shared.re * alike, shared.im * alike, echo_power * alike], (0, 1))
    return jnp.stack([real, imaginary]) / (points + LEAST_POINTS)
