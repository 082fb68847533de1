"""The mixture of complex angular central Gaussians (cACGMM) of Ito, Araki and Nakatani (2016).

A point's direction z = x / |x| has, in a class with covariance R, a density in proportion to
1 / (det R (z^H R^-1 z)^mics). Both paths of the separator use it. Classes lie along the first axis.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, SILENT_POWER, TINY
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import identity

FIRST_BIN = 3  # Under 47 Hz there is no speech, but many a mic's DC offset.
LOADING = 2e-5
_PASSED = (np.arange(BINS) >= FIRST_BIN).astype(np.float32)


def in_use(x: Float[Complex, "*frames mics bins"], live: Float[Array, "mics"]) -> Float[Complex, "*frames mics bins"]:
    return x * (live[:, None] * _PASSED)


def directions_and_power(
    x: Float[Complex, "*frames mics bins"],
) -> tuple[Float[Array, "*frames mics mics bins"], Float[Array, "*frames bins"]]:
    """z z^H and |x|^2."""
    power = x.power().sum(-2) + SILENT_POWER
    return hermitian.outer(x * jax.lax.rsqrt(power)[..., None, :]), power


def standardised(
    sums: Float[Array, "classes mics mics lanes"], live: Float[Array, "mics"]
) -> tuple[Float[Array, "classes mics mics lanes"], Float[Array, "classes mics mics lanes"]]:
    """Over the live mics: the covariances with trace 1, and their inverses with determinant 1.

    Each mic is loaded in proportion to its own power, so that its gain makes no difference.
    """
    diagonal, both_live = identity(len(live)), (live[:, None] * live)[..., None]
    covariances = (sums * (1 + LOADING * diagonal) + (SILENT_POWER * diagonal)) * both_live
    covariances /= (hermitian.trace(covariances) + TINY)[:, None, None]
    return covariances, unit_inverses(covariances, live, 1e-9) * both_live


def unit_inverses(
    covariances: Float[Array, "classes mics mics lanes"], live: Float[Array, "mics"], floor: float
) -> Float[Array, "classes mics mics lanes"]:
    """Of covariances with trace 1. They have determinant 1, so that z^H R^-1 z alone gives a direction's density."""
    live_mics, floors = jnp.maximum(live.sum(), 1), identity(len(live)) * jnp.where(live, floor, 1)[:, None]
    inverses, determinants = hermitian.invert(covariances * live_mics + floors)
    return inverses * jnp.exp(jnp.log(determinants + 1e-36) / live_mics)[:, None, None]


def first_live(live: Float[Array, "mics"]) -> Float[Array, "mics"]:
    """One-hot: the mic at which the outputs are heard."""
    return live * (hermitian.weighted_sum(live[:, None], np.triu(np.ones((len(live),) * 2, np.float32)), 0) == 1)


def likelihoods(distances: Float[Array, "*shape"], sharpness: int) -> Float[Array, "*shape"]:
    """From z^H R^-1 z, for det R = 1. The true density's sharpness is the number of mics."""
    return jax.lax.integer_pow(1 / (distances + 1e-5), sharpness)


def normalised(weights: Float[Array, "classes *shape"]) -> Float[Array, "classes *shape"]:
    return weights / (weights.sum(0) + TINY)
