"""Bands of neighbouring bins, over which the separator pools its evidence."""

import jax
import numpy as np

from edge_bss.dimensions import BINS

BAND_BINS = 8
BANDS = BINS // BAND_BINS


def split(per_bin: jax.Array) -> jax.Array:
    return per_bin.reshape(*per_bin.shape[:-1], BANDS, BAND_BINS)


def pool(per_bin: jax.Array) -> jax.Array:
    return split(per_bin).sum(-1)


def spread(per_band: jax.Array) -> jax.Array:
    return per_band.repeat(BAND_BINS, axis=-1)


def blur(size: int, width: float, even_share: float = 0.0) -> jax.Array:
    """A `[size, size]` matrix that averages with weights falling by e every `width` places, and a share evenly."""
    weights = jax.numpy.exp(-np.abs(np.arange(size)[:, None] - np.arange(size)) / width)
    return (1 - even_share) * weights / weights.sum(0) + even_share / size
