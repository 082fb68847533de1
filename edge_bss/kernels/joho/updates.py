"""The update equations of Joho and Mathis, for real mixtures and complex bins alike (see `small_matrices`).

A transpose in the paper is a conjugate transpose here. Terms with the step size mu are means over a block of samples,
and the term with eta is a sum.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from edge_bss.kernels.linalg.small_matrices import identity, outer, product, solve


def correlation(left: jax.Array, right: jax.Array) -> jax.Array:
    return outer(left, right) / left.shape[2]


def cancel(sensors: jax.Array, canceller: jax.Array, references: jax.Array) -> jax.Array:
    """Equation 5, e = x - H s. (The paper's "a" is x.)"""
    return sensors - product(canceller, references)


def lms_step(matrix: jax.Array, errors: jax.Array, inputs: jax.Array, step_size: ArrayLike) -> jax.Array:
    """Equation 4, H + eta e s^T, and equation 6, W + mu e x^T."""
    return matrix + step_size * outer(errors, inputs)


def correlation_error(outputs: jax.Array, scores: jax.Array, references: jax.Array) -> jax.Array:
    """R_ss - R_us of equations 12 and 13, for outputs [u_b; u_r], scores g(u_b) and references s_r.

    With no references this is the I - g(u) u^T of equations 3 and 9; with no blind outputs, the (s - u) s^T of 8.
    """
    planes, size, _, _ = outputs.shape
    blind = scores.shape[1]
    blind_outputs, known_outputs = outputs[:, :blind], outputs[:, blind:]
    columns = []
    if blind:
        columns += [identity(planes, size, blind) - correlation(_rows(scores, known_outputs), blind_outputs)]
    if blind < size:
        columns += [correlation(_rows(-blind_outputs, references - known_outputs), references)]
    return jnp.concatenate(columns, axis=2)


def natural_gradient_step(demixing: jax.Array, error: jax.Array, mu: ArrayLike) -> jax.Array:
    """Equation 3, W + mu D W, where D is the `correlation_error`."""
    return demixing + mu * product(error, demixing)


def inversion_lemma_step(
    demixing: jax.Array, error: jax.Array, mu: ArrayLike, source_correlation: jax.Array | None = None
) -> jax.Array:
    """Equations 8, 9 and 10, W + mu D [R - mu D]^-1 W, which is R [R - mu D]^-1 W. Equation 9 has R = I."""
    if source_correlation is None:
        return solve(identity(*demixing.shape[:2]) - mu * error, demixing)
    return product(source_correlation, solve(source_correlation - mu * error, demixing))


def source_correlation(blind: int, reference_correlation: jax.Array) -> jax.Array:
    """Equation 11: the identity for the unknown sources, then the estimate for the known ones."""
    planes, known, _, _ = reference_correlation.shape
    padded = jnp.pad(reference_correlation, ((0, 0), (blind, 0), (blind, 0), (0, 0)))
    return padded + identity(planes, blind + known) * (jnp.arange(blind + known) < blind)[:, None]


def _rows(*parts: jax.Array) -> jax.Array:
    return jnp.concatenate([part for part in parts if part.size], axis=1)
