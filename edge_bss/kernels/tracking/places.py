"""Where each candidate is and what they sound like, with no knowledge of the geometry."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS, SILENT_POWER, WINDOW_SLOTS
from edge_bss.kernels.linalg.hermitian import plane_wave, polarities, trace, weighted_sum
from edge_bss.kernels.linalg.matrices import identity
from edge_bss.kernels.presence import share_among
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.tracking.features import by_window
from edge_bss.kernels.tracking.similarity import BAND_RADIANS, delay_transform, direct_coherence
from edge_bss.kernels.tracking.slots import AXES
from edge_bss.kernels.voice.grid import BANDS

LAGS = np.arange(-144, 144, dtype=np.float32) / 2  # In samples: mics up to 1.5 m apart.
RECENCY = np.exp(np.arange(1 - WINDOW_SLOTS, 1, dtype=np.float32) / 16)  # A walker is where they last spoke.
NEWTON_STEPS = 2
LOW_BANDS = 4
FULL_FIT, FIT_SHARPNESS = 0.8, 4
# A band's sum keeps only this much of a long lag, which would otherwise pass for its alias.
_KEPT = np.tile(np.sinc(LAGS[:, None] * np.gradient(BAND_RADIANS) / (2 * np.pi)).clip(0.0) ** 0.5, 2).astype(np.float32)


class Places(NamedTuple):
    signatures: Float[Array, "candidates mics mics bands"]  # Sums of the directions of their clear points.
    delays: Float[Array, "candidates mics"]  # Of their direct sound, in samples, with a mean of zero.
    timbres: Float[Array, "candidates timbre"]
    snrs_db: Float[Array, "candidates"]


def _delays_from(lags: jax.Array, live: jax.Array) -> jax.Array:
    """The delays that best fit `[..., mics, mics]` lags from row to column."""
    return weighted_sum(live[:, None], lags, -2) * live / jnp.maximum(live.sum(), 1)


def _peak_delays(cross_spectra: jax.Array, live: jax.Array) -> jax.Array:
    """From the peak of every pair's cross-correlation (Knapp and Carter, 1976)."""
    count, mics = cross_spectra.shape[:2]
    first, second = np.triu_indices(mics, min(1, mics - 1))
    pairs = cross_spectra.reshape(count, -1, BANDS)[:, np.stack([first * mics + second, second * mics + first], 1)]
    peaks = (pairs.reshape(-1, 2 * BANDS) @ (delay_transform(LAGS) * _KEPT).T).argmax(-1).reshape(count, -1)
    unit = np.eye(mics, dtype=np.float32)
    placing = unit[first, :, None] * unit[second, None] - unit[second, :, None] * unit[first, None]
    return _delays_from(weighted_sum((LAGS[0] + peaks * (LAGS[1] - LAGS[0]))[..., None, None], placing, 1), live)


def _corrections(delays: jax.Array, cross_spectra: jax.Array, live: jax.Array) -> jax.Array:
    """One Gauss-Newton step, which finds the peak between two lags."""
    slopes = weighted_sum(plane_wave(delays, BAND_RADIANS, np.pi / 2) * BAND_RADIANS, cross_spectra, -1)
    sizes = jnp.sqrt(2 * (cross_spectra**2 + cross_spectra.swapaxes(1, 2) ** 2))
    lags = (slopes - slopes.swapaxes(1, 2)) / (weighted_sum(BAND_RADIANS**2, sizes, -1) + SILENT_POWER)
    return _delays_from(lags, live)


def _fits(delays: jax.Array, directions: jax.Array) -> jax.Array:
    """How well each cell's direct sound suits these delays, up to 1."""
    return weighted_sum(plane_wave(delays, BAND_RADIANS)[..., None], directions, (-4, -3))


def step(
    *,
    covariances: Shared[Float[Array, "seconds 2 mics mics bands second_slots"]],
    slot_timbre: Shared[Float[Array, "seconds second_slots timbre"]],
    slot_snr_db: Shared[Float[Array, "seconds second_slots"]],
    leads: Shared[Float[Array, "candidates slots"]],
    shares: Float[Array, "candidates slots"],
    presences: Float[Array, "candidates"],
    live: Float[Array, "mics"],
) -> Places:
    """A quiet talker seldom leads a whole slot, so this works on cells, which are one band of one slot."""
    mics = len(live)
    harmonic, onset = by_window(covariances) * (live * live[:, None])[..., None, None]
    overall, amounts = harmonic.sum(-1), trace(onset.transpose(3, 0, 1, 2)).T
    signs = polarities((overall / (trace(overall) + 1))[..., :LOW_BANDS].sum(-1))
    direct = direct_coherence(onset, amounts, overall, trace(overall) + 1, signs) * (1 - identity(mics))[..., None]
    directions = direct * jax.lax.rsqrt((direct**2).sum((0, 1)) * live.sum() * (live.sum() - 1) + 1e-6)

    def cross_spectra(cells: jax.Array) -> jax.Array:
        sizes = jax.lax.rsqrt(weighted_sum(cells, amounts, -1) + 1)
        return weighted_sum(cells[:, None, None], direct, -1) * sizes[:, None, None]

    # Each is first sought where those before do not fit, and then all share out the cells.
    slots, unexplained, fits = ((leads + shares**2) * RECENCY)[:, None], jnp.ones(amounts.shape), []
    for own in slots:
        fits.append(_fits(_peak_delays(cross_spectra((own * unexplained)[None]), live), directions)[0])
        unexplained *= jnp.clip(2 * (FULL_FIT - fits[-1]), 0.02, 1)
    owned = share_among(jnp.exp(FIT_SHARPNESS * jnp.stack(fits)) * (shares + 0.05)[:, None], presences)
    spectra = cross_spectra(owned * slots)
    delays = _peak_delays(spectra, live)
    for _ in range(NEWTON_STEPS):
        delays += _corrections(delays, spectra, live)
    signatures = weighted_sum((owned * (leads * RECENCY)[:, None])[:, None, None], harmonic, -1)

    evenly = leads / (leads.sum(1, keepdims=True) + 1e-6)
    timbre = slot_timbre.reshape(WINDOW_SLOTS, -1)
    timbres = evenly @ (timbre * jax.lax.rsqrt((timbre**2).sum(1, keepdims=True) + 1e-6))
    return Places(signatures, delays, timbres, weighted_sum(evenly, slot_snr_db.ravel(), 1))


def window_places(mics: int) -> Program:
    return Program(step, mics=mics, candidates=MAX_TALKERS, **AXES)
