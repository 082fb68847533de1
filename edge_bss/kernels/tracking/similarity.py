"""Tables of how alike every two slots of a window are, in a form that depends on neither the array nor the gain.

Slots of one talker are alike, so a table has as many patterns as there are talkers. One who sits makes blocks, and
one who walks makes a ridge along the diagonal.
"""

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.dimensions import RATE_HZ, TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.linalg.hermitian import outer_sum, whitening
from edge_bss.kernels.linalg.matrices import diagonal
from edge_bss.kernels.voice.grid import BANDS, BANDS_HZ

FINGERPRINT_TABLES = 10  # Each over a few neighbouring bands.
DELAY_TABLES, COMPONENT_TABLES = 5, 2
LOADING = 1e-4
DELAYS_SAMPLES = 3.2 * np.sinh(np.linspace(-3.3, 3.3, 64))  # Fine for small arrays, and far enough for a metre.
DELAY_SHARPNESS = 12
DIFFUSE_SHARE = 0.7  # So much of the window's mean coherence is put down to the room.
BAND_RADIANS = (2 * np.pi * BANDS_HZ / RATE_HZ).astype(np.float32)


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


def weighted_tables(values: jax.Array, amounts: jax.Array, slot_mask: jax.Array) -> jax.Array:
    """From `[tables, length, slots]`, and how far to trust each value."""
    vectors, _ = _normalised(_centred(values * amounts, amounts), slot_mask)
    return _table(vectors, vectors)


def fingerprint_tables(
    directions: jax.Array, weights: jax.Array, overall: jax.Array, live: jax.Array, slot_mask: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """By the covariances of the whitened directions, early echoes and all.

    Also returns how far each slot stands out, and how coherent the whole window is, for each table.
    """
    whitener, pivots = whitening(overall, LOADING)
    whitener *= live[:, None]

    def of_second(directions: jax.Array, weights: jax.Array) -> jax.Array:
        white = (whitener[..., None, None] * Complex.from_planes(directions)[None]).sum(1)
        return outer_sum(white, weights / (white.power().sum(0) + TINY), 2)

    slots = len(slot_mask)
    amounts = weights.sum(2).swapaxes(0, 1).reshape(BANDS, slots)
    prints = jax.vmap(of_second)(directions, weights).transpose(3, 1, 2, 0, 4).reshape(BANDS, -1, slots)
    prints, energies = _normalised(_centred(prints, amounts[:, None]).reshape(FINGERPRINT_TABLES, -1, slots), slot_mask)
    distinctness = energies / ((amounts**2).reshape(FINGERPRINT_TABLES, -1, slots).sum(1) + 1)
    coherence = jnp.log(pivots).sum(0).reshape(FINGERPRINT_TABLES, -1).mean(1) / jnp.maximum(live.sum() - 1, 1)
    return _table(prints, prints), distinctness, coherence


def _some_pairs(mics: int) -> tuple[np.ndarray, np.ndarray]:
    """All pairs of a few mics; of many, enough to join each to three others."""
    first, second = np.triu_indices(mics, min(1, mics - 1))
    kept = np.isin(second - first, (1, mics // 2, mics - mics // 2, mics - 1)) | (mics < 6)
    return first[kept], second[kept]


def direct_coherence(
    covariances: jax.Array, amounts: jax.Array, overall: jax.Array, total: jax.Array, signs: jax.Array
) -> jax.Array:
    """`[..., mics, mics, BANDS, n]` sums of `amounts` points, less the room's share, as if the mics were matched."""
    powers = diagonal(overall)
    scale = signs[..., None] * total * jax.lax.rsqrt(powers * powers[:, None] + 1e-12)
    diffuse = DIFFUSE_SHARE * (overall / total)[..., None] * amounts[..., None, None, :, :]
    return (covariances - diffuse) * scale[..., None]


def delay_transform(delays_samples: np.ndarray) -> np.ndarray:
    """`[delays, 2 * BANDS]`, from a packed entry and its transpose to the cross-correlation at those delays."""
    cosine, sine = np.cos(delays_samples[:, None] * BAND_RADIANS), np.sin(delays_samples[:, None] * BAND_RADIANS)
    return np.array(np.hstack([cosine + sine, cosine - sine]) / 2, np.float32)


def delay_tables(
    covariances: jax.Array, amounts: jax.Array, overall: jax.Array, live: jax.Array, slot_mask: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Whether two slots choose the same delays between mics, and how well one's choice suits the other.

    Also returns how well each slot's best delays explain it, under each set of weights.
    """
    first, second = _some_pairs(len(live))
    # In the lowest band near mics are in phase, unless one is wired the other way round.
    signs = jnp.sign(overall[..., 0] + overall[..., 0].T)
    direct = direct_coherence(covariances, amounts, overall, amounts[0].sum(-1) + 1, signs)
    both_ways = jnp.concatenate([direct[:, first, second], direct[:, second, first]], axis=2)
    emphasis = np.stack([(1 + BAND_RADIANS) ** -2, (1 + BAND_RADIANS) ** -1])
    profiles = jnp.einsum("kdb,kpbs->kpds", delay_transform(DELAYS_SAMPLES) * np.tile(emphasis, 2)[:, None], both_ways)
    profiles /= ((amounts * emphasis[..., None]).sum(1) + 2)[:, None, None]

    best = profiles.max(2, keepdims=True)
    choices = jnp.exp(DELAY_SHARPNESS * (profiles - best))
    live_pairs = live[first] * live[second]
    choices *= jax.lax.rsqrt((choices**2).sum(2, keepdims=True)) * live_pairs[:, None, None]
    amounts = amounts.sum(1, keepdims=True)
    trust = jnp.tile(amounts / (amounts + 30), (2, 1, 1))
    vectors = jnp.concatenate([choices, profiles]).reshape(4, -1, len(slot_mask)) * trust
    # The last is not centred: a talker who turns their head changes the room's part, but not the direct sound's.
    vectors, _ = _normalised(jnp.concatenate([_centred(vectors, trust), vectors[1:2]]), slot_mask)
    tables = _table(jnp.concatenate([vectors[:2], vectors[:2], vectors[4:]]), vectors)
    return (tables + tables.swapaxes(1, 2)) / 2, best.sum((1, 2)) / jnp.maximum(live_pairs.sum(), 1)


def component_tables(component_powers: jax.Array, audibility: jax.Array, slot_mask: jax.Array) -> jax.Array:
    """Whether the same independent components prevail, under 2 kHz and over. Powers are `[components, slots, bins]`."""
    shares = component_powers / (component_powers.sum(0) + TINY)
    amounts = jnp.broadcast_to(audibility * slot_mask[:, None], shares.shape)
    shares, amounts = (
        part.transpose(2, 0, 1).reshape(COMPONENT_TABLES, -1, len(slot_mask)) for part in (shares, amounts)
    )
    return weighted_tables(shares, amounts, slot_mask)
