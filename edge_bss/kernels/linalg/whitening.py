"""Covariances and their inverse square roots, for many small matrices at once: IREE cannot call LAPACK."""

import jax
import jax.numpy as jnp

from edge_bss.kernels.linalg.complex import Complex

TINY = 1e-30


def packed_outer_sums(vectors: Complex, weights: jax.Array | float, axis: int) -> jax.Array:
    """For `vectors` whose first axis is the mics, the weighted sum of v v^H along `axis`, as `[mics, mics, ...]`.

    One real matrix holds it all: its symmetric part is the real part and the rest the imaginary part. That halves the
    work and keeps inner products as they were.
    """
    plus, minus = (vectors.re + vectors.im) * weights, (vectors.im - vectors.re) * weights
    plus, minus = jax.lax.optimization_barrier((plus, minus))  # type: ignore[no-untyped-call]
    return jnp.sum(plus[:, None] * vectors.re + minus[:, None] * vectors.im, axis + 1)


def whitening(packed: jax.Array, loading: float) -> tuple[Complex, jax.Array]:
    """Inverse Cholesky factors of packed covariances `[mics, mics, n]`, and the pivots of their coherence matrices.

    Each mic's own power is raised by the share `loading`, so that rounding error is never magnified.
    """
    mics = len(packed)
    identity = jnp.eye(mics)[:, :, None]
    scales = jax.lax.rsqrt((packed * identity).sum(1) + 1e-12)
    packed = packed * scales * scales[:, None]
    real = jnp.where(identity > 0, 1 + loading, (packed + packed.swapaxes(0, 1)) / 2)
    imaginary = jnp.pad((packed - packed.swapaxes(0, 1)) / 2, ((0, 0), (0, mics), (0, 0)))
    rows = Complex(jnp.concatenate([real, identity * scales], axis=1), imaginary)
    for pivot in range(mics - 1):
        below = (jnp.arange(mics) > pivot)[:, None] / jnp.maximum(rows.re[pivot, pivot], loading)
        rows = rows - (rows[:, pivot] * below)[:, None] * rows[pivot]
    pivots = jnp.maximum((rows.re[:, :mics] * identity).sum(1), loading)
    return rows[:, mics:] * jax.lax.rsqrt(pivots)[:, None], pivots
