"""W of Joho and Mathis in every frequency bin of a stream: equation 9 for A4, and equation 10 for A5.

Its sensors are the beams of `start`, so it starts as the identity. `learner` turns blocks of frames into the filters
that `filters` applies to every frame. On an instantaneous mixture the bins are so many more samples for one W.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, SILENT_POWER, TINY, talker_channels
from edge_bss.kernels.joho import updates
from edge_bss.kernels.joho.start import Beams, axes
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex, concatenate, where
from edge_bss.kernels.linalg.matrices import diagonal, identity, product, solve, times_adjoint
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.mixture import first_live, in_use

COVARIANCE_WEIGHT = 0.01  # Of the newest block.
SCORE_BANDS = 8
SCORE_FLOOR = 0.1
REVERBERANT_SHARE = 0.9  # Of the beams' coherence, which no W can remove without harm.
RETURN = 1.0  # How fast W returns to its start, against how fast it learns.
LARGEST_STEP = 0.1  # The norm of a row of mu D.
LARGEST_GAINS = (100.0, 2.0)  # From the sensors to an output: of an instantaneous mixture, and in a room.
POOLED_STEPS = 10.0  # How much larger a step all the bins together can take.
SENSOR_NOISE = 1e-5  # Assumed at each sensor, which bounds W where they hold fewer signals than it has outputs.

Filters = Shared[Float[Complex, "outputs signals bins"]]  # To the voice, and then to each talker.


class State(NamedTuple):
    demixing: Float[Complex, "size size bins"]  # W
    covariance: Float[Array, "signals signals bins"]
    filled: Float[Array, "1"]  # How far the covariance's memory has.


class Learnt(NamedTuple):
    filters: Filters


class Filtered(NamedTuple):
    separated: Float[Array, "2 outputs bins"]


def learner(mics: int, equalised: int, frames: int) -> Program:
    blind, sizes = talker_channels(mics), axes(mics, equalised)
    start = identity(sizes["size"])

    def step(
        state: State,
        *,
        block: Float[Array, "2 signals frames bins"],
        beams: Beams,
        counted: Float[Array, "size"],
        live: Float[Array, "mics"],
        instantaneous: Float[Array, ""],
        mu: Float[Array, ""],
    ) -> tuple[State, Learnt]:
        """Only the rows and columns of the sources that are `counted` take a step."""
        signals = Complex.from_planes(block)
        heard = signals[:mics].power().sum() > SILENT_POWER
        filled = state.filled + COVARIANCE_WEIGHT * heard * (1 - state.filled)
        weight = COVARIANCE_WEIGHT * heard / (filled + TINY)
        covariance = (1 - weight) * state.covariance + hermitian.outer_sum(signals, weight / frames, 1)

        used = (beams.used[:, None] * beams.used)[..., None]
        demixing = (state.demixing - start) * used + start
        outputs = product(demixing, product(beams.filters, signals))
        known = signals[mics:] * jax.lax.rsqrt(diagonal(covariance)[mics:, None] + TINY)
        scores = _scores(outputs[:blind])
        error = updates.correlation_error(outputs, scores, known)
        error += _reverberation(beams.coherence, scores, outputs[:blind])
        error -= times_adjoint(demixing, demixing) * SENSOR_NOISE
        pooled = Complex.of(error.re.mean(-1, keepdims=True) * POOLED_STEPS)
        error = where(instantaneous > 0, pooled, error * (counted[:, None] * counted)[..., None]) * used

        mu *= heard
        row_steps = jnp.minimum(mu, LARGEST_STEP * jax.lax.rsqrt(error.power().sum(1) + 1e-12))
        # References scaled to unit power make equation 11 the identity.
        demixing = updates.inversion_lemma_step(demixing, error, row_steps[:, None])
        demixing -= (demixing - start) * (jnp.minimum(RETURN * mu, 0.5) * (1 - instantaneous))

        scales = _scales(demixing, beams.levels, jnp.where(instantaneous > 0, *LARGEST_GAINS))
        talkers = product(demixing[:blind], beams.filters) * scales[:blind, None]
        voice = in_use(Complex.of(first_live(live)[None, :, None] * jnp.ones(BINS)), live)
        voice = voice.map(lambda plane: jnp.pad(plane, ((0, 0), (0, equalised), (0, 0))))
        return State(demixing, covariance, filled), Learnt(concatenate([voice, talkers], 0))

    return Program(step, {"demixing.re": start}, mics=mics, outputs=blind + 1, frames=frames, **sizes)


def filters(mics: int, equalised: int) -> Program:
    def step(*, frame: Float[Array, "2 signals bins"], filters: Filters) -> Filtered:
        return Filtered(product(filters, Complex.from_planes(frame)[:, None])[:, 0].planes())

    return Program(step, outputs=talker_channels(mics) + 1, **axes(mics, equalised))


def _scores(outputs: Float[Complex, "blind frames bins"]) -> Float[Complex, "blind frames bins"]:
    """g(u) for a Gaussian source whose variance changes from frame to frame, and is much the same across a band."""
    by_band = bands.split(outputs.power(), SCORE_BANDS)
    variances = bands.joined(0.9 * by_band.mean(-1, keepdims=True) + 0.1 * by_band)
    return outputs * (2 / (variances + SCORE_FLOOR))


def _reverberation(coherence: Complex, scores: Complex, outputs: Complex) -> Complex:
    """The part of g(u) u^H that is due to the room, which every beam hears, and not to a wrong W."""
    size, blind = coherence.shape[0], scores.shape[0]
    spreads = jnp.sqrt(scores.power().mean(1)[:, None] * outputs.power().mean(1)) * (1 - identity(blind))
    return coherence * jnp.pad(REVERBERANT_SHARE * spreads, ((0, size - blind), (0, size - blind), (0, 0)))


def _scales(demixing: Complex, levels: Array, largest_gain: Array) -> Complex:
    """What makes the outputs add up to the talk at the first mic, unless W is so near to singular as to blast."""
    scales = solve(demixing.swapaxes(0, 1), Complex.of(levels[:, None]), pivoting=True)[:, 0]
    most = largest_gain**2 * (levels**2).sum(0)
    return scales * jnp.sqrt(most / (jnp.maximum(scales.power() * demixing.power().sum(1), most) + TINY))
