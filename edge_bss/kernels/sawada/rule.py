"""The count of Sawada, Mukai, Araki and Makino (2005): each bin sorts its independent components, then all vote."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Float

from edge_bss.dimensions import BINS, KEPT_FRAMES, SAWADA_BINS, SECOND_SLOTS, TINY
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.ica import independent_components

NOISE, REVERBERATION, SIGNAL = range(3)
STREAM_BIN_NUMBERS = np.arange(BINS)[SAWADA_BINS]
STREAM_BINS = len(STREAM_BIN_NUMBERS)
STREAM_ITERATIONS = 3
STREAM_DELAYS = (1, 2)  # In frames of 32 ms. With no delay, what ICA has yet to separate would pass for reverberation.


class Quantities(NamedTuple):
    """What the thresholds are held against. There is a component for each mic, and the strongest comes first."""

    powers: Float[Array, "mics sawada_bins"]  # Normalised: a bin's add up to 1.
    correlations: Float[Array, "mics sawada_bins"]  # The largest with any stronger component; 0 for the strongest.


def envelope_correlations(components: Complex, frame_mask: jax.Array, delays: Sequence[int]) -> jax.Array:
    """Equation 7, `[i, k, bins]`: how well component i follows component k, at the best of the delays (in frames)."""
    frames = components.shape[1]
    magnitudes = jnp.sqrt(components.power())
    envelopes = (magnitudes - magnitudes.sum(1, keepdims=True) / jnp.maximum(frame_mask.sum(), 1)) * frame_mask[:, None]
    envelopes *= jax.lax.rsqrt((envelopes**2).sum(1, keepdims=True) + TINY)
    padded = jnp.pad(envelopes, ((0, 0), (max(delays), 0), (0, 0)))
    delayed = jnp.stack([padded[:, max(delays) - delay :][:, :frames] for delay in delays])
    return (envelopes[None, :, None] * delayed[:, None]).sum(3).max(0)


def component_quantities(components: Complex, following: jax.Array) -> Quantities:
    """Step 1, from the outputs of `independent_components` and `envelope_correlations`.

    The paper compares a component with all the others; a reverberation can only follow a stronger one.
    """
    powers = components.power().sum(1)
    powers /= powers.sum(0) + TINY
    order = jnp.arange(len(powers))
    earlier = (order < order[:, None])[..., None]
    stronger = (powers > powers[:, None]) | ((powers == powers[:, None]) & earlier)  # [i, k]: k outranks i.
    correlations = jnp.where(stronger, following, 0).max(1)
    has_rank = stronger.sum(1) == order[:, None, None]
    return Quantities(jnp.where(has_rank, powers, 0).sum(1), jnp.where(has_rank, correlations, 0).sum(1))


def classify(
    quantities: Quantities, noise_power: ArrayLike, reverb_power: ArrayLike, reverb_correlation: ArrayLike
) -> jax.Array:
    """Steps 2 to 4: NOISE, REVERBERATION or SIGNAL for each component. A silent one is noise at any threshold."""
    powers, correlations = quantities
    reverberant = (powers < reverb_power) & (correlations > reverb_correlation)
    return jnp.where((powers < noise_power) | (powers <= 0), NOISE, jnp.where(reverberant, REVERBERATION, SIGNAL))


def count_votes(is_signal: jax.Array) -> jax.Array:
    """From `[components, bins]`, how many bins found 0, 1, 2... signals. The count is the `argmax`."""
    return (is_signal.sum(0) == jnp.arange(len(is_signal) + 1)[:, None]).sum(1).astype(jnp.float32)


class Components(NamedTuple):
    """A window's `Quantities`, and when each component is loud, which tells whose it is. That is in ICA's own order."""

    powers: Float[Array, "mics sawada_bins"]
    correlations: Float[Array, "mics sawada_bins"]
    slot_powers: Float[Array, "mics slots sawada_bins"]


def window_step(
    *,
    spectra: Float[Array, "seconds frames 2 mics sawada_bins"],
    frame_mask: Float[Array, "seconds frames"],
    live: Float[Array, "mics"],
) -> Components:
    window = Complex.from_planes(spectra.transpose(2, 3, 0, 1, 4).reshape(2, len(live), -1, STREAM_BINS))
    components = independent_components(window, frame_mask.ravel(), live, STREAM_ITERATIONS)
    following = envelope_correlations(components, frame_mask.ravel(), STREAM_DELAYS)
    power = components.power()
    return Components(*component_quantities(components, following), power[:, ::2] + power[:, 1::2])


def window_components(mics: int, seconds: int) -> Program:
    sizes = {"frames": len(KEPT_FRAMES), "slots": seconds * SECOND_SLOTS, "sawada_bins": STREAM_BINS}
    return Program(window_step, mics=mics, seconds=seconds, **sizes)
