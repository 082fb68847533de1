"""The tracker's network. It reads tables that hold a row and a column for each slot of the window.

Two slots of one talker are not only alike: they are also like the same other slots. Each block therefore compares
whole rows of the tables, which averages away the noise of single entries and joins up the steps of a walk.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import relu

from edge_bss.dimensions import MAX_TALKERS, WINDOW_SLOTS
from edge_bss.kernels.layers import Weights, across, dense
from edge_bss.kernels.tracking.features import PAIR_FEATURES, SLOT_FEATURES, WINDOW_FEATURES, Features

BLOCKS = 3
ROW_TABLES, PAIR_WIDTH, SLOT_WIDTH, WINDOW_WIDTH, SUMMARY_WIDTH = 8, 16, 64, 32, 64
_LAGS = np.abs(np.arange(WINDOW_SLOTS)[:, None] - np.arange(WINDOW_SLOTS))
_NEARNESS = np.exp(-_LAGS / np.array([1.5, 4, 10, 25])[:, None, None]).astype(np.float32) - 0.3
_APART = (_LAGS > 0).astype(np.float32)
LAYERS = {
    "window": (WINDOW_FEATURES + 1, WINDOW_WIDTH),
    "slot": (SLOT_FEATURES + 2 * PAIR_FEATURES + WINDOW_WIDTH, SLOT_WIDTH),
    "nearby": (3 * SLOT_WIDTH, SLOT_WIDTH),
    "tables": (PAIR_FEATURES + len(_NEARNESS), PAIR_WIDTH),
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
    "kinship": (PAIR_WIDTH, 3),
    "activity": (SLOT_WIDTH, 2),
}


class Reading(NamedTuple):
    """A slot's leader is the talker who has the greatest share of it. The tables and `lead` are logits."""

    summary: jax.Array  # [SUMMARY_WIDTH]
    same_leader: jax.Array  # [slots, slots]
    share: jax.Array  # [s, t]: the share of slot t that belongs to the leader of slot s.
    speaking: jax.Array  # [s, t]: whether the leader of slot s is talking in slot t.
    lead: jax.Array  # [slots]: the leader's own share.
    voices: jax.Array  # [slots]: how many speak at once. Only training asks, since it speeds learning.


def _with_neighbours(slots: jax.Array) -> jax.Array:
    padded = jnp.pad(slots, ((1, 1), (0, 0)))
    return jnp.concatenate([padded[:-2], slots, padded[2:]], axis=1)


def read_window(weights: Weights, features: Features) -> Reading:
    pairs, slots, window, mask = features
    filled = mask.sum() + 1e-3
    window = relu(dense(weights["window"], jnp.append(window, jnp.log(filled / WINDOW_SLOTS))))
    # How like a slot its neighbours are: the nearest, and those of the half second around.
    persistence = [
        (pairs * reach.astype(np.float32)).sum(2).T for reach in (2.0 * (_LAGS == 1), 0.5 * (abs(_LAGS - 3) < 2))
    ]
    slots = jnp.concatenate([slots, *persistence, jnp.broadcast_to(window, (len(mask), WINDOW_WIDTH))], axis=1)
    slots = relu(dense(weights["slot"], slots))
    slots += relu(dense(weights["nearby"], _with_neighbours(slots * mask[:, None])))

    tables = across(weights["tables"], jnp.concatenate([4 * pairs * _APART, _NEARNESS]))
    for block in range(BLOCKS):
        spread = dense(weights[f"spread{block}"], slots).T
        attention, by_row, by_column = jnp.split(spread, [ROW_TABLES, ROW_TABLES + PAIR_WIDTH])
        rows = across(weights[f"rows{block}"], tables) * (2 * jax.nn.sigmoid(attention) * mask)[:, None]
        rows *= jax.lax.rsqrt((rows**2).sum(2, keepdims=True) / filled + 0.1)
        likeness = jnp.einsum("csr,ctr->cst", rows, rows) * (2 / filled)
        change = across(weights[f"pair{block}"], jnp.concatenate([tables, likeness]))
        change = relu(change + by_row[:, :, None] + by_column[:, None])
        tables = (tables + change) * 0.7
        shares = (change * mask).sum(2).T / filled
        gathered = dense(
            weights[f"gather{block}"], jnp.concatenate([slots, shares, jnp.log(shares + 0.02) / 2], axis=1)
        )
        slots += dense(weights[f"update{block}"], relu(gathered))

    pooled = relu(dense(weights["pool"], slots)) * mask[:, None]
    summary = relu(dense(weights["summary"], jnp.concatenate([pooled.sum(0) / filled, pooled.max(0) / 2, window])))
    same_leader, share, speaking = across(weights["kinship"], tables)
    lead, voices = dense(weights["activity"], slots).T
    return Reading(summary, same_leader, share, speaking, lead, voices)
