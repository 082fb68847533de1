"""A4 and A5 of Joho and Mathis in every frequency bin of a stream.

The updates are those of `joho`. Speech in bins needs more beside them. Each bin is scaled by its running level, and a
step's norm is capped. To keep the outputs in one order, the score function spans all bins, and each bin also takes
their mean step, which moves no point of convergence. The outputs are scaled back to how the first mic hears them.

`learner` turns blocks of frames into the filters that `filters` applies to every frame.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from edge_bss.dimensions import BINS, talker_channels
from edge_bss.kernels.joho import updates
from edge_bss.kernels.linalg.small_matrices import adjoint, identity, multiply, outer, power, product, solve
from edge_bss.kernels.program import Program

LEVEL_WEIGHT = 0.02  # Of the newest block in the running levels.
COVARIANCE_WEIGHT = 0.005
SENSOR_NOISE = 1e-4  # Assumed at each mic, which bounds W where the mics hold fewer signals than it has outputs.
LARGEST_STEP = 0.1  # The norm of a row of mu D.
EARLY_SHARING = 4  # The extra weight of the bins' mean step, while the covariance's memory fills.
SILENT_POWER = 1e-24


class Running(NamedTuple):
    """An average that is unbiased from its first term on."""

    mean: jax.Array
    weight: jax.Array

    def including(self, value: jax.Array, weight: jax.Array) -> "Running":
        total = self.weight + weight * (1 - self.weight)
        return Running(self.mean + weight / jnp.maximum(total, 1e-6) * (value - self.mean), total)


class State(NamedTuple):
    demixing: jax.Array  # W, for scaled bins.
    canceller: jax.Array | None  # H
    level: Running
    reference_level: Running | None
    covariance: Running  # Of the scaled input of W, and of the mics that W leaves out.


def learner(structure: str, mics: int, references: int, frames: int) -> Program:
    """Takes `[2, mics + references, frames, BINS]` and (mu, eta). Returns the filters, and each talker's power."""
    equalised = references if structure == "a5" else 0
    blind = talker_channels(mics - equalised)
    used = blind + equalised  # Further mics are spare: they get echo cancellation only.

    def step(state: State, block: jax.Array, settings: jax.Array) -> tuple[State, list[jax.Array]]:
        mu, eta = settings
        demixing, canceller, level, reference_level, covariance = state
        sensors, known = block[:, :mics], block[:, mics:]
        if reference_level is not None:
            reference_level, reference_scale, _ = _scaling(reference_level, known)
        if canceller is not None:
            canceller *= _plausibility(sensors, product(canceller, known))
            sensors = updates.cancel(sensors, canceller, known)
            energy = power(known * reference_scale).sum((0, 1))
            step_size = jnp.minimum(eta, 1 / (energy + 1)) * reference_scale**2
            canceller = updates.lms_step(canceller, sensors, known, step_size)

        sensors = sensors if equalised else sensors[:, :used]
        level, scale, loudness = _scaling(level, sensors)
        heard = loudness > 0
        sensors *= scale
        known = known * reference_scale if equalised else known[:, :0]
        outputs = product(demixing, sensors[:, :used])
        error = updates.correlation_error(outputs, _scores(outputs[:, :blind]), known)
        row_powers = jnp.concatenate([jnp.tile(loudness, (blind, 1)), power(known).mean(1)])
        error -= SENSOR_NOISE * row_powers[:, None] * outer(demixing, demixing)
        error += (1 + EARLY_SHARING * (1 - covariance.weight)) * error.mean(-1, keepdims=True)
        row_steps = jnp.minimum(mu * heard, LARGEST_STEP * jax.lax.rsqrt(power(error).sum(1) + 1e-12))
        # References scaled to unit power make equation 11 the identity.
        demixing = updates.inversion_lemma_step(demixing, error, row_steps[:, None])

        covariance = covariance.including(updates.correlation(sensors, sensors), COVARIANCE_WEIGHT * heard)
        blind_rows = jnp.pad(demixing[:, :blind], ((0, 0), (0, 0), (0, mics - used), (0, 0)))
        mixing = _mixing(blind_rows[:, :, : sensors.shape[1]], covariance.mean)
        if equalised:
            echo = jnp.pad(identity(2, mics) - product(mixing, blind_rows), ((0, 0), (0, 0), (0, references), (0, 0)))
        elif canceller is not None:
            echo = jnp.pad(canceller, ((0, 0), (0, 0), (mics, 0), (0, 0)))
        else:
            echo = jnp.zeros((2, mics, mics, BINS))
        at_first_mic = mixing[:, 0, :, None]
        talkers = multiply(at_first_mic, blind_rows)
        talkers = jnp.pad(talkers, ((0, 0), (0, talker_channels(mics) - blind), (0, 0), (0, 0)))
        powers = power(multiply(at_first_mic, outputs[:, :blind]) * jnp.sqrt(level.mean)).sum((1, 2))
        return State(demixing, canceller, level, reference_level, covariance), [echo, talkers, powers]

    observed = mics if equalised else used
    # The references' rows start at i, not 1. Equation 10 can take a real gain to the other sign only through infinity.
    eye = identity(2, used)
    start = State(
        demixing=jnp.tile(jnp.concatenate([eye[:, :blind], eye[::-1, blind:]], axis=1), BINS),
        canceller=jnp.zeros((2, mics, references, BINS)) if references and not equalised else None,
        level=Running(jnp.zeros(BINS), jnp.zeros(BINS)),
        reference_level=Running(jnp.zeros(BINS), jnp.zeros(BINS)) if references else None,
        covariance=Running(jnp.zeros((2, observed, observed, BINS)), jnp.zeros(BINS)),
    )
    return Program(step, start, [(2, mics + references, frames, BINS), (2,)], data_tiling=False)


