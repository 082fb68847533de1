"""The voice network: which bands of a frame hold speech, whether anyone is talking, and what they sound like.

A layer shared by all bands reads the cues, so that what it learns at one pitch holds at another. Dilated causal
convolutions (van den Oord et al., 2016) then see the last two seconds of the whole spectrum.
"""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import relu
from jaxtyping import Array, Float

from edge_bss.kernels.layers import Weights, dense, load_weights
from edge_bss.kernels.program import Program
from edge_bss.kernels.voice.grid import AXES, BAND_CUES, BANDS, FRAME_CUES, GROUPS, LEVEL_CUE, TIMBRE_WIDTH

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
BAND_WIDTH, KEPT_WIDTH, WIDTH = 16, 3, 80
DILATIONS = (1, 2, 4, 8, 0, 16, 32)  # 0 stands for a running mean, which tells a song from a sentence.
MEAN_MEMORY = 0.985
LAYERS = {
    "band": (2 * BAND_CUES, BAND_WIDTH),
    "place": (BANDS - 1, BAND_WIDTH),
    "spectrum": ((GROUPS * BAND_WIDTH) + BANDS * KEPT_WIDTH + FRAME_CUES, WIDTH),
    **{f"past{block}": (2 * WIDTH, WIDTH) for block in range(len(DILATIONS))},
    **{f"update{block}": (WIDTH, WIDTH) for block in range(len(DILATIONS))},
    "answer": (WIDTH, BANDS + BAND_WIDTH + TIMBRE_WIDTH + 2),
}
_PAST_ENDS = np.cumsum([max(span, 1) for span in DILATIONS]).tolist()


class Past(NamedTuple):
    band_cues: Float[Array, "1 band_cues bands"]
    hidden: Float[Array, "past_frames width"]  # For each block in turn, as many frames as it looks back.


class Speech(NamedTuple):
    """All but the timbre are logits."""

    shares: Float[Array, "frames bands"]  # Of each band's power.
    talking: Float[Array, "frames"]
    overlap: Float[Array, "frames"]  # Of two or more people.
    timbre: Float[Array, "frames timbre"]  # Alike for one person.


def no_past() -> Past:
    return Past(jnp.zeros((1, BAND_CUES, BANDS)), jnp.zeros((_PAST_ENDS[-1], WIDTH)))


def _running_mean(last: jax.Array, frames: jax.Array) -> jax.Array:
    ages = np.arange(len(frames))[:, None] - np.arange(len(frames))
    memory = np.where(ages >= 0, (1 - MEAN_MEMORY) * MEAN_MEMORY ** np.abs(ages), 0).astype(np.float32)
    return jnp.matmul(memory, frames) + (MEAN_MEMORY ** (1 + ages[:, :1])).astype(np.float32) * last


def hear_speech(weights: Weights, past: Past, band_cues: jax.Array, frame_cues: jax.Array) -> tuple[Past, Speech]:
    """For any number of frames: `[frames, BAND_CUES, BANDS]` and `[frames, FRAME_CUES]`."""
    frames = len(band_cues)
    both = jnp.concatenate([band_cues, jnp.concatenate([past.band_cues, band_cues[:-1]])], axis=1)
    bands = relu(dense(weights["band"], both.swapaxes(1, 2)) + weights["place"])
    by_group = bands.reshape(frames, GROUPS, -1, BAND_WIDTH).mean(2)
    by_band = [band_cues[:, LEVEL_CUE], bands[..., : KEPT_WIDTH - 1].reshape(frames, -1)]
    hidden = dense(
        weights["spectrum"], jnp.concatenate([2 * by_group.reshape(frames, -1), *by_band, frame_cues], axis=1)
    )

    kept = []
    for block, (span, before) in enumerate(zip(DILATIONS, jnp.split(past.hidden, _PAST_ENDS[:-1]), strict=True)):
        now = hidden * jax.lax.rsqrt((hidden**2).mean(1, keepdims=True) + 0.1)
        history = jnp.concatenate([before, now]) if span else _running_mean(before, now)
        kept.append(history[-len(before) :])
        mixed = relu(dense(weights[f"past{block}"], jnp.concatenate([now, history[:frames]], axis=1)))
        hidden += dense(weights[f"update{block}"], mixed)

    answer = dense(weights["answer"], hidden)
    prior, query, timbre, flags = jnp.split(answer, np.cumsum([BANDS, BAND_WIDTH, TIMBRE_WIDTH]), axis=1)
    shares = prior + (bands * query[:, None]).sum(2) / 2
    return Past(band_cues[-1:], jnp.concatenate(kept)), Speech(shares, flags[:, 0], flags[:, 1], timbre)


def speech() -> Program:
    weights = load_weights(WEIGHTS_PATH)

    def step(
        state: Past, *, band_cues: Float[Array, "frames band_cues bands"], frame_cues: Float[Array, "frames frame_cues"]
    ) -> tuple[Past, Speech]:
        return hear_speech(weights, state, band_cues, frame_cues)

    return Program(step, past_frames=_PAST_ENDS[-1], width=WIDTH, **AXES)
