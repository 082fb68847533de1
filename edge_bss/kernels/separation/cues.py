"""What the separator's network is told of a frame. Nothing here depends on the gain, nor on the array's shape."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER, TINY
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.rough import rough_log
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.classes import BANDS, STRANGER, Models
from edge_bss.kernels.separation.mixture import directions_and_power, likelihoods, normalised, standardised

CLASS_CUES, LIKELIHOOD_CUES, SHARED_CUES, BAND_CUES = 6, 3, 6, 8
# Memories are per frame of 32 ms. The network learns what to make of each.
DIRECTION_MEMORY = 0.93
POWER_MEMORIES = (0.2, 0.75)
LEVEL_MEMORY = 0.9
SETTLED_POINTS = 3.0  # How many recent points of a band outweigh the settled model.
RESIDUAL_MARGIN = 30.0  # Real loudspeakers leave more echo than the canceller can account for.
LARGEST_RATIO = 25.0


class Past(NamedTuple):
    sums: Float[Array, "classes mics mics bands"]  # Of the directions of the points that each class has lately led.
    powers: Float[Array, "2 classes bins"]  # What the room is still prolonging.
    level: Float[Array, "1"]


class Cues(NamedTuple):
    by_class: jax.Array  # [CLASS_CUES, classes, bins]. The first LIKELIHOOD_CUES are logarithms of likelihoods.
    shared: jax.Array  # [SHARED_CUES, bins]
    by_band: jax.Array  # [BAND_CUES, classes, BANDS]
    emphasis: jax.Array  # [BANDS, BAND_BINS], adding up to 1 in a band.


class Frame(NamedTuple):
    """What one frame holds, before anything is known of its talkers."""

    directions: jax.Array
    power: jax.Array
    noise_share: jax.Array  # Of the power. It is small wherever the sound comes from elsewhere than the noise.
    echo_share: jax.Array

    @staticmethod
    def of(x: Complex, residual: jax.Array, whitener: jax.Array, live: jax.Array) -> "Frame":
        directions, power = directions_and_power(x)
        over_noise = hermitian.inner(whitener, directions) * power
        # Without a whitener, as in the first second, nothing is noise; digital silence is all noise.
        noise_share = jnp.where(over_noise > 0, 1 / (over_noise + SILENT_POWER), SILENT_POWER / power)
        return Frame(directions, power, noise_share, live.sum() * residual / power)

    def prominence(self) -> jax.Array:
        """The most that any band stands above noise and echo. No single bin can carry it."""
        ratios = jnp.minimum(1 / (self.noise_share + RESIDUAL_MARGIN * self.echo_share), LARGEST_RATIO)
        return bands.split(ratios, BANDS).mean(1).max()


class Latest(NamedTuple):
    """A model of each class's last moments. It is coarser than the settled one, but follows a walker and a newcomer."""

    covariances: jax.Array  # [classes, mics, mics, BANDS]
    distances: jax.Array  # [classes, BANDS, BAND_BINS]: of the frame's directions.

    @staticmethod
    def of(past: Past, frame: Frame, models: Models, live: jax.Array) -> "Latest":
        covariances, inverses = standardised(past.sums + SETTLED_POINTS * models.band_covariances, live)
        distances = weighted_sum(inverses[..., None], bands.split(frame.directions, BANDS), (1, 2))
        return Latest(covariances, jnp.maximum(distances, 1e-6))


def _log(ratio: jax.Array, lowest: ArrayLike, highest: ArrayLike) -> jax.Array:
    return rough_log(jnp.clip(ratio, lowest, highest))


def _rise(past: Past, frame: Frame) -> jax.Array:
    """The share of each point that is new."""
    return frame.power / (frame.power + past.powers[0].sum(0))


def cues_of(past: Past, frame: Frame, latest: Latest, models: Models, exists: jax.Array, removed: jax.Array) -> Cues:
    """`removed` is the power of the echo that the canceller took out."""
    power, rise = frame.power, _rise(past, frame)
    distances = jnp.maximum(hermitian.inner(models.inverses, frame.directions), 1e-6)
    settled, moving = distances / distances[STRANGER], bands.joined(latest.distances) / distances[STRANGER]
    guesses = normalised(exists * likelihoods(settled * moving, 2))
    by_class = [
        -1.5 * _log(settled, 0.03, 100),
        -1.5 * _log(moving, 0.03, 100),
        *(_log(powers / power + 0.003, 0, 30) / 2 + 0.7 for powers in past.powers),
        models.habits,
        3 * guesses - 1,
    ]
    in_bands = bands.split(power, BANDS)
    band_powers = in_bands.mean(1, keepdims=True)
    shared = [
        _log(frame.noise_share, 1e-3, 10) / 2 + 1.5,
        _log(models.noise_power / power, 1e-3, 10) / 2 + 1.5,
        _log(1 + 300 * frame.echo_share, 1, 1e4) / 2,
        _log(1 + 3 * removed / power, 1, 1e5) / 3,
        4 * rise - 2,
        bands.joined(_log(in_bands / band_powers, 1e-3, 16)) / 2 + 0.5,
    ]
    emphasis = jnp.sqrt(in_bands / band_powers)
    emphasis /= emphasis.sum(1, keepdims=True)
    onsets = bands.split(4 * rise**3 * jnp.maximum(1 - 2 * frame.noise_share, 0), BANDS) * emphasis
    by_band = [
        *(weighted_sum(onsets, bands.split(cue, BANDS), -1) for cue in (*by_class[:2], by_class[-1])),
        *(weighted_sum(emphasis, bands.split(cue, BANDS), -1) for cue in by_class[:2]),
        _log(hermitian.trace(past.sums) + 1, 1, 1e3) / 2 - 1,
        _log(band_powers[:, 0] / (past.level + power.mean()), 1e-6, 100) / 3 + 1,
        _log(bands.pool(removed, BANDS).mean() / band_powers[:, 0] + 1, 1, 1e7) / 4,
    ]
    return Cues(jnp.stack(by_class), jnp.stack(shared), jnp.stack(jnp.broadcast_arrays(*by_band)), emphasis)


def remember(past: Past, frame: Frame, latest: Latest, images: jax.Array) -> Past:
    """From each class's image, `[2, classes, bins]`. Directions are weighed as in Tyler's (1987) estimator."""
    shares = normalised(Complex.from_planes(images).power())
    led = bands.split(shares**2 * _rise(past, frame), BANDS)
    weights = led / latest.distances
    weights *= led.sum(2, keepdims=True) / (weights.sum(2, keepdims=True) + TINY)
    sums = weighted_sum(weights[:, None, None], bands.split(frame.directions, BANDS), -1)
    memories = jnp.array(POWER_MEMORIES)[:, None, None]
    return Past(
        sums=DIRECTION_MEMORY * past.sums + sums,
        powers=memories * past.powers + (1 - memories) * (shares * frame.power + SILENT_POWER),
        level=LEVEL_MEMORY * past.level + (1 - LEVEL_MEMORY) * frame.power.mean(),
    )
