"""Bands of neighbouring bins, over which the separator pools its evidence."""

import jax
import jax.numpy as jnp
import numpy as np


def split(per_bin: jax.Array, bands: int) -> jax.Array:
    return per_bin.reshape(*per_bin.shape[:-1], bands, -1)


def joined(by_band: jax.Array) -> jax.Array:
    return by_band.reshape(*by_band.shape[:-2], -1)


def pool(per_bin: jax.Array, bands: int) -> jax.Array:
    return split(per_bin, bands).sum(-1)


def blur(size: int, width: float, even_share: float = 0.0) -> jax.Array:
    """A `[size, size]` matrix that averages with weights falling by e every `width` places, and a share evenly."""
    weights = jnp.exp(-np.abs(np.arange(size)[:, None] - np.arange(size)) / width)
    return (1 - even_share) * weights / weights.sum(0) + even_share / size
