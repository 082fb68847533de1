"""The separator's fast path: a multichannel Wiener filter that changes with every frame.

In the local Gaussian model of Duong, Vincent and Gribonval (2010), class k has covariance v_k R_k in a bin, and its
image at the mics is estimated from the mixture x and the noise's covariance N as

    y_k = v_k R_k (sum of v_j R_j + N)^-1 x

The slow path gives R_k: how each talker sounds across the mics. This estimates v_k: how loud each one is, now. In place
of their EM, it shares out the bin's power by the posteriors of `mixture`, with priors from the recent past.
The classes are the talkers and then the stranger; steady noise and residual echo are what the voice leaves out.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.mixture import directions_and_power, likelihoods, normalised

# Memories are per frame of 32 ms. All of these were tuned in simulated rooms.
ACTIVITY_MEMORY = 0.7
EVIDENCE_MEMORY = 0.4
RECENT_MEMORY = 0.3
HABIT_MEMORY = 0.99
VARIANCE_MEMORY = 0.6
SPEECH_MEMORY = 0.6
# Floors let a class come back after silence.
ACTIVITY_FLOOR = 0.2
EVIDENCE_FLOOR = 0.02
RECENT_FLOOR = 0.05
HABIT_FLOOR = 0.05
SHARE_FLOOR = 0.01
SPEECH_FLOOR = 0.02
BLUR_BANDS = 4.0
WHOLE_FRAME_SHARE = 0.1
# The estimates of noise and residual echo are means, so speech has to stand above them by some margin.
OVER_NOISE = 1.3
OVER_RESIDUAL = 4.0
GATE_OVER_RESIDUAL = 30.0
RESIDUAL_EXCESS = 2.0
LARGEST_RATIO = 25.0


class Levels(NamedTuple):
    """Who has been loud, from the broadest view to the narrowest."""

    activity: Float[Array, "classes"]
    evidence: Float[Array, "classes bands"]
    habit: Float[Array, "classes bins"]  # Power over seconds, which holds each voice's pitch range.
    recent: Float[Array, "classes bins"]  # Power of the last frames, which the room prolongs.
    variances: Float[Array, "classes bins"]
    speech_power: Float[Array, "bins"]


class Separated(NamedTuple):
    separated: Float[Array, "2 classes bins"]  # The voice and then each talker, as at the first live mic.
    prominence: Float[Array, ""]


class Detected(NamedTuple):
    prominence: Float[Array, ""]


def _average(old: jax.Array, new: jax.Array, memory: float) -> jax.Array:
    return memory * old + (1 - memory) * new


class Frame(NamedTuple):
    """What one frame holds, before anything is known of its talkers."""

    directions: jax.Array
    power: jax.Array
    noise_share: jax.Array  # Of the power. It is small wherever the sound comes from elsewhere than the noise.
    echo_share: jax.Array

    @staticmethod
    def of(spectra: jax.Array, residual: jax.Array, whitener: jax.Array, live: jax.Array) -> "Frame":
        directions, power = directions_and_power(Complex.from_planes(spectra), live)
        over_noise = hermitian.inner(whitener, directions) * power
        # Without a whitener, as in the first second, nothing is noise; digital silence is all noise.
        noise_share = jnp.where(over_noise > 0, 1 / (over_noise + SILENT_POWER), SILENT_POWER / power)
        return Frame(directions, power, noise_share, live.sum() * residual / power)

    def prominence(self) -> jax.Array:
        """The most that any two bands stand above noise and echo. No single bin can carry them."""
        ratios = jnp.minimum(1 / (self.noise_share + GATE_OVER_RESIDUAL * self.echo_share), LARGEST_RATIO)
        return ratios.reshape(-1, 2 * bands.BAND_BINS).mean(1).max()


def _shares(
    state: Levels, likely: jax.Array, power: jax.Array, speech: jax.Array, odds: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Each class's share of each bin, with the new activity and evidence."""
    frame_priors = normalised(odds * (state.activity + ACTIVITY_FLOOR))[:, None]
    evidence = bands.pool(normalised(likely * frame_priors) * speech**2)
    activity = _average(state.activity, normalised(evidence.sum(1)), ACTIVITY_MEMORY)
    evidence = _average(
        state.evidence, evidence @ bands.blur(bands.BANDS, BLUR_BANDS, WHOLE_FRAME_SHARE), EVIDENCE_MEMORY
    )
    priors = bands.spread(normalised(evidence) + EVIDENCE_FLOOR * frame_priors)
    priors *= jnp.sqrt(normalised(state.habit) + HABIT_FLOOR)
    priors *= (state.recent + RECENT_FLOOR * power) / (state.recent.sum(0) + power)
    return normalised(likely * priors) + SHARE_FLOOR * normalised(priors), activity, evidence


