"""A window as the pooled rule's network sees it, in a form that depends on neither the array nor the gain.

Each moment gets a spatial fingerprint in each band. Moments of one talker have like fingerprints, so the table of
their similarities has as many patterns as there are talkers.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_MICS, MAX_TALKERS, RATE_HZ, TINY
from edge_bss.kernels.counting.cues import AXES, BANDS, BINS_HZ, CUES, DENSE_BINS, LEVELS, SLOTS
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import outer_sum, whitening
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.sawada.rule import STREAM_BINS, Quantities

TABLES = 10  # Of fingerprints, each over a few neighbouring bands.
PAIR_FEATURES = TABLES + 6
SLOT_FEATURES = CUES + TABLES + 2
SAWADA_BANDS = 4
WINDOW_FEATURES = 3 * MAX_TALKERS * SAWADA_BANDS + TABLES + MAX_MICS
LOADING = 1e-4
DELAYS_SAMPLES = 4 * np.sinh(np.linspace(-2.5, 2.5, 64))  # Fine for small arrays, and far enough for half a metre.
DELAY_SHARPNESS = 12
DIFFUSE_SHARE = 0.7  # So much of the window's mean coherence is put down to the room.


class Features(NamedTuple):
    pairs: Float[Array, "pair_features slots slots"]  # Between -1 and 1.
    slots: Float[Array, "slots slot_features"]
    window: Float[Array, "window_features"]
    slot_mask: Float[Array, "slots"]


def feature_axes(seconds: int) -> dict[str, int]:
    features = {"pair_features": PAIR_FEATURES, "slot_features": SLOT_FEATURES, "window_features": WINDOW_FEATURES}
    return AXES | features | {"seconds": seconds, "slots": seconds * SLOTS}


def _normalised(vectors: jax.Array, slot_mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`[tables, length, slots]` at unit length, or shorter where they were short, and their squared lengths."""
    energies = (vectors**2).sum(1)
    usual = energies.sum(1, keepdims=True) / jnp.maximum(slot_mask.sum(), 1)
    return vectors * jax.lax.rsqrt(energies + 0.3 * usual + 1e-3)[:, None], energies


def _centred(values: jax.Array, amounts: jax.Array) -> jax.Array:
    """Sums of `amounts` terms, less what all slots share: the room's diffuse sound tells no talker from another."""
    return values - amounts * values.sum(-1, keepdims=True) / (amounts.sum(-1, keepdims=True) + 1e-6)


def _table(rows: jax.Array, columns: jax.Array) -> jax.Array:
    return jnp.einsum("cds,cdt->cst", rows, columns)


def _fingerprints(directions: jax.Array, weights: jax.Array, whitener: Complex) -> jax.Array:
    """`[BANDS, mics, mics, seconds, SLOTS]`: covariances of the whitened directions, early echoes and all."""

    def of_second(directions: jax.Array, weights: jax.Array) -> jax.Array:
        white = (whitener[..., None, None] * Complex.from_planes(directions)[None]).sum(1)
        return outer_sum(white, weights / (white.power().sum(0) + TINY), 2)

    return jax.vmap(of_second)(directions, weights).transpose(3, 1, 2, 0, 4)


def _delay_profiles(covariances: jax.Array, amounts: jax.Array, overall: jax.Array) -> jax.Array:
    """`[2, pairs, DELAYS, slots]`: how well each delay between each pair of mics explains all bands at once."""
    first, second = np.triu_indices(len(overall), min(1, len(overall) - 1))
    powers = (overall * jnp.eye(len(overall))[:, :, None]).sum(1)
    total = amounts[0].sum(-1) + 1
    # In the lowest band all mics are in phase, unless one is wired the other way round.
    polarity = jnp.sign(overall + overall.swapaxes(0, 1))[..., :1]
    scale = polarity * total * jax.lax.rsqrt(powers * powers[:, None] + 1e-12)
    excess = (covariances - DIFFUSE_SHARE * (overall / total)[..., None] * amounts[:, None, None]) * scale[..., None]
    both_ways = jnp.concatenate([excess[:, first, second], excess[:, second, first]], axis=2)

    radians = 2 * np.pi * BINS_HZ.reshape(BANDS, -1).mean(1) / RATE_HZ
    emphasis = np.stack([(1 + radians) ** -2, (1 + radians) ** -1]).astype(np.float32)
    cosine, sine = np.cos(DELAYS_SAMPLES[:, None] * radians), np.sin(DELAYS_SAMPLES[:, None] * radians)
    steering = np.hstack([cosine + sine, cosine - sine]) * np.tile(emphasis, 2)[:, None] / 2
    profiles = jnp.einsum("kdb,kpbs->kpds", steering.astype(np.float32), both_ways)
    return profiles / ((amounts * emphasis[..., None]).sum(1) + 2)[:, None, None]


