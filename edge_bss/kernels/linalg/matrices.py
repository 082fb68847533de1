"""Small matrices, real or complex, many at once. IREE cannot call LAPACK.

A lane is a frequency bin or an independent run. A block of signals has a row a channel and a column a sample.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.linalg.complex import Numbers, concatenate, power, where


def identity(rows: int, columns: int | None = None) -> Float[np.ndarray, "rows columns 1"]:
    return np.eye(rows, columns, dtype=np.float32)[..., None]


def diagonal(matrix: Float[Array, "size size lanes"]) -> Float[Array, "size lanes"]:
    return (matrix * identity(len(matrix))).sum(1)


def product(
    left: Float[Numbers, "rows inner #lanes"], right: Float[Numbers, "inner columns #lanes"]
) -> Float[Numbers, "rows columns lanes"]:
    return (left[:, :, None] * right[None]).sum(1)


def times_adjoint(
    left: Float[Numbers, "rows inner lanes"], right: Float[Numbers, "columns inner lanes"]
) -> Float[Numbers, "rows columns lanes"]:
    """A B^H. For signals, that is their outer products summed over the block."""
    return (left[:, None] * right.conjugate()[None]).sum(2)


def adjoint(matrix: Float[Numbers, "rows columns lanes"]) -> Float[Numbers, "columns rows lanes"]:
    return matrix.conjugate().swapaxes(0, 1)


def solve(
    matrix: Float[Numbers, "size size lanes"], right: Float[Numbers, "size columns lanes"], *, pivoting: bool = False
) -> Float[Numbers, "size columns lanes"]:
    """A^-1 B. A matrix near the identity, or a positive definite one, needs no pivoting."""
    return eliminate(matrix, right, pivoting=pivoting)[0]


def eliminate(
    matrix: Float[Numbers, "size size lanes"],
    right: Float[Numbers, "size columns lanes"],
    *,
    pivoting: bool = False,
    upwards: bool = True,
    least_pivot: float | None = None,
) -> tuple[Float[Numbers, "size columns lanes"], Float[Array, "size lanes"]]:
    """Gauss-Jordan elimination of [A | B]. Returns what becomes of B, and the real parts of the pivots.

    That is A^-1 B or, if the rows are not also cleared `upwards`, L^-1 B for A = L U with ones on U's diagonal.
    A positive definite A has real pivots, which `least_pivot` keeps from rounding to nothing.
    """
    size = matrix.shape[0]
    place = jnp.arange(size)[:, None, None]
    rows, pivots = concatenate([matrix, right], 1), []
    for index in range(size):
        if pivoting and index < size - 1:
            rows += _pivot_boost(rows[index:]) * (place == index)
        column, rows = rows[:, :1], rows[:, 1:]
        if least_pivot is None:
            pivots.append(column[index].real)
            pivot_row = rows[index, None] * (1 / column[index])
        else:
            pivots.append(jnp.maximum(column[index].real, least_pivot))
            pivot_row = rows[index, None] * (1 / pivots[-1])
        column = column if upwards else column * (place > index)
        rows = where(place == index, pivot_row, rows - column * pivot_row)
    return rows, jnp.concatenate(pivots)


def _pivot_boost(rows: Float[Numbers, "rows columns lanes"]) -> Float[Numbers, "1 columns lanes"]:
    """The blend of later rows that, added to the first, makes its first entry the largest of the column."""
    pivot, below = rows[:1, :1], rows[1:, :1]
    weights = adjoint(below) * jax.lax.rsqrt(power(below).sum(0) + TINY)
    return product(weights, rows[1:]) * jnp.where(pivot.real < 0, -1, 1)
