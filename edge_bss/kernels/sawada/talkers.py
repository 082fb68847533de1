"""The paper's two quantities for each candidate talker, pooled over the bins in which ICA finds that talker."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS, TINY, WINDOW_SLOTS
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.presence import share_among
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.rule import STREAM_BINS

SHARPNESS = 8
LEAST_SHARE = 0.01
# In a live room a real talker's envelope holds the others' reverberation too, and correlates with theirs at up to 0.7.
# So only this part of a correlation counts against one of whom the tracker is sure, and all of it from this doubt on.
SURE_PART, FULL_DOUBT = 0.5, 0.25


class Pooled(NamedTuple):
    powers: Float[Array, "candidates"]  # Equation 5's, as a share of all the talkers'.
    correlations: Float[Array, "candidates"]  # Equation 7's, the largest with a stronger talker; 0 for the strongest.


def _standardised(values: jax.Array) -> jax.Array:
    """Along the slots, which are the second axis."""
    values -= values.mean(1, keepdims=True)
    return values * jax.lax.rsqrt((values**2).sum(1, keepdims=True) + 1e-12)


def step(
    *,
    slot_powers: Float[Array, "mics slots sawada_bins"],
    shares: Float[Array, "candidates slots"],
    presences: Float[Array, "candidates"],
) -> Pooled:
    """A component belongs to the talker who is loud when it prevails in its bin."""
    prevailing = _standardised(slot_powers / (slot_powers.sum(0) + TINY))
    timing = weighted_sum(_standardised(shares)[:, None, :, None], prevailing, 2)
    claims = jnp.exp(SHARPNESS * timing)[:, :, None] * (shares + LEAST_SHARE)[:, None, :, None]
    owned = weighted_sum(share_among(claims, presences), slot_powers / (slot_powers.sum((0, 1)) + TINY), 1)
    # Each bin counts by its power: counted alike, they would favour a bright voice over a louder, duller one.
    powers = share_among(weighted_sum(slot_powers.sum((0, 1)), owned, (1, 2)), presences)

    envelopes = _standardised(jnp.sqrt(owned))
    following = weighted_sum(envelopes[:, None, 1:], envelopes[:, :-1], (2, 3)) / STREAM_BINS
    largest = jnp.where((powers > powers[:, None]) & (presences > 0.5), jnp.abs(following), 0).max(1)
    return Pooled(powers, largest * jnp.minimum(SURE_PART + (1 - SURE_PART) * (1 - presences) / FULL_DOUBT, 1))


def pool(mics: int) -> Program:
    return Program(step, mics=mics, candidates=MAX_TALKERS, slots=WINDOW_SLOTS, sawada_bins=STREAM_BINS)
