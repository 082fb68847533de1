"""A multichannel Wiener filter for one frame.

In the local Gaussian model of Duong, Vincent and Gribonval (2010), class k has covariance C_k in a bin, and its image
at the mics is estimated from the mixture x as

    y_k = C_k (sum of C_j)^-1 x

Here C_k is a blend of three: the class's settled model, its model of the last moments, and the room's reverberation.
"""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.classes import BANDS, STRANGER, Models
from edge_bss.kernels.separation.mixture import first_live

PARTS = 3


def _heard(rows: Complex, solved: Complex, axis: int) -> jax.Array:
    return (rows * solved).planes().sum(axis + 1)


def images(
    x: Float[Complex, "mics bins"],
    variances: Float[Array, "3 classes bins"],
    models: Models,
    latest: Float[Array, "classes mics mics bands"],
    live: Float[Array, "mics"],
) -> Float[Array, "2 classes bins"]:
    """At the first live mic, whose signal they add up to. A bin's variances add up to 1."""
    settled, moving, diffuse = variances
    is_room = jnp.arange(len(settled))[:, None] == len(settled) + STRANGER
    total = weighted_sum((settled + is_room * diffuse.sum(0))[:, None, None], models.covariances, 0)
    total += bands.joined(weighted_sum(bands.split(moving, BANDS)[:, None, None], latest[..., None], 0))
    solved = hermitian.solve(total + identity(len(live)) * jnp.where(live, 1e-10, 1)[:, None], x)

    by_settled = _heard(Complex.from_planes(models.first_rows), solved, 1)
    latest_rows = hermitian.row(latest, first_live(live))[..., None]
    by_latest = bands.joined(_heard(latest_rows, solved.map(lambda plane: bands.split(plane, BANDS)), 1))
    found: jax.Array = settled * by_settled + moving * by_latest + diffuse * by_settled[:, STRANGER, None]
    return found
