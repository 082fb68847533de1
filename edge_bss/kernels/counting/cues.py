"""What the pooled rule keeps of each second: where each point of the spectrogram came from, how far to trust that,
and how much each moment sounds like speech. Nothing here but the band levels depends on the gain."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import FRAME_SAMPLES, RATE_HZ, SECOND_FRAMES, TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import outer_sum
from edge_bss.kernels.noise_floor import FLOOR_SECONDS, UNSEEN, track_floor
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.rule import STREAM_BINS, STREAM_FRAMES_PER_S

FRAMES = STREAM_FRAMES_PER_S
SLOTS = FRAMES // 2  # The rule's unit of time is two frames, or 1/16 s.
GROUPS, BANDS, BAND_BINS = 5, 40, 8  # The groups end at 1.1, 2.1, 3.8, 5.8 and 7.8 kHz.
POINTS = 2 * BAND_BINS  # Of one band in one slot.
FIRST_BIN, DENSE_BINS = 6, 144  # Every bin from 94 Hz to 2.3 kHz, where harmonics are clear, then every other one.
USED_BINS = BANDS * BAND_BINS
LEVELS = BANDS // 2
CUES = LEVELS + 48
PAST_FRAMES = 4
FLOOR_TO_MEAN = 2.2  # The least of many short averages of steady noise is this far under its mean.
BINS_HZ = (FIRST_BIN + np.r_[:DENSE_BINS, DENSE_BINS : 2 * USED_BINS - DENSE_BINS : 2]) * RATE_HZ / FRAME_SAMPLES
PITCHES_HZ = np.geomspace(70, 420, 96)
AXES = {
    "bands": BANDS,
    "points": POINTS,
    "second_slots": SLOTS,
    "frames": FRAMES,
    "dense_bins": DENSE_BINS,
    "cues": CUES,
    "sawada_bins": STREAM_BINS,
}


class Memory(NamedTuple):
    power: Float[Array, "past_frames used_bins"]
    minima: Float[Array, "floor_seconds used_bins"]


class Cues(NamedTuple):
    directions: Float[Array, "2 mics bands points second_slots"]  # The mics' values, scaled to unit length.
    weights: Float[Array, "2 bands points second_slots"]  # One set favours harmonics, the other onsets.
    covariances: Float[Array, "2 mics mics bands second_slots"]  # Of the directions under each set of weights.
    harmonics: Float[Array, "second_slots dense_bins"]
    sound: Float[Array, "second_slots cues"]  # The logarithms of LEVELS powers, then cues that have no unit.
    snr_db: Float[Array, "second_slots"]  # Of speech's band over the background; 0 in steady noise.
    sawada_spectra: Float[Array, "frames 2 mics sawada_bins"]
    frame_mask: Float[Array, "frames"]


def _used_bins(values: jax.Array) -> jax.Array:
    dense_end = FIRST_BIN + DENSE_BINS
    sparse = values[..., dense_end : dense_end + 2 * (USED_BINS - DENSE_BINS) : 2]
    return jnp.concatenate([values[..., FIRST_BIN:dense_end], sparse], axis=-1)


def _used_frames(values: jax.Array) -> jax.Array:
    return jnp.concatenate([values[::2], values[-1:]])


def _smooth(power: jax.Array, bins: int) -> jax.Array:
    padded = jnp.pad(power, ((0, 0), (bins // 2, bins // 2)))
    return sum((padded[:, shift : shift + USED_BINS] for shift in range(1, bins)), padded[:, :USED_BINS]) / bins


def _pool(values: jax.Array, parts: int) -> jax.Array:
    """`[..., FRAMES, bins]` to the means `[..., SLOTS, parts]`."""
    pairs = (values[..., ::2, :] + values[..., 1::2, :]) / 2
    return pairs.reshape(*pairs.shape[:-1], parts, -1).mean(-1)


def _by_band(values: jax.Array) -> jax.Array:
    """`[FRAMES, a, b, USED_BINS]` to `[a, b, BANDS, POINTS, SLOTS]`."""
    _, first, second, _ = values.shape
    split = values.reshape(SLOTS, 2, first, second, BANDS, BAND_BINS)
    return split.transpose(2, 3, 4, 1, 5, 0).reshape(first, second, BANDS, POINTS, SLOTS)


def _pitch_cues(harmonics: jax.Array) -> jax.Array:
    """`[SLOTS, 3]`: how well the best comb of harmonics fits, how well combs fit at all, and the best one's pitch."""
    combs = np.cos(2 * np.pi * BINS_HZ[:DENSE_BINS, None] / PITCHES_HZ) * np.linspace(1.5, 0.5, DENSE_BINS)[:, None]
    fit = harmonics @ (combs * 10 / DENSE_BINS).astype(np.float32)
    peaks = jnp.maximum(fit, 0) ** 4
    pitch = (peaks * np.linspace(-1, 1, len(PITCHES_HZ), dtype=np.float32)).sum(1) / (peaks.sum(1) + 1e-3)
    return _pool(jnp.stack([fit.max(1), jnp.sqrt((fit**2).mean(1)), pitch], axis=1), 3)


