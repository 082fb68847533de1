"""How each candidate compares with each person who is known, as the linker's network is told it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_PEOPLE, MAX_TALKERS, SECOND_SLOTS
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.tracking import slots
from edge_bss.kernels.tracking.places import Places
from edge_bss.kernels.voice.grid import GROUPS, band_means

LINK_FEATURES = GROUPS + 19
LOADING = 1e-4
AXES = slots.AXES | {"candidates": MAX_TALKERS, "people": MAX_PEOPLE, "link_features": LINK_FEATURES}


class People(NamedTuple):
    """As `Places`, averaged over their recent speech."""

    signatures: Float[Array, "people mics mics bands"]
    delays: Float[Array, "people mics"]
    timbres: Float[Array, "people timbre"]
    leads: Float[Array, "people slots"]  # In this window, as far as the last one saw it; so too `speaking`.
    speaking: Float[Array, "people slots"]
    unheard_s: Float[Array, "people"]
    heard_s: Float[Array, "people"]
    restlessness: Float[Array, "people"]  # How far their delays have lately moved each second, against their size.


class Comparison(NamedTuple):
    comparisons: Float[Array, "candidates people link_features"]
    moves: Float[Array, "candidates people"]  # From the person's delays to the candidate's, against their size.


def jeffreys(ours: jax.Array, theirs: jax.Array, live: jax.Array) -> jax.Array:
    """Jeffreys' divergence between each two signatures, whatever their scale: 0 for equal ones."""
    both = jnp.concatenate([ours, theirs]) * (live[:, None] * live)[..., None]
    both /= (hermitian.trace(both) + 1e-6)[:, None, None]
    inverses, _ = hermitian.invert(both + identity(len(live)) * jnp.where(live, LOADING, 1)[:, None])
    first, second = slice(len(ours)), slice(len(ours), None)
    there, back = (
        hermitian.inner(inverses[first, None], both[second]),
        hermitian.inner(both[first, None], inverses[second]),
    )
    return jnp.log(jnp.maximum(there * back / jnp.maximum(live.sum(), 1) ** 2, 1))


def _lengths(vectors: jax.Array) -> jax.Array:
    return jnp.sqrt((vectors**2).sum(-1) + 1e-6)


def step(
    *,
    places: Places,
    leads: Shared[Float[Array, "candidates slots"]],
    speaking: Shared[Float[Array, "candidates slots"]],
    people: People,
    live: Float[Array, "mics"],
) -> Comparison:
    seen = (np.arange(leads.shape[1]) < leads.shape[1] - SECOND_SLOTS).astype(np.float32)
    distances = _lengths((places.delays[:, None] - people.delays) * live)
    moves = distances / (_lengths(places.delays)[:, None] + _lengths(people.delays) + 0.05)
    ours = [
        jnp.log(hermitian.trace(places.signatures).sum(1) + 1) / 4,
        jnp.log((leads * seen).sum(1) + 0.1) / 2,
        jnp.log(leads.sum(1) + 0.1) / 2,
        _lengths(places.timbres),
        places.snrs_db / 20,
        jnp.full(len(leads), 2 / jnp.maximum(live.sum(), 1)),
    ]
    theirs = [
        jnp.log(hermitian.trace(people.signatures).sum(1) + 1) / 4,
        jnp.log(people.leads.sum(1) + 0.1) / 2,
        jnp.log(jnp.minimum(people.unheard_s, 30) + 1),
        jnp.log(jnp.minimum(people.heard_s, 10) + 1),
        4 * people.restlessness,
        _lengths(people.timbres),
    ]
    old_leads, old_speaking = leads * seen, speaking * seen
    between = [
        jnp.log(distances + 0.03) / 2,
        jnp.log(moves + 0.02) + 1.5,
        3 * moves,
        2 * places.timbres @ people.timbres.T / (_lengths(places.timbres)[:, None] * _lengths(people.timbres)),
        3 * old_leads @ people.leads.T / (_lengths(old_leads)[:, None] * _lengths(people.leads) + 0.02),
        jnp.minimum(old_speaking[:, None], people.speaking).sum(2) / 12,
        jnp.abs(old_speaking[:, None] - people.speaking).sum(2) / 12,
    ]
    scalars = jnp.stack(jnp.broadcast_arrays(*(values[:, None] for values in ours), *theirs, *between), axis=2)
    divergences = band_means(jeffreys(places.signatures, people.signatures, live), GROUPS)
    return Comparison(jnp.concatenate([jnp.log(divergences + 0.02) + 1, scalars], axis=2), moves)


def compare(mics: int) -> Program:
    return Program(step, mics=mics, **AXES)