def step(
    state: Levels,
    *,
    spectra: Float[Array, "2 mics bins"],
    residual: Float[Array, "bins"],
    whitener: Float[Array, "mics mics bins"],
    live: Float[Array, "mics"],
    noise: Float[Array, "mics mics bins"],
    covariances: Float[Array, "classes mics mics bins"],
    inverses: Float[Array, "classes mics mics bins"],
    first_rows: Float[Array, "2 classes mics bins"],
    odds: Float[Array, "classes"],
) -> tuple[Levels, Separated]:
    mics = len(live)
    frame = Frame.of(spectra, residual, whitener, live)
    power = frame.power
    distances = hermitian.inner(inverses, frame.directions)
    speech = jnp.maximum(1 - OVER_NOISE * frame.noise_share - OVER_RESIDUAL * frame.echo_share, 0)
    shares, activity, evidence = _shares(state, likelihoods(distances, min(mics + 3, 6)), power, speech, odds)
    sizes = hermitian.trace(covariances)
    variances = _average(state.variances, shares * power, VARIANCE_MEMORY)
    speech_power = _average(state.speech_power, (speech + SPEECH_FLOOR) * power, SPEECH_MEMORY)
    gains = normalised(variances) * speech_power / sizes

    # Residual echo has no model of its own; the room's reverberation is the nearest.
    total = hermitian.weighted_sum(gains[:, None, None], covariances, 0) + noise
    total += RESIDUAL_EXCESS * live.sum() * residual / sizes[-1] * covariances[-1]
    size = hermitian.trace(total) + SILENT_POWER
    inverse, _ = hermitian.invert(total / size + identity(mics) * jnp.where(live, 1e-7, 1)[:, None])
    solved = hermitian.times(inverse, Complex.from_planes(spectra) * (live[:, None] / size))
    images = ((Complex.from_planes(first_rows) * solved).sum(1) * gains).planes()
    # Unless the frame as a whole is a stranger's, what looks like one is the reverberation of those who talk.
    talkers = images[:, :-1] + activity[:-1, None] * images[:, -1:]
    separated = jnp.concatenate([images.sum(1, keepdims=True), talkers], axis=1)

    # Relative to the moment's level, so that a slammed door is not remembered for a minute.
    habit = _average(state.habit, shares * (power * speech / (variances.sum() + SILENT_POWER)), HABIT_MEMORY)
    recent = _average(state.recent, shares * power, RECENT_MEMORY)
    return Levels(activity, evidence, habit, recent, variances, speech_power), Separated(separated, frame.prominence())


def detect_step(
    *,
    spectra: Float[Array, "2 mics bins"],
    residual: Float[Array, "bins"],
    whitener: Float[Array, "mics mics bins"],
    live: Float[Array, "mics"],
) -> Detected:
    """The prominence alone, which is all that an empty room needs."""
    return Detected(Frame.of(spectra, residual, whitener, live).prominence())


def detect(mics: int) -> Program:
    return Program(detect_step, mics=mics)


def separate(mics: int, talkers: int) -> Program:
    return Program(step, mics=mics, classes=talkers + 1, bands=bands.BANDS)
