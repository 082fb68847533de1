"""The separator's network: how loud each class is in each bin, now.

All classes share its weights, so it serves any number of talkers. It has three scales. A layer shared by all bins
reads their cues. A recurrent layer shared by all bands pools that over time, frequency and the other classes. A
recurrent layer over the whole spectrum follows each voice's harmonics and rhythm. Their answers return to the bins.
"""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu
from jaxtyping import Array, Float

from edge_bss.dimensions import TRAITS
from edge_bss.kernels.layers import Weights, across, dense
from edge_bss.kernels.linalg.hermitian import weighted_sum
from edge_bss.kernels.rough import rough_exp
from edge_bss.kernels.separation import bands
from edge_bss.kernels.separation.classes import BANDS
from edge_bss.kernels.separation.cues import BAND_CUES, CLASS_CUES, LIKELIHOOD_CUES, SHARED_CUES, Cues
from edge_bss.kernels.separation.wiener import PARTS

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
BIN_WIDTH, BAND_WIDTH, VOICE_WIDTH = 8, 24, 48
HARMONIC_BINS = 96  # Up to 1.5 kHz, where small arrays say least and voices are loudest.
SUMMARY_ROWS = 2
LARGEST_LOGIT = 16
AXES = {"band_width": BAND_WIDTH, "voice_width": VOICE_WIDTH}
LAYERS = {
    "class_bin": (CLASS_CUES, BIN_WIDTH),
    "shared_bin": (SHARED_CUES, BIN_WIDTH),
    "band": (BIN_WIDTH + BAND_CUES, BAND_WIDTH),
    "place": (BANDS - 1, BAND_WIDTH),
    "traits": (TRAITS, BAND_WIDTH),
    "neighbours": (BANDS, BANDS),
    "voice": (HARMONIC_BINS + SUMMARY_ROWS * BANDS + BAND_WIDTH + VOICE_WIDTH, 2 * VOICE_WIDTH),
    "spread": (VOICE_WIDTH, HARMONIC_BINS + 2 * BAND_WIDTH),
    "company": (BAND_WIDTH, 2 * BAND_WIDTH),
    "memory": (2 * BAND_WIDTH, 2 * BAND_WIDTH),
    "update": (BAND_WIDTH, BIN_WIDTH + LIKELIHOOD_CUES + PARTS),
    "answer": (BIN_WIDTH, PARTS),
}


class Memory(NamedTuple):
    bands: Float[Array, "band_width classes bands"]
    voices: Float[Array, "classes voice_width"]


def _gated(old: jax.Array, drive: jax.Array, axis: int) -> jax.Array:
    """A minimal gated unit (Zhou et al., 2016), with x / (1 + |x|) as its cheap sigmoid."""
    gate, new = jnp.split(drive / (1 + jnp.abs(drive)), 2, axis)
    return old + (0.5 + 0.5 * gate) * (2 * new - old)


def variances(
    weights: Weights, memory: Memory, cues: Cues, traits: Float[Array, "classes traits"]
) -> tuple[Memory, Float[Array, "3 classes bins"]]:
    """Of each class's three parts, adding up to 1 in a bin. The first trait is whether the class exists."""
    exists = traits[:, :1]
    in_bins = bands.split(across(weights["class_bin"], cues.by_class), BANDS)
    in_bins += bands.split(across(weights["shared_bin"], cues.shared), BANDS)[:, None]
    pooled = weighted_sum(cues.emphasis, relu(in_bins), -1)
    known = weights["place"].T[:, None] + dense(weights["traits"], traits).T[..., None]
    in_bands = relu(across(weights["band"], jnp.concatenate([pooled, cues.by_band])) + known)

    harmonics = relu(bands.joined(in_bins[0])[:, :HARMONIC_BINS])
    summary = [*in_bands[:SUMMARY_ROWS], in_bands.mean(2).T]
    heard = jnp.concatenate([harmonics, *summary, memory.voices], axis=1)
    voices = _gated(memory.voices, dense(weights["voice"], heard), 1)
    comb, advice = jnp.split(dense(weights["spread"], voices), [HARMONIC_BINS], axis=1)

    half = BAND_WIDTH // 2
    in_bands = jnp.concatenate([in_bands[:half], dense(weights["neighbours"], in_bands[half:] + memory.bands[half:])])
    company = across(weights["company"], weighted_sum(exists / 2, in_bands + memory.bands, 1))
    drive = across(weights["memory"], jnp.concatenate([in_bands, memory.bands]))
    in_bands = _gated(memory.bands, drive + company[:, None] + advice.T[..., None], 0)

    biases, gains, levels = jnp.split(
        across(weights["update"], in_bands)[..., None], [BIN_WIDTH, BIN_WIDTH + LIKELIHOOD_CUES]
    )
    evidence = weighted_sum(0.5 + gains, bands.split(cues.by_class[:LIKELIHOOD_CUES], BANDS), 0)
    evidence += bands.split(jnp.pad(comb, ((0, 0), (0, cues.shared.shape[1] - HARMONIC_BINS))), BANDS)
    logits = bands.joined(across(weights["answer"], relu(in_bins + biases)) + 2 * levels + evidence)
    sizes = rough_exp(jnp.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT)) * exists
    return Memory(in_bands, voices), sizes / sizes.sum((0, 1))
