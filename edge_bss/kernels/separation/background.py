"""What the room sounds like apart from its talkers, and which parts of a second stand out from that."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import SEPARATOR_FRAMES, SILENT_POWER
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.noise_floor import FLOOR_SECONDS, UNSEEN, track_floor
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation.mixture import directions_and_power, in_use

QUIET_OVER_FLOOR = 7.0
NOISE_LOADING = 1e-4
TRUSTED_SNR = 20.0
NOISE_EXCESS = 1.5
NOISE_MEMORY = 0.75  # Per second.
REVERBERATION_MEMORY = 0.9
SPEECH_OVER_NOISE = 2.0
SPEECH_OVER_RESIDUAL = 3.0


class Background(NamedTuple):
    minima: Float[Array, "floor_seconds bins"]
    noise_sum: Float[Array, "mics mics bins"]
    noise_frames: Float[Array, "bins"]
    reverberation_sum: Float[Array, "mics mics bins"]
    last_power: Float[Array, "bins"]


class Observed(NamedTuple):
    whitener: Float[Array, "mics mics bins"]  # Under it, steady noise has a power of 1.
    noise: Float[Array, "mics mics bins"]
    reverberation: Float[Array, "mics mics bins"]  # With trace 1.
    speech: Float[Array, "frames bins"]  # Each point's share of it.


def _smoothed(power: jax.Array) -> jax.Array:
    """The mean over five frames and three bins."""
    for axis, reach in ((0, 2), (1, 1)):
        padded = jnp.pad(power, [(reach, reach) if index == axis else (0, 0) for index in range(2)])
        size = power.shape[axis]
        terms = np.convolve(np.ones(size, np.float32), np.ones(2 * reach + 1, np.float32), "same")
        total = sum(jax.lax.slice_in_dim(padded, start, start + size, axis=axis) for start in range(2 * reach + 1))
        power = jnp.divide(total, np.expand_dims(terms, 1 - axis))
    return power


def _track_noise(state: Background, power: jax.Array, directions: jax.Array) -> tuple[Background, jax.Array]:
    """Minimum statistics only choose the quiet points, whose mean is then nearly free of bias."""
    smoothed = _smoothed(power)
    minima, floor = track_floor(state.minima, smoothed)
    ceiling = QUIET_OVER_FLOOR * floor
    quiet = smoothed < ceiling
    kept = NOISE_MEMORY * jnp.minimum(
        1, ceiling * state.noise_frames / (hermitian.trace(state.noise_sum) + SILENT_POWER)
    )
    noise_sum = kept * state.noise_sum + weighted_sum(jnp.where(quiet, power, 0)[:, None, None], directions, 0)
    quiet_frames = quiet.sum(0)
    noise_frames = NOISE_MEMORY * state.noise_frames + quiet_frames
    # The first seconds' floor may be speech, unless nearly everything lies on it.
    seconds_seen = (minima[:, 0] < UNSEEN).mean()
    certainty = jnp.maximum(seconds_seen, (quiet_frames.mean() / len(power)) ** 2) ** 2
    state = state._replace(minima=minima, noise_sum=noise_sum, noise_frames=noise_frames)
    return state, noise_sum * (certainty / (noise_frames + 1e-6))


def _noise_for_filter(noise: jax.Array, power: jax.Array, live: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The matrix under which steady noise has a power of 1, and the covariance that the filter should remove."""
    noise_power = hermitian.trace(noise) + SILENT_POWER
    loading = identity(len(live)) * jnp.where(live, NOISE_LOADING, 1)[:, None]
    whitener, _ = hermitian.invert(noise / noise_power + loading)
    # Where people never pause, the quietest points are their reverberation. Speech far above them gives that away.
    trust = NOISE_EXCESS / (1 + power.mean(0).sum() / (TRUSTED_SNR * noise_power.sum()))
    return whitener / (noise_power * jnp.maximum(live.sum(), 1)), noise * trust


def step(
    state: Background,
    *,
    spectra: Float[Array, "frames 2 mics bins"],
    residual: Float[Array, "frames bins"],
    live: Float[Array, "mics"],
) -> tuple[Background, Observed]:
    directions, power = directions_and_power(in_use(Complex(spectra[:, 0], spectra[:, 1]), live))
    state, noise = _track_noise(state, power, directions)
    noise *= (live[:, None] * live)[..., None]
    unwanted = SPEECH_OVER_NOISE * hermitian.trace(noise) + SPEECH_OVER_RESIDUAL * live.sum() * residual + SILENT_POWER
    speech = jnp.maximum(1 - unwanted / power, 0)

    # A decay is mostly the room.
    rise = 1 - jnp.concatenate([state.last_power[None], power[:-1]]) / power
    decays = weighted_sum(jnp.where(rise < 0, speech + 0.01, 0)[:, None, None], directions, 0)
    state = state._replace(
        reverberation_sum=REVERBERATION_MEMORY * state.reverberation_sum + decays, last_power=power[-1]
    )
    reverberation = state.reverberation_sum / (hermitian.trace(state.reverberation_sum) + SILENT_POWER)
    return state, Observed(*_noise_for_filter(noise, power, live), reverberation, speech)


def observe(mics: int) -> Program:
    sizes = {"frames": SEPARATOR_FRAMES, "floor_seconds": FLOOR_SECONDS}
    return Program(step, {"minima": UNSEEN}, mics=mics, **sizes)
