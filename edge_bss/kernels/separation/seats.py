"""Finds where talkers sit, as the delay of their direct sound at each mic, with no knowledge of the geometry.

Each frame of the newest second proposes the delays at which its onsets line up best. Known seats and proposals are
then judged alike: their support is what they explain of the window's frames that no better seat does.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import FRAME_SAMPLES, SEPARATOR_FRAMES, SEPARATOR_SECONDS, SILENT_POWER, talker_channels
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.separation.bands import BAND_BINS, BANDS

LAGS = np.arange(-80, 80, dtype=np.float32) / 4  # In samples: mics up to 43 cm apart.
BAND_RADIANS = (2 * np.pi / FRAME_SAMPLES * (BAND_BINS * np.arange(BANDS) + (BAND_BINS - 1) / 2)).astype(np.float32)
# Two seats are one unless their delays differ by this many samples at each mic, and by this share of their size.
SAME_SEAT_SAMPLES = 0.12
SAME_SEAT_SHARE = 0.22
MARGIN = 1.5  # A nearby reflection explains a talker's frames about as well as the talker does, but no better.


class Survey(NamedTuple):
    """The places are the known seats, and then the best new one."""

    delays: Float[Array, "places mics"]
    support: Float[Array, "places frames"]
    fits: Float[Array, "places frames"]  # From 0 to about 1.
    same: Float[Array, "seats seats"]  # Which of the known seats have drifted together.


def steering(delays: jax.Array, radians: np.ndarray, lead: float = 0.0) -> jax.Array:
    """Packed `a a^H` for `[..., mics]` delays, at frequencies in radians per sample, with its phases advanced."""
    phase = (delays[..., None, :] - delays[..., None])[..., None] * radians
    return np.float32(2**0.5) * jnp.sin(phase + (np.pi / 4 + lead))


def _delays_from(lags: jax.Array, live: jax.Array) -> jax.Array:
    """The delays, with a mean of zero, that best fit `[..., mics, mics]` lags from row to column."""
    return weighted_sum(live[:, None], lags, -2) * live / jnp.maximum(live.sum(), 1)


def _propose(cross_spectra: jax.Array, live: jax.Array) -> jax.Array:
    """Each frame's delays, from the peak of every pair's cross-correlation."""
    frames, mics = cross_spectra.shape[:2]
    first, second = np.triu_indices(mics, 1) if mics > 1 else np.zeros((2, 1), int)
    pairs = cross_spectra.reshape(frames, -1, BANDS)[:, np.stack([first * mics + second, second * mics + first], 1)]
    phase = BAND_RADIANS[:, None] * LAGS
    transform = np.concatenate([np.cos(phase) + np.sin(phase), np.cos(phase) - np.sin(phase)])
    peaks = (pairs.reshape(-1, 2 * BANDS) @ transform).argmax(-1).reshape(frames, -1)
    unit = np.eye(mics, dtype=np.float32)
    placing = unit[first, :, None] * unit[second, None] - unit[second, :, None] * unit[first, None]
    return _delays_from(weighted_sum((LAGS[0] + peaks * (LAGS[1] - LAGS[0]))[..., None, None], placing, 1), live)


def _corrections(delays: jax.Array, cross_spectra: jax.Array, live: jax.Array) -> jax.Array:
    """One Gauss-Newton step. Unlike a new search for peaks, it cannot jump to a louder talker."""
    slopes = weighted_sum(steering(delays, BAND_RADIANS, np.pi / 2) * BAND_RADIANS, cross_spectra, -1)
    sizes = jnp.sqrt(2 * (cross_spectra**2 + cross_spectra.swapaxes(1, 2) ** 2))
    lags = (slopes - slopes.swapaxes(1, 2)) / (weighted_sum(BAND_RADIANS**2, sizes, -1) + SILENT_POWER)
    return _delays_from(lags, live)


def _are_same(places: jax.Array, seats: jax.Array, live: jax.Array) -> jax.Array:
    seats -= weighted_sum(live, seats, 1)[:, None] / jnp.maximum(live.sum(), 1)  # A mic may have died since.
    tolerance = SAME_SEAT_SAMPLES**2 + (SAME_SEAT_SHARE * seats) ** 2
    return weighted_sum(live, (places[:, None] - seats) ** 2 - tolerance, -1) < 0


def step(
    proposals: int,
    *,
    onset_spectra_window: Shared[Float[Array, "frames mics mics bands"]],
    onset_weights_window: Shared[Float[Array, "frames"]],
    seats: Float[Array, "seats mics"],
    taken: Float[Array, "seats"],
    live: Float[Array, "mics"],
) -> Survey:
    cross_spectra, weights = onset_spectra_window, onset_weights_window
    frames, known = len(weights), len(seats)
    places = jnp.concatenate([seats, _propose(cross_spectra[-proposals:], live)])
    flat = cross_spectra.reshape(frames, -1)
    fits = jnp.maximum(steering(places, BAND_RADIANS).reshape(len(places), -1) @ flat.T, 0)
    same = _are_same(places, seats, live) * taken
    eligible = jnp.concatenate([taken, 1 - same[known:].max(1)])
    is_proposer = np.pad(np.eye(proposals, dtype=np.float32), ((known, 0), (frames - proposals, 0)))
    fits *= eligible[:, None] * (1 - is_proposer)  # A frame is no witness for its own proposal.
    worth = fits**2 * jnp.sqrt(weights)

    gains = jnp.maximum(worth[known:] - MARGIN * worth[:known].max(0), 0).sum(1)
    chosen = jnp.concatenate([jnp.arange(known), known + gains.argmax()[None]])
    places, fits, worth = places[chosen], fits[chosen], worth[chosen]
    wins = worth >= worth[:known].max(0)
    rank = jnp.where(jnp.arange(known + 1) < known, jnp.where(wins, worth, 0).sum(1), -1)
    support = jnp.maximum(worth - MARGIN * jnp.where((rank > rank[:, None])[..., None], worth, 0).max(1), 0)
    own_frames = (jnp.where(wins, support, 0) @ flat).reshape(-1, *cross_spectra.shape[1:])
    return Survey(places + _corrections(places, own_frames, live), support, fits, same[:known])


def survey(mics: int, proposals: int) -> Program:
    """So many of the newest frames propose a seat, which is most of the cost."""
    frames, seats = SEPARATOR_SECONDS * SEPARATOR_FRAMES, talker_channels(mics)
    return Program(partial(step, proposals), mics=mics, frames=frames, bands=BANDS, seats=seats, places=seats + 1)
