"""The update equations of Joho and Mathis, for real mixtures and complex bins alike (see `linalg.matrices`).

A transpose in the paper is a conjugate transpose here. Terms with the step size mu are means over a block of samples,
and the term with eta is a sum.
"""

import jax.numpy as jnp
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from edge_bss.kernels.linalg.complex import Numbers, concatenate
from edge_bss.kernels.linalg.matrices import identity, product, solve, times_adjoint


def correlation(
    left: Float[Numbers, "rows samples lanes"], right: Float[Numbers, "columns samples lanes"]
) -> Float[Numbers, "rows columns lanes"]:
    return times_adjoint(left, right) / left.shape[1]


def cancel(
    sensors: Float[Numbers, "sensors samples lanes"],
    canceller: Float[Numbers, "sensors known lanes"],
    references: Float[Numbers, "known samples lanes"],
) -> Float[Numbers, "sensors samples lanes"]:
    """Equation 5, e = x - H s. (The paper's "a" is x.)"""
    return sensors - product(canceller, references)


def lms_step(
    matrix: Float[Numbers, "rows columns lanes"],
    errors: Float[Numbers, "rows samples lanes"],
    inputs: Float[Numbers, "columns samples lanes"],
    step_size: ArrayLike,
) -> Float[Numbers, "rows columns lanes"]:
    """Equation 4, H + eta e s^T, and equation 6, W + mu e x^T."""
    return matrix + times_adjoint(errors, inputs) * step_size


def correlation_error(
    outputs: Float[Numbers, "size samples lanes"],
    scores: Float[Numbers, "blind samples lanes"],
    references: Float[Numbers, "known samples lanes"],
) -> Float[Numbers, "size size lanes"]:
    """R_ss - R_us of equations 12 and 13, for outputs [u_b; u_r], scores g(u_b) and references s_r.

    With no references this is the I - g(u) u^T of equations 3 and 9; with no blind outputs, the (s - u) s^T of 8.
    """
    size, blind = outputs.shape[0], scores.shape[0]
    blind_outputs, known_outputs = outputs[:blind], outputs[blind:]
    columns: list[Numbers] = []
    if blind:
        columns += [-correlation(_rows(scores, known_outputs), blind_outputs) + identity(size, blind)]
    if blind < size:
        columns += [correlation(_rows(-blind_outputs, references - known_outputs), references)]
    return concatenate(columns, 1)


def natural_gradient_step(
    demixing: Float[Numbers, "size size lanes"], error: Float[Numbers, "size size lanes"], mu: ArrayLike
) -> Float[Numbers, "size size lanes"]:
    """Equation 3, W + mu D W, where D is the `correlation_error`."""
    return demixing + product(error, demixing) * mu


def inversion_lemma_step(
    demixing: Float[Numbers, "size size lanes"],
    error: Float[Numbers, "size size lanes"],
    mu: ArrayLike,
    source_correlation: Numbers | None = None,
) -> Float[Numbers, "size size lanes"]:
    """Equations 8, 9 and 10, W + mu D [R - mu D]^-1 W, which is R [R - mu D]^-1 W. Equation 9 has R = I."""
    if source_correlation is None:
        return solve(-error * mu + identity(demixing.shape[0]), demixing)
    return product(source_correlation, solve(source_correlation - error * mu, demixing))


def source_correlation(
    blind: int, reference_correlation: Float[Array, "known known lanes"]
) -> Float[Array, "size size lanes"]:
    """Equation 11: the identity for the unknown sources, then the estimate for the known ones."""
    padded = jnp.pad(reference_correlation, ((blind, 0), (blind, 0), (0, 0)))
    return padded + (jnp.arange(len(padded)) < blind)[:, None] * identity(len(padded))


def _rows(*parts: Numbers) -> Numbers:
    return concatenate([part for part in parts if part.shape[0]], 0)