def _delay_tables(profiles: jax.Array, amounts: jax.Array, slot_mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Whether two slots choose the same delays, and how well one's choice suits the other; and each one's best fit."""
    best = profiles.max(2, keepdims=True)
    choices = jnp.exp(DELAY_SHARPNESS * (profiles - best))
    choices *= jax.lax.rsqrt((choices**2).sum(2, keepdims=True))
    amounts = amounts.sum(1, keepdims=True)
    trust = jnp.tile(amounts / (amounts + 30), (2, 1, 1))
    vectors = jnp.concatenate([choices, profiles]).reshape(4, -1, len(slot_mask))
    vectors, _ = _normalised(_centred(vectors * trust, trust), slot_mask)
    tables = _table(jnp.tile(vectors[:2], (2, 1, 1)), vectors)
    return (tables + tables.swapaxes(1, 2)) / 2, best.sum((1, 2))


def _spatial_features(
    directions: jax.Array, weights: jax.Array, covariances: jax.Array, live: jax.Array, slot_mask: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """The tables of similarities, each slot's own coherence, and how coherent each band is over the whole window."""
    mics, slots = len(live), len(slot_mask)
    amounts = weights.sum(3).transpose(1, 2, 0, 3).reshape(2, BANDS, slots)
    covariances = covariances.transpose(1, 2, 3, 4, 0, 5).reshape(2, mics, mics, BANDS, slots)
    covariances *= (live * live[:, None])[..., None, None]
    overall = covariances[0].sum(-1)
    whitener, pivots = whitening(overall, LOADING)
    spread = jnp.log(pivots).sum(0).reshape(TABLES, -1).mean(1) / jnp.maximum(live.sum() - 1, 1)

    prints = _fingerprints(directions, weights[:, 0], whitener * live[:, None]).reshape(BANDS, mics**2, slots)
    prints, energies = _normalised(_centred(prints, amounts[0, :, None]).reshape(TABLES, -1, slots), slot_mask)
    coherence = energies / ((amounts[0] ** 2).reshape(TABLES, -1, slots).sum(1) + 1)

    delay_tables, fit = _delay_tables(_delay_profiles(covariances, amounts, overall), amounts, slot_mask)
    fit /= jnp.maximum(live.sum() * (live.sum() - 1) / 2, 1)
    return jnp.concatenate([_table(prints, prints), delay_tables]), 4 * jnp.concatenate([coherence, fit]).T, spread / 2


def _sawada_features(quantities: Quantities) -> jax.Array:
    powers, correlations = (jnp.pad(part, ((0, MAX_TALKERS), (0, 0)))[:MAX_TALKERS] for part in quantities)
    per_bin = jnp.stack([jnp.log(powers + 1e-4) / 2, 4 * powers, 4 * correlations])
    return per_bin.reshape(-1, STREAM_BINS // SAWADA_BANDS).mean(1)


def window_features(mics: int, seconds: int) -> Program:
    """From a window's `Cues`, oldest first, and its `Quantities`."""

    def step(
        *,
        directions: Shared[Float[Array, "seconds 2 mics bands points second_slots"]],
        weights: Shared[Float[Array, "seconds 2 bands points second_slots"]],
        covariances: Shared[Float[Array, "seconds 2 mics mics bands second_slots"]],
        harmonics: Shared[Float[Array, "seconds second_slots dense_bins"]],
        sound: Shared[Float[Array, "seconds second_slots cues"]],
        frame_mask: Shared[Float[Array, "seconds frames"]],
        powers: Float[Array, "mics sawada_bins"],
        correlations: Float[Array, "mics sawada_bins"],
        live: Float[Array, "mics"],
    ) -> Features:
        slot_mask = frame_mask.ravel()[1::2]
        spatial, coherence, spread = _spatial_features(directions, weights, covariances, live, slot_mask)

        sound = sound.reshape(-1, CUES)
        loudest = jnp.where(slot_mask[:, None] > 0, sound[:, :LEVELS], -100).max()
        levels = jnp.maximum(sound[:, :LEVELS] - loudest, -14) / 3 + 2
        slots = jnp.concatenate([levels, sound[:, LEVELS:], coherence], axis=1) * slot_mask[:, None]

        shapes = levels - levels.mean(1, keepdims=True)
        voices = jnp.stack([jnp.pad(shapes, ((0, 0), (0, DENSE_BINS - LEVELS))), harmonics.reshape(-1, DENSE_BINS)])
        voices -= (voices * slot_mask[:, None]).sum(1, keepdims=True) / jnp.maximum(slot_mask.sum(), 1)
        voices, _ = _normalised(voices.swapaxes(1, 2) * slot_mask, slot_mask)

        mic_count = live.sum() > jnp.arange(MAX_MICS)
        window = jnp.concatenate([_sawada_features(Quantities(powers, correlations)), spread, mic_count])
        return Features(jnp.concatenate([spatial, _table(voices, voices)]), slots, window, slot_mask)

    return Program(step, mics=mics, **feature_axes(seconds)).with_data_tiling()
