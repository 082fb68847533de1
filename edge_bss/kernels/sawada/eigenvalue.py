"""The conventional count that Sawada et al. compare theirs with: the eigenvalues of each bin's correlation matrix."""

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.kernels.linalg.small_matrices import adjoint, conjugate, identity, outer, power, product

_SWEEPS = 6  # Jacobi's method converges quadratically: this reaches rounding error with eight mics.


def principal_powers(spectra: jax.Array) -> jax.Array:
    """From `[2, mics, frames, bins]`, the eigenvalues `[mics, bins]` of the sum of x x^H, largest first."""
    mics = spectra.shape[1]
    matrix = outer(spectra, spectra)
    total = power(spectra).sum((0, 1)) + 1e-30
    matrix /= total
    if mics > 1:
        first, second = (jnp.asarray(np.tile(np.eye(mics)[index], (_SWEEPS, 1))) for index in np.triu_indices(mics, 1))
        matrix, _ = jax.lax.scan(lambda rotated, pair: (_rotate(rotated, *pair), None), matrix, (first, second))
    diagonal = jnp.stack([matrix[0, mic, mic] for mic in range(mics)])
    return jnp.maximum(-jnp.sort(-diagonal, axis=0), 0) * total


def _rotate(matrix: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
    """The Jacobi rotation that zeroes one pair of entries, whose row and column are given one-hot."""
    upper = (first[:, None] * second)[..., None]
    first_diagonal, second_diagonal = (jnp.diag(mic)[..., None] for mic in (first, second))
    entry = jnp.where(upper > 0, matrix, 0).sum((1, 2), keepdims=True)
    half_gap = (jnp.where(second_diagonal > 0, matrix[0], 0) - jnp.where(first_diagonal > 0, matrix[0], 0)).sum(
        (0, 1)
    ) / 2
    radius = jnp.sqrt(half_gap**2 + power(entry) + 1e-30)
    tangent = entry / (half_gap + jnp.where(half_gap < 0, -radius, radius))
    cosine = jax.lax.rsqrt(1 + power(tangent))
    rotation = identity(2, len(first)) * (1 + (cosine - 1) * (first_diagonal + second_diagonal))
    rotation += cosine * (tangent * upper - conjugate(tangent) * upper.swapaxes(0, 1))
    return product(adjoint(rotation), product(matrix, rotation))
