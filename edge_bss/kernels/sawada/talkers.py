"""The paper's two quantities for each candidate talker, pooled over the bins in which ICA finds that talker."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS, SECOND_SLOTS, TINY, TRACKED_SECONDS
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.rule import STREAM_BINS

SHARPNESS = 4
UNCLAIMED = 0.12  # A component that keeps time with no talker better than this is nobody's.


class Pooled(NamedTuple):
    powers: Float[Array, "candidates"]  # Equation 5's, as a share of all the talkers'.
    correlations: Float[Array, "candidates"]  # Equation 7's, with stronger talkers; 0 for the strongest.


def _standardised(values: jax.Array, axis: int) -> jax.Array:
    values -= values.mean(axis, keepdims=True)
    return values * jax.lax.rsqrt((values**2).sum(axis, keepdims=True) + 1e-12)


def step(
    *,
    slot_powers: Float[Array, "mics slots sawada_bins"],
    following: Float[Array, "mics mics sawada_bins"],
    shares: Float[Array, "candidates slots"],
    presences: Float[Array, "candidates"],
) -> Pooled:
    """A component is the talker's who is loud when it is."""
    powers = slot_powers.sum(1)
    in_bins = powers.sum(0) + TINY
    timing = jnp.einsum("ks,csf->kcf", _standardised(shares, 1), _standardised(jnp.sqrt(slot_powers / in_bins), 1))
    claims = jnp.maximum(timing, 0) ** SHARPNESS
    rivals = weighted_sum(presences[:, None, None], claims, 0) + (1 - presences[:, None, None]) * claims
    # Between counting each bin alike, as the paper does, and counting each by its power.
    owned = claims / (rivals + UNCLAIMED**SHARPNESS) * powers * jax.lax.rsqrt(in_bins * in_bins.sum() + TINY)
    totals = owned.sum((1, 2))
    pooled = totals / (presences @ totals + (1 - presences) * totals + TINY)

    stronger = (pooled > pooled[:, None]) * presences * (presences > 0.5)
    pairs = owned[:, :, None] * weighted_sum(stronger[..., None, None], owned, 1)[:, None]
    pairs *= 1 - jnp.eye(len(powers))[..., None]
    return Pooled(pooled, weighted_sum(pairs, jnp.maximum(following, 0), (1, 2, 3)) / (pairs.sum((1, 2, 3)) + TINY))


def pool(mics: int) -> Program:
    return Program(
        step, mics=mics, candidates=MAX_TALKERS, slots=TRACKED_SECONDS * SECOND_SLOTS, sawada_bins=STREAM_BINS
    )
