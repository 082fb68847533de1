"""The network that says who speaks in each slot of a recording, once everyone is known.

All people share its weights, and each sees the strongest of the others, as in target-speaker voice activity detection
(Medennikov et al., 2020). Dilated convolutions look a second and a half both ways.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu
from jaxtyping import Array, Float

from edge_bss.dimensions import BLOCK_SLOTS, HUNCHES, MAX_PEOPLE, SLOT_NOTES
from edge_bss.kernels.layers import Weights, dense, load_weights
from edge_bss.kernels.meetings.evidence import FITS, GROUPS
from edge_bss.kernels.meetings.kinship import WEIGHTS_PATH
from edge_bss.kernels.program import Program

WIDTH = 32
DILATIONS = (1, 2, 4, 8, 12, 1)
LAYERS = {
    "own": (FITS + HUNCHES, WIDTH),
    "shared": (FITS + 2 * GROUPS + SLOT_NOTES, WIDTH),
    **{f"around{block}": (3 * WIDTH, WIDTH) for block in range(len(DILATIONS))},
    **{f"company{block}": (WIDTH, WIDTH) for block in range(len(DILATIONS))},
    **{f"update{block}": (WIDTH, WIDTH) for block in range(len(DILATIONS))},
    "answer": (WIDTH, 1),
}


class Clues(NamedTuple):
    """The blocks' `Evidence`, and what the first pass made of them."""

    fits: Float[Array, "classes slots fits"]
    points: Float[Array, "slots groups"]
    levels: Float[Array, "slots groups"]
    hunches: Float[Array, "people slots hunches"]  # The tracker's, for each person.
    notes: Float[Array, "slots notes"]  # Of the slot as a whole.
    present: Float[Array, "people"]


class Activity(NamedTuple):
    speaking: Float[Array, "people slots"]


def activity_odds(weights: Weights, clues: Clues) -> jax.Array:
    changes = jnp.tanh(jnp.diff(clues.levels, axis=0, prepend=clues.levels[:1]) / 2)
    shared = jnp.concatenate([4 * clues.fits[-1], clues.points / 2, changes, clues.notes], axis=1)
    own = jnp.concatenate([2 * jnp.log(8 * clues.fits[:-1] + 0.3), 2 * clues.hunches], axis=2)
    hidden, slots = relu(dense(weights["own"], own) + dense(weights["shared"], shared)), len(shared)
    for block, span in enumerate(DILATIONS):
        padded = jnp.pad(hidden, ((0, 0), (span, span), (0, 0)))
        around = jnp.concatenate([padded[:, :slots], hidden, padded[:, 2 * span :]], axis=2)
        company = dense(weights[f"company{block}"], (relu(hidden) * clues.present[:, None, None]).max(0))
        hidden += dense(weights[f"update{block}"], relu(dense(weights[f"around{block}"], around) + company))
    return dense(weights["answer"], hidden)[..., 0]


def activity() -> Program:
    """Of a block, with half of each of its neighbours to either side."""
    weights = load_weights(WEIGHTS_PATH)

    def step(*, clues: Clues) -> Activity:
        return Activity(jax.nn.sigmoid(activity_odds(weights, clues)) * clues.present[:, None])

    sizes = {"fits": FITS, "groups": GROUPS, "hunches": HUNCHES, "notes": SLOT_NOTES}
    return Program(step, people=MAX_PEOPLE, classes=MAX_PEOPLE + 1, slots=2 * BLOCK_SLOTS, **sizes)
