"""An impression of some speech: how much there was, how it sounded and where it came from. Impressions add up."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS, SIGNATURE_WIDTH
from edge_bss.kernels.linalg.hermitian import plane_wave
from edge_bss.kernels.program import Program
from edge_bss.kernels.tracking import slots
from edge_bss.kernels.voice.grid import BANDS, band_means

PLACE_BANDS = BANDS // 2
# Delays are kept as phases, so that a wild one cannot drag their mean. Some of these suit an array of any size.
PHASE_RADIANS = np.geomspace(0.08, 4, 8, dtype=np.float32)


class Parts(NamedTuple):
    """Of a flat impression, in this order."""

    seconds: jax.Array  # In which they were heard alone, or nearly.
    voice: jax.Array  # [SIGNATURE_WIDTH]
    directions: jax.Array  # [mics, mics, PLACE_BANDS]
    phases: jax.Array  # [mics, mics, radians]


class Impressions(NamedTuple):
    impressions: Float[Array, "candidates impression"]
    alone: Float[Array, "candidates slots"]  # How far each slot is theirs and nobody else's.


def impression_size(mics: int) -> int:
    return 1 + SIGNATURE_WIDTH + mics * mics * (PLACE_BANDS + len(PHASE_RADIANS))


def parts_of(impressions: jax.Array, mics: int) -> Parts:
    places = impressions[:, 1 + SIGNATURE_WIDTH :].reshape(len(impressions), mics, mics, -1)
    voice = impressions[:, 1 : 1 + SIGNATURE_WIDTH]
    return Parts(impressions[:, 0], voice, places[..., :PLACE_BANDS], places[..., PLACE_BANDS:])


def step(
    *,
    speaking: Float[Array, "candidates slots"],
    shares: Float[Array, "candidates slots"],
    delays: Float[Array, "candidates mics"],
    directions: Float[Array, "candidates mics mics bands"],
    signatures: Float[Array, "slots signature"],
) -> Impressions:
    """Of one window. A slot is in several, so that a talker's windows add up to their speech."""
    alone = speaking * (shares / (shares.sum(0) + 0.05)) ** 2
    seconds = alone.mean(1, keepdims=True)
    phases = plane_wave(delays, PHASE_RADIANS) * seconds[..., None, None]
    places = jnp.concatenate([band_means(directions, PLACE_BANDS), phases], axis=3).reshape(len(seconds), -1)
    return Impressions(jnp.concatenate([seconds, alone @ signatures / len(signatures), places], axis=1), alone)


def window_impressions(mics: int) -> Program:
    sizes = {"candidates": MAX_TALKERS, "signature": SIGNATURE_WIDTH, "impression": impression_size(mics)}
    return Program(step, mics=mics, **sizes, **slots.AXES)
