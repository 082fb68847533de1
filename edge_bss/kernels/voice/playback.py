"""Whether a band's loudness follows the loudspeaker's.

That still shows where the echo canceller fails: before it has found the echo, and on a device that distorts or slips.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import RATE_HZ, REFERENCE_BINS, SILENT_POWER
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.voice.grid import FRAMES, band_means, band_of

LAGS = 20  # In frames: 640 ms.
PAST_FRAMES = 32
ONSET_BANDS = 8
ROOM_DECAY = 0.5  # Of power, per frame.
MEMORY = 0.85  # Per second.
SHARPNESS = 25
AXES = {"lags": LAGS, "reference_frames": PAST_FRAMES, "onset_bands": ONSET_BANDS, "reference_bins": REFERENCE_BINS}

_BANDS = band_of(np.arange(REFERENCE_BINS) * RATE_HZ / (2 * REFERENCE_BINS))
_AGES = PAST_FRAMES + np.arange(FRAMES)[:, None] - np.arange(PAST_FRAMES + FRAMES) - np.arange(LAGS)[:, None, None]


class Memory(NamedTuple):
    sent: Float[Array, "reference_frames bands"]
    matches: Float[Array, "lags"]  # Running sums, as are all below: of the products of the onsets at each lag...
    energies: Float[Array, "2"]  # ...and of their squares.
    loudness: Float[Array, "2"]  # Of the reference's power, and of the number of seconds.
    coupling: Float[Array, "2 bands"]  # Of the logarithm of what is left over what was sent, and of its weights.


def _onsets(power: jax.Array) -> jax.Array:
    broad = band_means(power, ONSET_BANDS)
    broad += 0.03 * broad.mean(0) + SILENT_POWER
    return jnp.pad((broad[1:] - broad[:-1]) / (broad[1:] + broad[:-1]), ((1, 0), (0, 0)))


def compare(
    memory: Memory, reference: jax.Array, left: jax.Array, heard: jax.Array
) -> tuple[Memory, jax.Array, jax.Array, jax.Array]:
    """From the reference's power in each bin, and the bands' power after and before the echo canceller.

    Returns how loudly each band is playing, how far what is left exceeds the usual for that, and how closely the mics
    follow the reference at all.
    """
    sent = jnp.concatenate([memory.sent, reference @ (_BANDS / _BANDS.sum(0))])
    ours, theirs = _onsets(heard), _onsets(sent)
    products = weighted_sum((_AGES == 0).astype(np.float32), ours @ theirs.T, (1, 2))
    matches = MEMORY * memory.matches + products
    energies = MEMORY * memory.energies + jnp.stack([(ours**2).sum(), (theirs[PAST_FRAMES:] ** 2).sum()])
    correlations = matches * jax.lax.rsqrt(energies[0] * energies[1] + 1)
    rings = np.where(_AGES >= 0, ROOM_DECAY ** np.abs(_AGES), 0).astype(np.float32)
    expected = weighted_sum(jax.nn.softmax(SHARPNESS * correlations)[:, None, None], rings, 0) @ sent

    loudness = MEMORY * memory.loudness + jnp.stack([sent[PAST_FRAMES:].mean(), 1])
    expected /= loudness[0] / loudness[1] + SILENT_POWER
    expected += 0.003 * expected.mean(1, keepdims=True)  # Distortion spreads it.
    trust = expected / (expected + 0.3 * expected.mean(0) + 1e-5)
    over = jnp.log(left + SILENT_POWER) - jnp.log(expected + 1e-6)
    coupling = MEMORY * memory.coupling + jnp.stack([(trust * over).sum(0), trust.sum(0)])
    excess = jnp.clip(over - coupling[0] / (coupling[1] + 1e-9), -6, 6) / 3 * coupling[1] / (coupling[1] + 1)
    playing = jnp.log(1 + 1e4 * expected) / 5
    memory = Memory(sent[-PAST_FRAMES:], matches, energies, loudness, coupling)
    return memory, playing, excess * jnp.minimum(playing.mean(), 1), 3 * correlations.max()
