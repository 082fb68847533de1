"""Small matrices, real or complex, many at once.

Every array is `[planes, rows, columns, lanes]`. One plane is real, and two are the real and imaginary parts. A lane is
a frequency bin or an independent run. A block of signals is a matrix with a row a channel and a column a sample.
"""

import jax
import jax.numpy as jnp
import numpy as np


def identity(planes: int, rows: int, columns: int | None = None) -> jax.Array:
    """With a single lane, which broadcasts."""
    matrix = np.zeros((planes, rows, rows if columns is None else columns, 1), np.float32)
    matrix[0, :, :, 0] = np.eye(rows, columns)
    return jnp.asarray(matrix)


def power(values: jax.Array) -> jax.Array:
    """The squared magnitudes, without the axis of planes."""
    return multiply(values, values)[0] if len(values) == 1 else values[0] ** 2 + values[1] ** 2


def conjugate(values: jax.Array) -> jax.Array:
    return values * np.array([1, -1], np.float32)[: len(values)].reshape(-1, *[1] * (values.ndim - 1))


def multiply(left: jax.Array, right: jax.Array) -> jax.Array:
    """Element by element."""
    if len(left) == 1:
        return left * right
    return left[:1] * right - left[1:] * conjugate(right[::-1])


def product(left: jax.Array, right: jax.Array) -> jax.Array:
    return multiply(left[:, :, :, None], right[:, None]).sum(2)


def outer(left: jax.Array, right: jax.Array) -> jax.Array:
    """`left` times the conjugate transpose of `right`: for signals, their outer products summed over the block."""
    return multiply(left[:, :, None], conjugate(right)[:, None]).sum(3)


def adjoint(matrix: jax.Array) -> jax.Array:
    return conjugate(matrix).swapaxes(1, 2)


def solve(matrix: jax.Array, right: jax.Array, *, pivoting: bool = False) -> jax.Array:
    """`inverse(matrix) @ right` by Gauss-Jordan elimination, since LAPACK's calls do not compile.

    A matrix near the identity, or a positive definite one, needs no pivoting.
    """
    size = matrix.shape[1]
    rows = jnp.concatenate([matrix, right], axis=2)
    for index in range(size):
        is_pivot = (np.arange(size) == index)[:, None, None]
        if pivoting and index < size - 1:
            rows += is_pivot * _pivot_boost(rows[:, index:], index)
        column = rows[:, :, index, None]
        pivot = column[:, index, None]
        pivot_row = multiply(conjugate(pivot) / power(pivot), rows[:, index, None])
        rows = jnp.where(is_pivot, pivot_row, rows - multiply(column, pivot_row))
    return rows[:, :, size:]


def _pivot_boost(rows: jax.Array, column: int) -> jax.Array:
    """The blend of later rows that, added to the first, makes its entry the largest of the column."""
    pivot, below = rows[:1, :1, column, None], rows[:, 1:, column, None]
    weights = adjoint(below) * jax.lax.rsqrt(power(below).sum(0) + 1e-30)
    return jnp.where(pivot < 0, -1, 1) * product(weights, rows[:, 1:])