def filters(mics: int, references: int) -> Program:
    """Takes a frame and the learner's two filters. Returns the voice and the talkers, then the mics less echo."""

    def step(_: tuple[()], frame: jax.Array, echo: jax.Array, talkers: jax.Array) -> tuple[tuple[()], list[jax.Array]]:
        sensors = frame[:, :mics, None]
        if references:
            estimate = product(echo, frame[:, :, None])
            sensors -= estimate * _plausibility(sensors, estimate)
        return (), [jnp.concatenate([sensors[:, :1], product(talkers, sensors)], axis=1)[:, :, 0], sensors[:, :, 0]]

    channels = mics + references
    return Program(
        step,
        (),
        [(2, channels, BINS), (2, mics, channels, BINS), (2, talker_channels(mics), mics, BINS)],
        data_tiling=False,
    )


def _scaling(level: Running, signals: jax.Array) -> tuple[Running, jax.Array, jax.Array]:
    """Each bin's new level, the factor that takes it to 1, and this block's power after that: 0 in silence."""
    block_power = power(signals).mean((0, 1))
    heard = block_power > SILENT_POWER
    level = level.including(block_power, LEVEL_WEIGHT * heard)
    scale = heard * jax.lax.rsqrt(level.mean + SILENT_POWER)
    return level, scale, block_power * scale**2


def _scores(outputs: jax.Array) -> jax.Array:
    """The sign function of a whole spectrum: u over its root mean square across the bins."""
    return outputs * jax.lax.rsqrt(power(outputs).mean(-1, keepdims=True) + 1e-12)


def _plausibility(sensors: jax.Array, echo: jax.Array) -> jax.Array:
    """1, or the factor that shrinks an echo estimate far louder than the mics, as when H has fitted a faint hiss."""
    return jnp.minimum(1, jnp.sqrt((2 * power(sensors).sum() + SILENT_POWER) / (power(echo).sum() + SILENT_POWER)))


def _mixing(rows: jax.Array, covariance: jax.Array) -> jax.Array:
    """How each mic hears each output, by least squares. For a square W this is its inverse."""
    shared = product(rows, covariance + SENSOR_NOISE * identity(2, rows.shape[2]))
    among_outputs = outer(shared, rows)
    return adjoint(solve(among_outputs * (1 + 1e-6 * identity(1, rows.shape[1])), shared))
