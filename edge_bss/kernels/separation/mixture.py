"""The mixture of angular Gaussians that both paths of the separator use. Classes lie along the first axis."""

import jax

from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex

TINY = 1e-20


def directions_and_power(x: Complex, live: jax.Array) -> tuple[jax.Array, jax.Array]:
    """For `[..., mics, bins]` spectra: x x^H over the live mics, scaled to trace 1, and its trace before that."""
    x *= live[:, None]
    power = x.power().sum(-2) + TINY
    return hermitian.outer(x * jax.lax.rsqrt(power)[..., None, :]), power


def likelihoods(distances: jax.Array, sharpness: int) -> jax.Array:
    """From x^H R^-1 x, for unit x and det R = 1. The true density's sharpness is the number of mics."""
    return jax.lax.integer_pow(1 / (distances + 1e-5), sharpness)


def normalised(weights: jax.Array) -> jax.Array:
    return weights / (weights.sum(0) + 1e-30)