def second_cues(mics: int) -> Program:
    def step(
        state: Memory,
        *,
        spectra: Float[Array, "second_frames 2 mics bins"],
        residual: Float[Array, "second_frames bins"],
        frames: Float[Array, ""],  # How many hold audio.
        live: Float[Array, "mics"],
    ) -> tuple[Memory, Cues]:
        frame_mask = (_used_frames(jnp.arange(SECOND_FRAMES)) < frames).astype(jnp.float32)
        all_spectra = _used_frames(spectra)
        spectra = _used_bins(all_spectra) * live[:, None]
        summed = Complex(spectra[:, 0], spectra[:, 1]).power().sum(1) + TINY
        power = summed / jnp.maximum(live.sum(), 1)
        recent = jnp.concatenate([state.power, power])
        nearby = _smooth(recent, 3)

        moments = nearby[PAST_FRAMES:].reshape(-1, 4, USED_BINS).mean(1)
        heard = (frame_mask[3::4, None] > 0) & (moments > 10 * TINY)  # Digital silence says nothing of the noise.
        minima, floor = track_floor(state.minima, jnp.where(heard, moments, UNSEEN))
        echo = _used_bins(_used_frames(residual))
        # Bands that hold nothing, as above 4 kHz in a file sampled at 8 kHz, must not be read for their leakage.
        background = FLOOR_TO_MEAN * floor + echo + 1e-7 * power.mean(1, keepdims=True) + TINY
        gate = jnp.maximum(1 - 2 * background / power, 0)

        around = _smooth(recent, 9)
        before = jnp.maximum(nearby[PAST_FRAMES - 1 : -1], nearby[PAST_FRAMES - 2 : -2])
        prominence = 1 / ((1 + 3 * around[PAST_FRAMES:] / power) * (1 + 0.3 * before / power))
        weights = jnp.stack([2.5 * gate * prominence, jnp.maximum(gate - before / power, 0)])

        ripple = recent / (recent + around + TINY) - 0.44
        harmonics = ripple[PAST_FRAMES:] * jnp.minimum(2 * gate + 0.2, 1)
        steadiness = jnp.stack([harmonics * ripple[PAST_FRAMES - lag :][:FRAMES] for lag in (0, 2, 4)])
        by_group = _pool(jnp.concatenate([30 * steadiness, 4 * weights, (echo / (echo + power))[None]]), GROUPS)
        levels, backgrounds = _pool(jnp.stack([power, background]), LEVELS)
        ratios = levels / backgrounds
        halves = power.reshape(SLOTS, 2, GROUPS, -1).mean(-1)
        sound = [
            jnp.log(levels + 1e-7 * levels.mean(1, keepdims=True)),
            jnp.log(0.3 + ratios.reshape(SLOTS, -1, 2).mean(-1)) / 2,
            (halves[:, 1] - halves[:, 0]) / (halves.sum(1) + TINY),
            _pitch_cues(harmonics[:, :DENSE_BINS]),
            by_group.transpose(1, 0, 2).reshape(SLOTS, -1),
        ]
        directions = _by_band(spectra * jax.lax.rsqrt(summed)[:, None, None])
        weights = _by_band(weights.swapaxes(0, 1)[:, None])[0]
        vectors = Complex.from_planes(directions)
        return Memory(power[-PAST_FRAMES:], minima), Cues(
            directions=directions,
            weights=weights,
            covariances=jax.vmap(lambda chosen: outer_sum(vectors, chosen + 1e-3, 2))(weights),
            harmonics=_pool(harmonics[:, :DENSE_BINS], DENSE_BINS),
            sound=jnp.concatenate(sound, axis=1),
            snr_db=10 * jnp.log10(jnp.maximum(ratios[:, : 3 * LEVELS // GROUPS].mean(1), 1)),
            sawada_spectra=all_spectra[..., 4 : 4 + 4 * STREAM_BINS : 4],
            frame_mask=frame_mask,
        )

    sizes = {"past_frames": PAST_FRAMES, "used_bins": USED_BINS, "floor_seconds": FLOOR_SECONDS}
    return Program(step, {"minima": UNSEEN}, mics=mics, second_frames=SECOND_FRAMES, **sizes, **AXES)
