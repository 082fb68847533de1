"""The mixture of complex angular central Gaussians (cACGMM) of Ito, Araki and Nakatani (2016).

A point's direction z = x / |x| has, in a class with covariance R, a density in proportion to
1 / (det R (z^H R^-1 z)^mics). Both paths of the separator use it. Classes lie along the first axis.
"""

import jax
from jaxtyping import Array, Float

from edge_bss.dimensions import SILENT_POWER, TINY
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex


def directions_and_power(
    x: Float[Complex, "*frames mics bins"], live: Float[Array, "mics"]
) -> tuple[Float[Array, "*frames mics mics bins"], Float[Array, "*frames bins"]]:
    """z z^H and |x|^2, over the live mics."""
    x *= live[:, None]
    power = x.power().sum(-2) + SILENT_POWER
    return hermitian.outer(x * jax.lax.rsqrt(power)[..., None, :]), power


def likelihoods(distances: Float[Array, "*shape"], sharpness: int) -> Float[Array, "*shape"]:
    """From z^H R^-1 z, for det R = 1. The true density's sharpness is the number of mics."""
    return jax.lax.integer_pow(1 / (distances + 1e-5), sharpness)


def normalised(weights: Float[Array, "classes *shape"]) -> Float[Array, "classes *shape"]:
    return weights / (weights.sum(0) + TINY)
