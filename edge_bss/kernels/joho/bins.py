"""A4 and A5 of Joho and Mathis in every frequency bin of a stream.

Speech in bins needs more than the paper's `updates`. Each bin is scaled by its running level, and a step's norm is
capped. To keep the outputs in one order, the score function spans all bins, and each bin also takes their mean step,
which moves no point of convergence. The outputs are scaled back to how the first mic hears them.

`learner` turns blocks of frames into the filters that `filters` applies to every frame.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, SILENT_POWER, talker_channels
from edge_bss.kernels.joho import updates
from edge_bss.kernels.linalg.complex import Complex, Numbers, concatenate
from edge_bss.kernels.linalg.matrices import adjoint, identity, product, solve, times_adjoint
from edge_bss.kernels.program import Program, Shared

LEVEL_WEIGHT = 0.02  # Of the newest block in the running levels.
COVARIANCE_WEIGHT = 0.005
SENSOR_NOISE = 1e-4  # Assumed at each mic, which bounds W where the mics hold fewer signals than it has outputs.
LARGEST_STEP = 0.1  # The norm of a row of mu D.
EARLY_SHARING = 4  # The extra weight of the bins' mean step, while the covariance's memory fills.

EchoFilters = Shared[Float[Complex, "mics channels bins"]]  # From the mics and references to each mic's echo.
TalkerFilters = Shared[Float[Complex, "talkers mics bins"]]  # From the mics less echo to each talker.


class Level(NamedTuple):
    mean: Float[Array, "bins"]
    weight: Float[Array, "bins"]


class State(NamedTuple):
    demixing: Float[Complex, "used used bins"]  # W, for scaled bins.
    canceller: Float[Complex, "mics cancelled bins"] | None  # H
    level: Level
    reference_level: Level
    covariance: Float[Complex, "observed observed bins"]  # Of the scaled input of W, and of the mics that W leaves out.
    covariance_weight: Float[Array, "bins"]


class Learnt(NamedTuple):
    echo_filters: EchoFilters
    talker_filters: TalkerFilters
    powers: Float[Array, "blind"]  # Of each talker in the block.


class Filtered(NamedTuple):
    separated: Float[Array, "2 outputs bins"]  # The voice, then the talkers.
    echo_free: Float[Array, "2 mics bins"]


def learner(structure: str, mics: int, references: int, frames: int) -> Program:
    equalised = references if structure == "a5" else 0
    blind = talker_channels(mics - equalised)
    used = blind + equalised  # Further mics are spare: they get echo cancellation only.

    def step(
        state: State, *, block: Float[Array, "2 channels frames bins"], mu: Float[Array, ""], eta: Float[Array, ""]
    ) -> tuple[State, Learnt]:
        demixing, canceller, level, reference_level, covariance, filled = state
        sensors, known = Complex.from_planes(block[:, :mics]), Complex.from_planes(block[:, mics:])
        if references:
            reference_level, reference_scale, _ = _scaling(reference_level, known)
        if canceller is not None:
            canceller *= _plausibility(sensors, product(canceller, known))
            sensors = updates.cancel(sensors, canceller, known)
            energy = (known * reference_scale).power().sum((0, 1))
            step_size = jnp.minimum(eta, 1 / (energy + 1)) * reference_scale**2
            canceller = updates.lms_step(canceller, sensors, known, step_size)

        sensors = sensors if equalised else sensors[:used]
        level, scale, loudness = _scaling(level, sensors)
        heard = loudness > 0
        sensors *= scale
        known = known * reference_scale if equalised else known[:0]
        outputs = product(demixing, sensors[:used])
        error = updates.correlation_error(outputs, _scores(outputs[:blind]), known)
        row_powers = jnp.concatenate([jnp.tile(loudness, (blind, 1)), known.power().mean(1)])
        error -= times_adjoint(demixing, demixing) * (SENSOR_NOISE * row_powers[:, None])
        error += error.sum(-1)[..., None] * ((1 + EARLY_SHARING * (1 - filled)) / BINS)
        row_steps = jnp.minimum(mu * heard, LARGEST_STEP * jax.lax.rsqrt(error.power().sum(1) + 1e-12))
        # References scaled to unit power make equation 11 the identity.
        demixing = updates.inversion_lemma_step(demixing, error, row_steps[:, None])

        correlation = updates.correlation(sensors, sensors)
        covariance, filled = _average(covariance, filled, correlation, COVARIANCE_WEIGHT * heard)
        blind_rows = _padded(demixing[:blind], columns=(0, mics - used))
        mixing = _mixing(blind_rows[:, : sensors.shape[0]], covariance)
        if equalised:
            echo = _padded(-product(mixing, blind_rows) + identity(mics), columns=(0, references))
        elif canceller is not None:
            echo = _padded(canceller, columns=(mics, 0))
        else:
            echo = Complex.of(jnp.zeros((mics, mics, BINS)))
        at_first_mic = mixing[0, :, None]
        talkers = _padded(at_first_mic * blind_rows, rows=(0, talker_channels(mics) - blind))
        powers = (at_first_mic * outputs[:blind] * jnp.sqrt(level.mean)).power().sum((1, 2))
        return State(demixing, canceller, level, reference_level, covariance, filled), Learnt(echo, talkers, powers)

    # The references' rows start at i, not 1. Equation 10 can take a real gain to the other sign only through infinity.
    is_blind = (np.arange(used) < blind)[:, None, None]
    start = {"demixing.re": identity(used) * is_blind, "demixing.im": identity(used) * ~is_blind}
    sizes = {"used": used, "blind": blind, "observed": mics if equalised else used, "cancelled": references - equalised}
    return Program(
        step, start, mics=mics, channels=mics + references, talkers=talker_channels(mics), frames=frames, **sizes
    )


def filters(mics: int, references: int) -> Program:
    def step(
        *, frame: Float[Array, "2 channels bins"], echo_filters: EchoFilters, talker_filters: TalkerFilters
    ) -> Filtered:
        signals = Complex.from_planes(frame)[:, None]
        sensors = signals[:mics]
        if references:
            estimate = product(echo_filters, signals)
            sensors -= estimate * _plausibility(sensors, estimate)
        separated = concatenate([sensors[:1], product(talker_filters, sensors)], 0)
        return Filtered(separated[:, 0].planes(), sensors[:, 0].planes())

    talkers = talker_channels(mics)
    return Program(step, mics=mics, channels=mics + references, talkers=talkers, outputs=talkers + 1)


def _average(mean: Numbers, filled: Array, value: Numbers, weight: Array) -> tuple[Numbers, Array]:
    """A running mean that is unbiased from its first term on, and how far its memory has filled."""
    filled += weight * (1 - filled)
    return mean + (value - mean) * (weight / jnp.maximum(filled, 1e-6)), filled


def _padded(matrix: Complex, rows: tuple[int, int] = (0, 0), columns: tuple[int, int] = (0, 0)) -> Complex:
    return matrix.map(lambda plane: jnp.pad(plane, (rows, columns, (0, 0))))


def _scaling(level: Level, signals: Complex) -> tuple[Level, Array, Array]:
    """Each bin's new level, the factor that takes it to 1, and this block's power after that: 0 in silence."""
    block_power = signals.power().mean((0, 1))
    heard = block_power > SILENT_POWER
    level = Level(*_average(level.mean, level.weight, block_power, LEVEL_WEIGHT * heard))
    scale = heard * jax.lax.rsqrt(level.mean + SILENT_POWER)
    return level, scale, block_power * scale**2


def _scores(outputs: Complex) -> Complex:
    """The sign function of a whole spectrum: u over its root mean square across the bins."""
    return outputs * jax.lax.rsqrt(outputs.power().mean(-1, keepdims=True) + 1e-12)


def _plausibility(sensors: Complex, echo: Complex) -> Array:
    """1, or the factor that shrinks an echo estimate far louder than the mics, as when H has fitted a faint hiss."""
    return jnp.minimum(1, jnp.sqrt((2 * sensors.power().sum() + SILENT_POWER) / (echo.power().sum() + SILENT_POWER)))


def _mixing(
    rows: Float[Complex, "outputs mics bins"], covariance: Float[Complex, "mics mics bins"]
) -> Float[Complex, "mics outputs bins"]:
    """How each mic hears each output, by least squares. For a square W this is its inverse."""
    shared = product(rows, covariance + SENSOR_NOISE * identity(rows.shape[1]))
    among_outputs = times_adjoint(shared, rows)
    return adjoint(solve(among_outputs * (1 + 1e-6 * identity(rows.shape[0])), shared))
