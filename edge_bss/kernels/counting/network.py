"""The pooled rule's network. It reads tables that hold a row and a column for each slot of the window.

Two slots of one talker are not only alike: they are also like the same other slots. Each block therefore compares
whole rows of the tables, which averages away the noise of single entries, and hands each slot a summary of its row.
"""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import relu

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.kernels.counting.features import PAIR_FEATURES, SLOT_FEATURES, WINDOW_FEATURES, Features

Weights = Mapping[str, jax.Array]  # By layer: `[inputs + 1, outputs]`, with the bias in the last row.

BLOCKS = 2
ROW_TABLES, PAIR_WIDTH, SLOT_WIDTH, WINDOW_WIDTH, SUMMARY_WIDTH = 8, 16, 48, 32, 64
REMEMBERED_WINDOWS = 3
WINDOW_LAYERS = {
    "window": (WINDOW_FEATURES + 1, WINDOW_WIDTH),
    "slot": (SLOT_FEATURES + PAIR_FEATURES + WINDOW_WIDTH, SLOT_WIDTH),
    "nearby1": (3 * SLOT_WIDTH, SLOT_WIDTH),
    "nearby2": (3 * SLOT_WIDTH, SLOT_WIDTH),
    **{
        f"{name}{block}": sizes
        for block in range(BLOCKS)
        for name, sizes in {
            "spread": (SLOT_WIDTH, ROW_TABLES + 2 * PAIR_WIDTH),
            "rows": (PAIR_WIDTH, ROW_TABLES),
            "pair": (PAIR_WIDTH + ROW_TABLES, PAIR_WIDTH),
            "gather": (SLOT_WIDTH + 2 * PAIR_WIDTH, SLOT_WIDTH),
            "update": (SLOT_WIDTH, SLOT_WIDTH),
        }.items()
    },
    "pool": (SLOT_WIDTH, SUMMARY_WIDTH),
    "summary": (2 * SUMMARY_WIDTH + WINDOW_WIDTH, SUMMARY_WIDTH),
    "count": (SUMMARY_WIDTH, MAX_TALKERS + 1),
    "same_talker": (PAIR_WIDTH, 1),
    "activity": (SLOT_WIDTH, 2),
}
CONTEXT_LAYERS = {
    "context": ((REMEMBERED_WINDOWS + 1) * SUMMARY_WIDTH, SUMMARY_WIDTH),
    "correction": (SUMMARY_WIDTH, MAX_TALKERS + 1),
}


class Reading(NamedTuple):
    summary: jax.Array  # [SUMMARY_WIDTH]
    same_talker: jax.Array  # [slots, slots], logits.
    speech: jax.Array  # [slots], logits.
    voices: jax.Array  # [slots]: how many speak at once. Only training asks, since it speeds learning.


def dense(weights: jax.Array, inputs: jax.Array) -> jax.Array:
    return inputs @ weights[:-1] + weights[-1]


def _mix(weights: jax.Array, tables: jax.Array) -> jax.Array:
    """A dense layer across tables, entry by entry."""
    mixed = weights[:-1].T @ tables.reshape(len(tables), -1) + weights[-1][:, None]
    return mixed.reshape(-1, *tables.shape[1:])


def _with_neighbours(slots: jax.Array, distance: int) -> jax.Array:
    padded = jnp.pad(slots, ((distance, distance), (0, 0)))
    return jnp.concatenate([padded[: len(slots)], slots, padded[2 * distance :]], axis=1)


def read_window(weights: Weights, features: Features) -> Reading:
    pairs, slots, window, mask = features
    filled = mask.sum() + 1e-3
    lags = np.arange(len(mask))[:, None] - np.arange(len(mask))
    apart = (np.abs(lags) > 1).astype(np.float32)  # Neighbours overlap, so they are alike whoever speaks.

    window = relu(dense(weights["window"], jnp.append(window, jnp.log(filled / 48))))
    persistence = 2 * (pairs * (lags == 1).astype(np.float32)).sum(2).T
    slots = jnp.concatenate([slots, persistence, jnp.broadcast_to(window, (len(mask), WINDOW_WIDTH))], axis=1)
    slots = relu(dense(weights["slot"], slots))
    for distance in (1, 2):
        slots += relu(dense(weights[f"nearby{distance}"], _with_neighbours(slots * mask[:, None], distance)))

    tables = 4 * pairs * apart
    for block in range(BLOCKS):
        spread = dense(weights[f"spread{block}"], slots).T
        attention, by_row, by_column = jnp.split(spread, [ROW_TABLES, ROW_TABLES + PAIR_WIDTH])
        rows = _mix(weights[f"rows{block}"], tables) * apart * (2 * jax.nn.sigmoid(attention) * mask)[:, None]
        rows *= jax.lax.rsqrt((rows**2).sum(2, keepdims=True) / filled + 0.1)
        likeness = jnp.einsum("csr,ctr->cst", rows, rows) * (2 / filled)
        tables = _mix(weights[f"pair{block}"], jnp.concatenate([tables, likeness]))
        tables = relu(tables + by_row[:, :, None] + by_column[:, None])
        shares = (tables * mask).sum(2).T / filled
        gathered = dense(
            weights[f"gather{block}"], jnp.concatenate([slots, shares, jnp.log(shares + 0.02) / 2], axis=1)
        )
        slots += dense(weights[f"update{block}"], relu(gathered))

    pooled = relu(dense(weights["pool"], slots)) * mask[:, None]
    summary = relu(dense(weights["summary"], jnp.concatenate([pooled.sum(0) / filled, pooled.max(0) / 2, window])))
    speech, voices = dense(weights["activity"], slots).T
    return Reading(summary, _mix(weights["same_talker"], tables)[0], speech, voices)


def count_logits(weights: Weights, summaries: jax.Array) -> jax.Array:
    """From the summaries of this window and of those before it, newest first, and zeros where there was none."""
    context = relu(dense(weights["context"], summaries.ravel()))
    return dense(weights["count"], summaries[0]) + dense(weights["correction"], context)
