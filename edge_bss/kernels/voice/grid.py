"""The frames, bins and bands on which voices are judged and followed."""

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.dimensions import FRAME_SAMPLES, KEPT_FRAMES, RATE_HZ, VOICE_BANDS

FRAMES = len(KEPT_FRAMES)
GROUPS, BANDS, BAND_BINS = 5, VOICE_BANDS, 8  # The groups end at 1.1, 2.1, 3.8, 5.8 and 7.8 kHz.
FIRST_BIN, DENSE_BINS = 6, 144  # Every bin from 94 Hz to 2.3 kHz, where harmonics are clear, then every other one.
USED_BINS = BANDS * BAND_BINS
BIN_NUMBERS = FIRST_BIN + np.r_[:DENSE_BINS, DENSE_BINS : 2 * USED_BINS - DENSE_BINS : 2]
BINS_HZ = BIN_NUMBERS * RATE_HZ / FRAME_SAMPLES
BANDS_HZ = BINS_HZ.reshape(BANDS, -1).mean(1)
BAND_CUES, FRAME_CUES, TIMBRE_WIDTH = 13, 36, 16
LEVEL_CUE, GATE_CUE = 0, 2  # Their places among the band cues.
AXES = {
    "frames": FRAMES,
    "bands": BANDS,
    "used_bins": USED_BINS,
    "dense_bins": DENSE_BINS,
    "band_cues": BAND_CUES,
    "frame_cues": FRAME_CUES,
    "timbre": TIMBRE_WIDTH,
}


def used_bins(values: jax.Array) -> jax.Array:
    dense_end = FIRST_BIN + DENSE_BINS
    sparse = values[..., dense_end : dense_end + 2 * (USED_BINS - DENSE_BINS) : 2]
    return jnp.concatenate([values[..., FIRST_BIN:dense_end], sparse], axis=-1)


def band_means(values: jax.Array, bands: int = BANDS) -> jax.Array:
    return values.reshape(*values.shape[:-1], bands, -1).mean(-1)


def band_of(frequencies_hz: np.ndarray) -> np.ndarray:
    """`[frequencies, BANDS]`, one-hot."""
    nearest = np.abs(frequencies_hz[:, None] - BANDS_HZ).argmin(1)
    return np.array(np.eye(BANDS)[nearest], np.float32)
