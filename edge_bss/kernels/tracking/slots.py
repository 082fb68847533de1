"""What the tracker keeps of each second, in slots of 1/16 s: where its points came from, and how it sounded."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import FRAME_SAMPLES, RATE_HZ, SECOND_SLOTS, TINY, TRACKED_SECONDS, WINDOW_SLOTS
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import outer_sum
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.rule import STREAM_BIN_NUMBERS, STREAM_BINS
from edge_bss.kernels.voice import grid
from edge_bss.kernels.voice.grid import BAND_BINS, BAND_CUES, BANDS, FRAMES, GROUPS, band_means, band_of, used_bins

POINTS = 2 * BAND_BINS  # Of one band in one slot.
LEVELS = BANDS // 2
SOUND_CUES = LEVELS + (BAND_CUES - 1) * GROUPS + 2 * GROUPS + 6
# What is not speech keeps some weight: a voice that comes from the same place as the music is a singer's.
LEAST_SPEECH_SHARES = np.array([0.08, 0.5], np.float32)
AXES = grid.AXES | {
    "points": POINTS,
    "second_slots": SECOND_SLOTS,
    "slots": WINDOW_SLOTS,
    "seconds": TRACKED_SECONDS,
    "sound_cues": SOUND_CUES,
    "sawada_bins": STREAM_BINS,
}


class Slots(NamedTuple):
    directions: Float[Array, "2 mics bands points second_slots"]  # The mics' values, scaled to unit length.
    weights: Float[Array, "2 bands points second_slots"]  # Of speech. One set favours harmonics, the other onsets.
    covariances: Float[Array, "2 mics mics bands second_slots"]  # Of the directions under each set of weights.
    audibility: Float[Array, "second_slots sawada_bins"]  # From 0, in the background, to 1.
    sound: Float[Array, "second_slots sound_cues"]  # LEVELS levels come first.
    slot_harmonics: Float[Array, "second_slots dense_bins"]
    slot_timbre: Float[Array, "second_slots timbre"]
    slot_snr_db: Float[Array, "second_slots"]
    slot_mask: Float[Array, "second_slots"]


def by_slot(frames: jax.Array) -> jax.Array:
    return (frames[::2] + frames[1::2]) / 2


def _by_band(values: jax.Array) -> jax.Array:
    """`[FRAMES, a, b, USED_BINS]` to `[a, b, BANDS, POINTS, SECOND_SLOTS]`."""
    _, first, second, _ = values.shape
    split = values.reshape(SECOND_SLOTS, 2, first, second, BANDS, BAND_BINS)
    return split.transpose(2, 3, 4, 1, 5, 0).reshape(first, second, BANDS, POINTS, SECOND_SLOTS)


def step(
    *,
    spectra: Float[Array, "frames 2 mics bins"],
    live: Float[Array, "mics"],
    frame_mask: Float[Array, "frames"],
    band_cues: Float[Array, "frames band_cues bands"],
    frame_cues: Float[Array, "frames frame_cues"],
    clarity: Float[Array, "2 frames used_bins"],
    harmonics: Float[Array, "frames dense_bins"],
    snr_db: Float[Array, "frames"],
    shares: Float[Array, "frames bands"],
    talking: Float[Array, "frames"],
    overlap: Float[Array, "frames"],
    timbre: Float[Array, "frames timbre"],
) -> Slots:
    spectra = used_bins(spectra) * live[:, None]
    lengths = jax.lax.rsqrt(Complex(spectra[:, 0], spectra[:, 1]).power().sum(1) + TINY)
    directions = _by_band(spectra * lengths[:, None, None])
    shares = jax.nn.sigmoid(shares)
    speech = jnp.maximum(shares, LEAST_SPEECH_SHARES[:, None, None]).repeat(BAND_BINS, axis=2)
    weights = _by_band((clarity * speech).swapaxes(0, 1)[:, None])[0]
    vectors = Complex.from_planes(directions)
    sound = [
        band_means(band_cues[:, grid.LEVEL_CUE], LEVELS),
        band_means(band_cues[:, grid.LEVEL_CUE + 1 :], GROUPS).reshape(FRAMES, -1),
        2 * band_means(shares, 2 * GROUPS),
        frame_cues[:, -4:],
        jnp.stack([talking, overlap], axis=1) / 4,
    ]
    nearest_bands = band_of(STREAM_BIN_NUMBERS * RATE_HZ / FRAME_SAMPLES).T
    return Slots(
        directions=directions,
        weights=weights,
        covariances=jax.vmap(lambda chosen: outer_sum(vectors, chosen + 1e-3, 2))(weights),
        audibility=by_slot(band_cues[:, grid.GATE_CUE]) @ (nearest_bands / 2),
        sound=by_slot(jnp.concatenate(sound, axis=1)),
        slot_harmonics=by_slot(harmonics),
        slot_timbre=by_slot(timbre),
        slot_snr_db=by_slot(snr_db),
        slot_mask=frame_mask[1::2],
    )


def second_slots(mics: int) -> Program:
    return Program(step, mics=mics, **AXES)
