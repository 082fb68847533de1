"""Sharing among candidate talkers, of whom some may not be real."""

from jaxtyping import Array, Float

from edge_bss.dimensions import TINY
from edge_bss.kernels.linalg.hermitian import weighted_sum


def share_among(
    values: Float[Array, "candidates *shape"], presences: Float[Array, "candidates"]
) -> Float[Array, "candidates *shape"]:
    """Each one's share, if they are real, among the others who are."""
    presences = presences.reshape(-1, *(1,) * (values.ndim - 1))
    return values / (weighted_sum(presences, values, 0) + (1 - presences) * values + TINY)
