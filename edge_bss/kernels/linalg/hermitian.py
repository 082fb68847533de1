"""Hermitian matrices, one a bin, packed into real `[..., mics, mics, bins]` arrays.

The packed form is the real part plus the imaginary part. One is symmetric and the other antisymmetric, so nothing is
lost, sums and scalings carry over, and trace(A B) is the plain dot product. It halves memory and arithmetic.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from edge_bss.kernels.linalg.complex import Complex


def identity(mics: int) -> np.ndarray:
    return np.eye(mics, dtype=np.float32)[..., None]


def outer(vector: Complex) -> jax.Array:
    """x x^H, from `[..., mics, bins]`."""
    re, im = vector.re, vector.im
    return (re + im)[..., None, :] * re[..., None, :, :] + (im - re)[..., None, :] * im[..., None, :, :]


def trace(matrix: jax.Array) -> jax.Array:
    return sum((matrix[..., mic, mic, :] for mic in range(1, matrix.shape[-2])), matrix[..., 0, 0, :])


def weighted_sum(weights: ArrayLike, values: ArrayLike, axis: int | tuple[int, ...]) -> jax.Array:
    """The zero term keeps IREE off its matrix-vector path, which takes three times the instructions."""
    return (jnp.multiply(weights, values) + jnp.multiply(0, values)).sum(axis)


def inner(first: jax.Array, second: jax.Array) -> jax.Array:
    """trace(A B). With B = x x^H, it is x^H A x."""
    return weighted_sum(first, second, (-3, -2))


def times(matrix: jax.Array, vector: Complex) -> Complex:
    """A x, for `[mics, mics, bins]` and `[mics, bins]`."""
    plus, minus = (vector.re + vector.im) / 2, (vector.re - vector.im) / 2
    transposed = matrix.swapaxes(0, 1)
    return Complex(matrix * minus + transposed * plus, matrix * plus - transposed * minus).sum(1)


def row(matrix: jax.Array, choice: jax.Array) -> Complex:
    """The row that a one-hot `choice` picks."""
    across, down = weighted_sum(choice[:, None, None], matrix, -3), weighted_sum(choice[:, None], matrix, -2)
    return Complex((across + down) / 2, (across - down) / 2)


def invert(matrix: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The inverse and the determinant of positive definite matrices, by the sweep operator, which keeps symmetry."""
    mics = matrix.shape[-2]
    determinant = jnp.ones(())
    for index in range(mics):
        down, across = matrix[..., :, index, :], matrix[..., index, :, :]
        pivot = jnp.maximum(matrix[..., index, index, :], 1e-12)
        determinant *= pivot
        # With -1 at the pivot's place, the update also writes the pivot's own row and column.
        others = (np.arange(mics) != index).astype(np.float32)[:, None]
        down, across = down * others - (1 - others), across * others - (1 - others)
        re, im = ((part * (0.5 / pivot)[..., None, :])[..., None, :, :] for part in (down + across, down - across))
        matrix = matrix * (others[:, None] * others) - (down[..., None, :] * re - across[..., None, :] * im)
    return -matrix, determinant
