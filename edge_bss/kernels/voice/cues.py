"""What the voice network is told of each frame, and how far to trust each point of the spectrogram for its direction.

Nothing here depends on the gain.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER, TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.noise_floor import FLOOR_SECONDS, UNSEEN, track_floor
from edge_bss.kernels.program import Program
from edge_bss.kernels.voice import playback
from edge_bss.kernels.voice.grid import AXES, BANDS, BINS_HZ, DENSE_BINS, FRAMES, USED_BINS, band_means, used_bins

STEADINESS_LAGS = (0, 1, 3, 8)  # In frames. A voice's harmonics move on within them, and a note's do not.
PAST_FRAMES = max(STEADINESS_LAGS)
FLOOR_TO_MEAN = 2.2  # The least of many short averages of steady noise is this far under its mean.
RESIDUAL_MARGIN = 2  # Real loudspeakers leave more echo than the canceller can account for.
LOUDNESS_MEMORY = 0.7  # Per second.
SPEECH_BANDS = 24  # Up to 3.8 kHz.
PITCHES_HZ = np.geomspace(70, 420, 96)
_COMBS = np.cos(2 * np.pi * BINS_HZ[:DENSE_BINS, None] / PITCHES_HZ).astype(np.float32)


class Memory(NamedTuple):
    power: Float[Array, "2 used_bins"]
    ripple: Float[Array, "past_frames used_bins"]
    minima: Float[Array, "floor_seconds used_bins"]
    loudness: Float[Array, "2"]  # A running sum of the power, and of its weights.
    loudspeaker: playback.Memory


class Cues(NamedTuple):
    band_cues: Float[Array, "frames band_cues bands"]
    frame_cues: Float[Array, "frames frame_cues"]
    clarity: Float[Array, "2 frames used_bins"]  # Of each point. One set favours harmonics, the other onsets.
    harmonics: Float[Array, "frames dense_bins"]
    snr_db: Float[Array, "frames"]  # Of speech's bands over the background; about 0 in steady noise.


def _shifted(values: jax.Array, bins: int) -> jax.Array:
    return jnp.pad(values, ((0, 0), (max(bins, 0), max(-bins, 0))))[:, max(-bins, 0) :][:, :USED_BINS]


def _smooth(power: jax.Array, bins: int) -> jax.Array:
    padded = jnp.pad(power, ((0, 0), (bins // 2, bins // 2)))
    return sum((padded[:, shift : shift + USED_BINS] for shift in range(1, bins)), padded[:, :USED_BINS]) / bins


def _mean_power(spectra: Complex, live: jax.Array) -> jax.Array:
    return (spectra * live[:, None]).power().sum(1) / jnp.maximum(live.sum(), 1)


def _pitch_cues(harmonics: jax.Array) -> tuple[jax.Array, jax.Array]:
    """How well a comb of harmonics fits at each pitch, and the best comb in each bin."""
    fit = harmonics @ (_COMBS * np.linspace(15, 5, DENSE_BINS, dtype=np.float32)[:, None] / DENSE_BINS)
    best = fit.max(1, keepdims=True)
    choice = (jnp.maximum(fit, 0) / (best + 1e-3)) ** 16
    choice /= choice.sum(1, keepdims=True) + 1e-3
    pitch = (choice * np.linspace(-1, 1, len(PITCHES_HZ), dtype=np.float32)).sum(1, keepdims=True)
    cues = [band_means(jnp.maximum(fit, 0), 32) * 2, best, pitch, 2 * jnp.sqrt((fit**2).mean(1, keepdims=True))]
    return jnp.concatenate(cues, axis=1), choice @ _COMBS.T


def step(
    state: Memory,
    *,
    spectra: Float[Array, "frames 2 mics bins"],  # After the echo canceller.
    heard: Float[Array, "frames 2 mics bins"],  # Before it.
    residual: Float[Array, "frames bins"],
    reference: Float[Array, "frames reference_bins"],  # The power of what was sent to the loudspeakers.
    frame_mask: Float[Array, "frames"],
    live: Float[Array, "mics"],
) -> tuple[Memory, Cues]:
    left, heard_spectra = (Complex(used_bins(both[:, 0]), used_bins(both[:, 1])) for both in (spectra, heard))
    power = _mean_power(left, live) + TINY
    nearby = jnp.concatenate([state.power, _smooth(power, 3)])

    moments = nearby[2:].reshape(-1, 4, USED_BINS).mean(1)
    audible = (frame_mask[3::4, None] > 0) & (moments > 10 * TINY)  # Digital silence says nothing of the noise.
    minima, floor = track_floor(state.minima, jnp.where(audible, moments, UNSEEN))
    # Bands that hold nothing, as above 4 kHz in a file sampled at 8 kHz, must not be read for their leakage.
    noise = FLOOR_TO_MEAN * floor + 1e-7 * power.mean(1, keepdims=True) + TINY
    echo = RESIDUAL_MARGIN * used_bins(residual)
    gate = jnp.maximum(1 - 2 * (noise + echo) / power, 0)

    around, before = _smooth(power, 9), jnp.maximum(nearby[1:-1], nearby[:-2])
    prominence = 1 / ((1 + 3 * around / power) * (1 + 0.3 * before / power))
    clarity = jnp.stack([2.5 * gate * prominence, jnp.maximum(gate - before / power, 0)])

    ripple = jnp.concatenate([state.ripple, power / (power + around + TINY) - 0.44])
    harmonics = ripple[PAST_FRAMES:] * jnp.minimum(2 * gate + 0.2, 1)
    earlier = [ripple[PAST_FRAMES - lag :][:FRAMES] for lag in STEADINESS_LAGS]
    glide = _shifted(earlier[1], 1) - _shifted(earlier[1], -1)
    pitch_cues, comb = _pitch_cues(harmonics[:, :DENSE_BINS])
    patterns = [*earlier, glide, 0.3 * jnp.pad(comb, ((0, 0), (0, USED_BINS - DENSE_BINS)))]
    textures = [band_means(30 * harmonics * pattern) for pattern in patterns]

    level, noise, echo, removed = map(band_means, (power, noise, echo, _mean_power(heard_spectra - left, live)))
    loudness = LOUDNESS_MEMORY * state.loudness + jnp.stack([level.mean(1).sum(), frame_mask.sum()])
    usual = loudness[0] / (loudness[1] + 1e-3) + SILENT_POWER
    loudspeaker, playing, excess, following = playback.compare(state.loudspeaker, reference, level, level + removed)
    band_cues = [
        jnp.log(level / usual + 1e-6) / 3 + 1.3,
        jnp.log(jnp.clip(level / noise, 0.3, 1e5)) / 3,
        2 * band_means(gate),
        *textures,
        jnp.log(1 + jnp.minimum(30 * echo / level, 1e3)) / 3,
        jnp.log(1 + jnp.minimum(3 * removed / level, 1e5)) / 3,
        playing,
        excess,
    ]
    ratios = band_means(level, BANDS // 2) / band_means(noise + echo, BANDS // 2)
    memory = Memory(nearby[-2:], ripple[-PAST_FRAMES:], minima, loudness, loudspeaker)
    return memory, Cues(
        band_cues=jnp.stack(band_cues, axis=1),
        frame_cues=jnp.concatenate([pitch_cues, jnp.full((FRAMES, 1), following)], axis=1),
        clarity=clarity,
        harmonics=harmonics[:, :DENSE_BINS],
        snr_db=10 * jnp.log10(jnp.maximum(ratios[:, : SPEECH_BANDS // 2].mean(1), 1)),
    )


def second_cues(mics: int) -> Program:
    sizes = {"past_frames": PAST_FRAMES, "floor_seconds": FLOOR_SECONDS, **playback.AXES, **AXES}
    return Program(step, {"minima": UNSEEN}, mics=mics, **sizes)
