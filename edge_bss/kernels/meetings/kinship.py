"""Whether two impressions are of one seat, and whether they are of one voice."""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_SEATS
from edge_bss.kernels.layers import Weights, dense, load_weights
from edge_bss.kernels.linalg.hermitian import inner, trace
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.meetings import signature
from edge_bss.kernels.meetings.impressions import PHASE_RADIANS, Parts, impression_size, parts_of
from edge_bss.kernels.program import Program
from edge_bss.kernels.tracking.comparison import jeffreys
from edge_bss.kernels.voice.grid import band_means

WEIGHTS_PATH = Path(__file__).with_name("turns.npz")
PLACE_GROUPS, WIDTH = 10, 32
PLACE_FEATURES = PLACE_GROUPS + 3 * len(PHASE_RADIANS) + 4
AMPLE_S = 12  # More speech than this makes a seat no surer.
LAYERS = {"place": (PLACE_FEATURES, WIDTH), "update_place": (WIDTH, WIDTH), "answer_place": (WIDTH, 1)}


class Kinship(NamedTuple):
    """Log likelihood ratios."""

    place: Float[Array, "seats"]
    voice: Float[Array, "seats"]


def place_features(ours: Parts, theirs: Parts, live: jax.Array) -> jax.Array:
    """`[theirs, PLACE_FEATURES]` against one of ours. They are the same either way round, and need no geometry."""
    pairs = (live[:, None] * live)[..., None] * (1 - identity(len(live)))
    weight = 1 / jnp.maximum(pairs.sum(), 1)
    first, second = (part.phases * pairs / (part.seconds + 1e-6)[:, None, None, None] for part in (ours, theirs))
    apart = inner(first - second, first - second) * weight
    steadiness = (inner(first, first) + inner(second, second)) * weight
    nearness = (first + second).sum((1, 2)) * weight  # Of the delays to 0, which tells of the array's size.
    seconds = jnp.minimum(jnp.stack(jnp.broadcast_arrays(ours.seconds, theirs.seconds)), AMPLE_S)
    points = jnp.minimum(trace(ours.directions).sum(1), trace(theirs.directions).sum(1))
    amounts = jnp.stack([seconds.min(0), seconds.max(0), jnp.minimum(points / 500, AMPLE_S)], axis=1)
    divergences = band_means(jeffreys(ours.directions, theirs.directions, live)[0], PLACE_GROUPS)
    logarithms = jnp.log(jnp.concatenate([4 * divergences, apart, amounts], axis=1) + 0.02) / 2
    few_mics = jnp.full((len(apart), 1), 2 / jnp.maximum(live.sum(), 1))
    return jnp.concatenate([logarithms, steadiness - 1, nearness / 2, few_mics], axis=1)


def place_odds(weights: Weights, features: jax.Array) -> jax.Array:
    hidden = relu(dense(weights["place"], features))
    hidden += relu(dense(weights["update_place"], hidden))
    return dense(weights["answer_place"], hidden)[:, 0]


def kinship(mics: int) -> Program:
    weights, calibration = load_weights(WEIGHTS_PATH), load_weights(signature.WEIGHTS_PATH)["calibration"]

    def step(
        *, ours: Float[Array, "impression"], theirs: Float[Array, "seats impression"], live: Float[Array, "mics"]
    ) -> Kinship:
        first, second = parts_of(ours[None], mics), parts_of(theirs, mics)
        placed = (live.sum() > 1) * (trace(first.directions).sum(1) * trace(second.directions).sum(1) > 0)
        cosines = signature.likeness(first.voice, second.voice)
        return Kinship(
            placed * place_odds(weights, place_features(first, second, live)),
            signature.voice_odds(calibration, cosines, first.seconds, second.seconds),
        )

    return Program(step, mics=mics, seats=MAX_SEATS, impression=impression_size(mics))
