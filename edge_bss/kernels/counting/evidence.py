"""The pooled rule's evidence: the trained network, run on a window's features. `tools.training` makes its weights."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.kernels.counting.cues import SLOTS
from edge_bss.kernels.counting.features import PAIR_FEATURES, SLOT_FEATURES, WINDOW_FEATURES, Features
from edge_bss.kernels.counting.network import REMEMBERED_WINDOWS, SUMMARY_WIDTH, Reading, count_logits, read_window
from edge_bss.kernels.program import Program

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")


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
    """Takes a window's `Features` and SNR in each slot. Returns each count's probability and each talker's SNR."""
    with np.load(WEIGHTS_PATH) as stored:
        weights = {name: stored[name].astype(np.float32) for name in stored}

    def step(earlier: jax.Array, *inputs: jax.Array) -> tuple[jax.Array, list[jax.Array]]:
        features = Features(*inputs[:-1])
        reading = read_window(weights, features)
        summaries = jnp.concatenate([reading.summary[None], earlier])
        probabilities = jax.nn.softmax(count_logits(weights, summaries))
        return summaries[:-1], [probabilities, talker_snrs_db(reading, inputs[-1].ravel(), features.slot_mask)]

    slots = seconds * SLOTS
    shapes = [(PAIR_FEATURES, slots, slots), (slots, SLOT_FEATURES), (WINDOW_FEATURES,), (slots,), (seconds, SLOTS)]
    return Program(step, jnp.zeros((REMEMBERED_WINDOWS, SUMMARY_WIDTH)), shapes, data_tiling=False)
