"""The conventional count that Sawada et al. compare theirs with: the eigenvalues of each bin's correlation matrix."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import adjoint, identity, product, times_adjoint

_SWEEPS = 6  # Jacobi's method converges quadratically: this reaches rounding error with eight mics.


def principal_powers(spectra: Float[Complex, "mics frames bins"]) -> Float[Array, "mics bins"]:
    """The eigenvalues of the sum of x x^H, largest first."""
    mics = spectra.shape[0]
    total = spectra.power().sum((0, 1)) + TINY
    matrix = times_adjoint(spectra, spectra) / total
    if mics > 1:
        first, second = (jnp.asarray(np.tile(np.eye(mics)[index], (_SWEEPS, 1))) for index in np.triu_indices(mics, 1))
        matrix, _ = jax.lax.scan(lambda rotated, pair: (_rotate(rotated, *pair), None), matrix, (first, second))
    diagonal = jnp.stack([matrix.re[mic, mic] for mic in range(mics)])
    return jnp.maximum(-jnp.sort(-diagonal, axis=0), 0) * total


def _rotate(
    matrix: Float[Complex, "mics mics bins"], first: Float[Array, "mics"], second: Float[Array, "mics"]
) -> Float[Complex, "mics mics bins"]:
    """The Jacobi rotation that zeroes one pair of entries, whose row and column are given one-hot."""
    upper = (first[:, None] * second)[..., None]
    first_diagonal, second_diagonal = (jnp.diag(mic)[..., None] for mic in (first, second))
    entry = matrix.map(lambda plane: jnp.where(upper > 0, plane, 0).sum((0, 1)))
    gap = jnp.where(second_diagonal > 0, matrix.re, 0) - jnp.where(first_diagonal > 0, matrix.re, 0)
    half_gap = gap.sum((0, 1)) / 2
    radius = jnp.sqrt(half_gap**2 + entry.power() + TINY)
    tangent = entry / (half_gap + jnp.where(half_gap < 0, -radius, radius))
    cosine = jax.lax.rsqrt(1 + tangent.power())
    rotation = (tangent * upper - tangent.conjugate() * upper.swapaxes(0, 1)) * cosine
    rotation += identity(len(first)) * (1 + (cosine - 1) * (first_diagonal + second_diagonal))
    return product(adjoint(rotation), product(matrix, rotation))
