"""A spatial model of each person in a recording, and of the room without them, for every bin of a long frame.

With no need to answer at once, a frame can be twice as long as the stream's, and holds more of each voice's echoes.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import BLOCK_SLOTS, MAX_PEOPLE, RATE_HZ, SLOT_BINS, TINY
from edge_bss.kernels.linalg import hermitian
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.program import Program
from edge_bss.kernels.separation.mixture import directions_and_power
from edge_bss.kernels.voice.grid import BANDS, band_of

BINS_HZ = np.arange(SLOT_BINS) * RATE_HZ / (2 * SLOT_BINS)
AXES = {"bins": SLOT_BINS, "slots": BLOCK_SLOTS, "bands": BANDS, "classes": MAX_PEOPLE + 1}  # The room comes last.
NEIGHBOURS = 16  # So many bins lend a little to each other's models, which counts where someone has said little.
LENT_POINTS = 2.0
LOADING, FLOOR = 1e-4, 1e-7  # In proportion to a mic's power, and regardless of it.


class Sums(NamedTuple):
    sums: Float[Array, "classes mics mics bins"]  # Of z z^H, where z = x / |x|.


def speech_weights(power: jax.Array, speech: jax.Array) -> jax.Array:
    """How far to trust each point: speech that stands out from its neighbours and from what came just before."""
    padded = jnp.pad(power, ((1, 0), (6, 6)))
    around = sum(padded[1:, shift : shift + SLOT_BINS] for shift in (0, 3, 9, 12)) / 4
    standing = 2 * power / (power + around + padded[:-1, 6:-6])
    return standing * (speech @ band_of(BINS_HZ).T)


def covariances_of(sums: jax.Array, live: jax.Array) -> jax.Array:
    """With trace 1, and well conditioned."""
    diagonal = identity(len(live))
    nearby = sums.reshape(*sums.shape[:-1], -1, NEIGHBOURS).sum(-1)
    lent = nearby * (LENT_POINTS / (hermitian.trace(nearby) + TINY))[:, None, None]
    sums = (sums + lent.repeat(NEIGHBOURS, -1) + 1e-6 * diagonal) * (1 + LOADING * diagonal)
    sums *= (live[:, None] * live)[..., None]
    return jnp.divide(sums, (hermitian.trace(sums) + TINY)[:, None, None])


def step(
    *,
    spectra: Float[Array, "2 slots mics bins"],
    speech: Float[Array, "slots bands"],  # Its share of each band's power.
    alone: Float[Array, "classes slots"],
) -> Sums:
    directions, power = directions_and_power(Complex.from_planes(spectra))
    weighted = directions * speech_weights(power, speech)[:, None, None]
    people = (alone[:-1] @ weighted.reshape(len(power), -1)).reshape(-1, *directions.shape[1:])
    room = hermitian.weighted_sum(alone[-1, :, None, None, None], directions, 0)
    return Sums(jnp.concatenate([people, room[None]]))


def block_sums(mics: int) -> Program:
    return Program(step, mics=mics, **AXES)
