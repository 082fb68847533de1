"""A window as the tracker's network sees it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_MICS, MAX_TALKERS, WINDOW_SLOTS
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.sawada.rule import STREAM_BINS
from edge_bss.kernels.tracking import similarity, slots
from edge_bss.kernels.tracking.similarity import COMPONENT_TABLES, DELAY_TABLES, FINGERPRINT_TABLES
from edge_bss.kernels.tracking.slots import LEVELS, SOUND_CUES
from edge_bss.kernels.voice.grid import BANDS

VOICE_TABLES = 3
SAWADA_BANDS = 4
SAWADA_FEATURES = 3 * MAX_TALKERS * SAWADA_BANDS
PAIR_FEATURES = COMPONENT_TABLES + FINGERPRINT_TABLES + DELAY_TABLES + VOICE_TABLES
SLOT_FEATURES = SOUND_CUES + FINGERPRINT_TABLES + 2
WINDOW_FEATURES = SAWADA_FEATURES + FINGERPRINT_TABLES + MAX_MICS
AXES = slots.AXES | {"pair_features": PAIR_FEATURES, "slot_features": SLOT_FEATURES, "window_features": WINDOW_FEATURES}


class Features(NamedTuple):
    """What comes from the ICA is first among the pairs' features and among the window's."""

    pairs: Float[Array, "pair_features slots slots"]  # Between -1 and 1.
    slots: Float[Array, "slots slot_features"]
    window: Float[Array, "window_features"]
    mask: Float[Array, "slots"]


def by_window(values: jax.Array) -> jax.Array:
    """`[seconds, ..., second_slots]` to `[..., slots]`."""
    return jnp.moveaxis(values, 0, -2).reshape(*values.shape[1:-1], WINDOW_SLOTS)


def _sawada_features(powers: jax.Array, correlations: jax.Array) -> jax.Array:
    powers, correlations = (jnp.pad(part, ((0, MAX_TALKERS), (0, 0)))[:MAX_TALKERS] for part in (powers, correlations))
    per_bin = jnp.stack([jnp.log(powers + 1e-4) / 2, 4 * powers, 4 * correlations])
    return per_bin.reshape(-1, STREAM_BINS // SAWADA_BANDS).mean(1)


def _voice_tables(levels: jax.Array, harmonics: jax.Array, timbre: jax.Array, mask: jax.Array) -> jax.Array:
    shapes = (levels - levels.mean(1, keepdims=True), harmonics)
    timbre *= jax.lax.rsqrt((timbre**2).sum(1, keepdims=True) + 1e-6) * mask[:, None]
    tables = [similarity.weighted_tables(shape.T[None], mask[None, None], mask)[0] for shape in shapes]
    return jnp.stack([*tables, timbre @ timbre.T])


def step(
    *,
    directions: Shared[Float[Array, "seconds 2 mics bands points second_slots"]],
    weights: Shared[Float[Array, "seconds 2 bands points second_slots"]],
    covariances: Shared[Float[Array, "seconds 2 mics mics bands second_slots"]],
    audibility: Shared[Float[Array, "seconds second_slots sawada_bins"]],
    sound: Shared[Float[Array, "seconds second_slots sound_cues"]],
    slot_harmonics: Shared[Float[Array, "seconds second_slots dense_bins"]],
    slot_timbre: Shared[Float[Array, "seconds second_slots timbre"]],
    slot_mask: Shared[Float[Array, "seconds second_slots"]],
    component_powers: Float[Array, "mics slots sawada_bins"],
    powers: Float[Array, "mics sawada_bins"],
    correlations: Float[Array, "mics sawada_bins"],
    live: Float[Array, "mics"],
) -> Features:
    """From the `Slots` of each second, oldest first, and the window's independent components."""
    mask = slot_mask.ravel()
    audibility, sound, harmonics, timbre = (
        part.reshape(WINDOW_SLOTS, -1) for part in (audibility, sound, slot_harmonics, slot_timbre)
    )
    covariances = by_window(covariances) * (live * live[:, None])[..., None, None]
    overall, amounts = covariances[0].sum(-1), by_window(weights.sum(3)).reshape(2, BANDS, WINDOW_SLOTS)
    prints, distinctness, coherence = similarity.fingerprint_tables(directions, weights[:, 0], overall, live, mask)
    delays, directness = similarity.delay_tables(covariances, amounts, overall, live, mask)
    components = similarity.component_tables(component_powers, audibility, mask)
    return Features(
        pairs=jnp.concatenate([components, prints, delays, _voice_tables(sound[:, :LEVELS], harmonics, timbre, mask)]),
        slots=jnp.concatenate([sound, 4 * distinctness.T, 4 * directness.T], axis=1) * mask[:, None],
        window=jnp.concatenate(
            [_sawada_features(powers, correlations), coherence / 2, live.sum() > jnp.arange(MAX_MICS)]
        ),
        mask=mask,
    )


def window_features(mics: int) -> Program:
    return Program(step, mics=mics, **AXES).with_data_tiling()
