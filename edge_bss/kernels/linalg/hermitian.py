"""Hermitian matrices, one a bin, packed into real arrays.

The packed form is the real part plus the imaginary part. One is symmetric and the other antisymmetric, so nothing is
lost, sums and scalings carry over, and trace(A B) is the plain dot product. It halves memory and arithmetic.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import eliminate


def unpack(matrix: Float[Array, "mics mics bins"]) -> Float[Complex, "mics mics bins"]:
    return Complex(matrix + matrix.swapaxes(0, 1), matrix - matrix.swapaxes(0, 1)) / 2


def _outer(vector: Complex, axis: int, weights: ArrayLike | None = None) -> Array:
    """Packed x x^H, with `axis` become its rows and columns."""
    plus, minus = vector.re + vector.im, vector.im - vector.re
    if weights is not None:  # Stored, or IREE weighs them again for each column.
        plus, minus = jax.lax.optimization_barrier((plus * weights, minus * weights))  # type: ignore[no-untyped-call]
    across = vector.map(lambda plane: jnp.expand_dims(plane, axis))
    return jnp.expand_dims(plus, axis + 1) * across.re + jnp.expand_dims(minus, axis + 1) * across.im


def outer(vector: Float[Complex, "*batch mics bins"]) -> Float[Array, "*batch mics mics bins"]:
    """x x^H."""
    return _outer(vector, len(vector.shape) - 2)


def outer_sum(vectors: Float[Complex, "mics ..."], weights: ArrayLike, axis: int) -> Float[Array, "mics mics ..."]:
    """The weighted sum of x x^H along that axis of `vectors`."""
    return _outer(vectors, 0, weights).sum(axis + 1)


def plane_wave(
    delays: Float[Array, "*batch mics"], radians: np.ndarray, lead: float = 0.0
) -> Float[Array, "*batch mics mics bins"]:
    """a a^H for the steering vector of these delays, at frequencies in radians per sample, with its phases advanced."""
    phase = (delays[..., None, :] - delays[..., None])[..., None] * radians
    return np.float32(2**0.5) * jnp.sin(phase + (np.pi / 4 + lead))


def polarities(low: Float[Array, "mics mics"]) -> Float[Array, "mics mics"]:
    """From a covariance under 600 Hz: -1 for a pair of which one is wired the other way round, and else 1.

    There near mics are in phase, and distant ones have next to no coherence.
    """
    powers = (low * jnp.eye(len(low))).sum(1)
    return jnp.where(low + low.T < -0.7 * jnp.sqrt(powers * powers[:, None]), -1.0, 1.0)


def trace(matrix: Float[Array, "*batch mics mics bins"]) -> Float[Array, "*batch bins"]:
    return sum((matrix[..., mic, mic, :] for mic in range(1, matrix.shape[-2])), matrix[..., 0, 0, :])


def weighted_sum(weights: ArrayLike, values: ArrayLike, axis: int | tuple[int, ...]) -> Array:
    """The zero term keeps IREE off its matrix-vector path, which takes three times the instructions."""
    return (jnp.multiply(weights, values) + jnp.multiply(0, values)).sum(axis)


def inner(
    first: Float[Array, "*#batch mics mics bins"], second: Float[Array, "*#batch mics mics bins"]
) -> Float[Array, "*batch bins"]:
    """trace(A B). With B = x x^H, it is x^H A x."""
    return weighted_sum(first, second, (-3, -2))


def times(matrix: Float[Array, "mics mics bins"], vector: Float[Complex, "mics bins"]) -> Float[Complex, "mics bins"]:
    """A x."""
    plus, minus = (vector.re + vector.im) / 2, (vector.re - vector.im) / 2
    transposed = matrix.swapaxes(0, 1)
    return Complex(matrix * minus + transposed * plus, matrix * plus - transposed * minus).sum(1)


def row(
    matrix: Float[Array, "*batch mics mics bins"], choice: Float[Array, "mics"]
) -> Float[Complex, "*batch mics bins"]:
    """The row that a one-hot `choice` picks."""
    across, down = weighted_sum(choice[:, None, None], matrix, -3), weighted_sum(choice[:, None], matrix, -2)
    return Complex((across + down) / 2, (across - down) / 2)


def invert(
    matrix: Float[Array, "*batch mics mics bins"],
) -> tuple[Float[Array, "*batch mics mics bins"], Float[Array, "*batch bins"]]:
    """The inverse and the determinant of positive definite matrices, by the sweep operator.

    It keeps the packed form. With `matrices.eliminate` in its place, the Wiener filter takes 21% more instructions.
    """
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


@jax.custom_vjp
def solve(matrix: Float[Array, "mics mics bins"], vector: Float[Complex, "mics bins"]) -> Float[Complex, "mics bins"]:
    """A^-1 x for positive definite A. Its gradient reuses the inverse, and does not go back through the sweep."""
    return _solve_forwards(matrix, vector)[0]


def _solve_forwards(matrix: Array, vector: Complex) -> tuple[Complex, tuple[Array, Complex]]:
    inverse, _ = invert(matrix)
    solved = times(inverse, vector)
    return solved, (inverse, solved)


def _solve_backwards(kept: tuple[Array, Complex], gradient: Complex) -> tuple[Array, Complex]:
    inverse, solved = kept
    back = times(inverse, gradient)
    across = back[:, None].times_conjugate(solved[None])
    return -(across.re + across.im + (across.re - across.im).swapaxes(0, 1)) / 2, back


solve.defvjp(_solve_forwards, _solve_backwards)


def whitening(
    covariance: Float[Array, "mics mics bins"], loading: float
) -> tuple[Float[Complex, "mics mics bins"], Float[Array, "mics bins"]]:
    """The inverse of the Cholesky factor, and the pivots of the coherence matrix.

    Each mic's own power is raised by the share `loading`, so that rounding error is never magnified.
    """
    diagonal = jnp.eye(len(covariance))[..., None]
    scales = jax.lax.rsqrt((covariance * diagonal).sum(1) + 1e-12)
    coherence = unpack(jnp.where(diagonal > 0, 1 + loading, covariance * scales * scales[:, None]))
    rows, pivots = eliminate(coherence, Complex.of(diagonal * scales), upwards=False, least_pivot=loading)
    return rows * jnp.sqrt(pivots)[:, None], pivots
