"""The pooled rule's evidence: the trained network, run on a window's features. `tools.training` makes its weights."""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.kernels.counting.features import Features, feature_axes
from edge_bss.kernels.counting.network import REMEMBERED_WINDOWS, SUMMARY_WIDTH, Reading, count_logits, read_window
from edge_bss.kernels.program import Program

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")


class Earlier(NamedTuple):
    summaries: Float[Array, "remembered summary"]  # Of the last windows, newest first.


class Evidence(NamedTuple):
    probabilities: Float[Array, "counts"]
    talker_snrs_db: Float[Array, "talkers"]


def talker_snrs_db(reading: Reading, snr_db: jax.Array, slot_mask: jax.Array) -> jax.Array:
    """How far above the background each talker is, loudest first; 0 for those who cannot be told from the rest."""
    speech = jax.nn.sigmoid(reading.speech) * slot_mask
    kinship = jax.nn.sigmoid(reading.same_talker) ** 2 * speech
    levels_db = jnp.where(speech > 0.5, (kinship * snr_db).sum(1) / (kinship.sum(1) + 1e-6), 0)
    loudest = []
    for _ in range(MAX_TALKERS):
        loudest.append(levels_db.max())
        chosen = (levels_db >= loudest[-1])[:, None]
        levels_db = jnp.where((chosen & (reading.same_talker > 0)).any(0) | chosen[:, 0], 0, levels_db)
    return jnp.stack(loudest)


def pooled_evidence(seconds: int) -> Program:
    with np.load(WEIGHTS_PATH) as stored:
        weights = {name: jnp.asarray(stored[name].astype(np.float32)) for name in stored}

    def step(
        state: Earlier,
        *,
        pairs: Float[Array, "pair_features slots slots"],
        slots: Float[Array, "slots slot_features"],
        window: Float[Array, "window_features"],
        slot_mask: Float[Array, "slots"],
        snr_db: Float[Array, "seconds second_slots"],
    ) -> tuple[Earlier, Evidence]:
        reading = read_window(weights, Features(pairs, slots, window, slot_mask))
        summaries = jnp.concatenate([reading.summary[None], state.summaries])
        probabilities = jax.nn.softmax(count_logits(weights, summaries))
        return Earlier(summaries[:-1]), Evidence(probabilities, talker_snrs_db(reading, snr_db.ravel(), slot_mask))

    sizes = {"remembered": REMEMBERED_WINDOWS, "summary": SUMMARY_WIDTH, "talkers": MAX_TALKERS}
    return Program(step, counts=MAX_TALKERS + 1, **sizes, **feature_axes(seconds))
