"""From the network's reading of a window to its candidate talkers, and to how many of them are real."""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu, sigmoid
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS, TINY
from edge_bss.kernels.layers import Weights, dense, load_weights
from edge_bss.kernels.program import Program, Shared
from edge_bss.kernels.tracking.features import AXES, Features
from edge_bss.kernels.tracking.network import SUMMARY_WIDTH, Reading, read_window

WEIGHTS_PATH = Path(__file__).with_name("weights.npz")
REMEMBERED_WINDOWS = 4
GIST_WIDTH = SUMMARY_WIDTH + 3 * MAX_TALKERS
CONTEXT_LAYERS = {
    "context": (3 * GIST_WIDTH, SUMMARY_WIDTH),
    "correction": (SUMMARY_WIDTH, MAX_TALKERS + 1),
}


class Candidates(NamedTuple):
    """The one who leads most slots comes first. If there are N talkers, they are the first N."""

    leads: Float[Array, "candidates slots"]  # How far each slot is clearly theirs.
    shares: Float[Array, "candidates slots"]
    speaking: Float[Array, "candidates slots"]


class Earlier(NamedTuple):
    gists: Float[Array, "remembered gist"]  # Of the last windows, newest first.


class Found(NamedTuple):
    leads: Shared[Float[Array, "candidates slots"]]
    shares: Float[Array, "candidates slots"]
    speaking: Shared[Float[Array, "candidates slots"]]
    probabilities: Float[Array, "counts"]


def _mean_row(table: jax.Array, weights: jax.Array) -> jax.Array:
    return weights @ table / (weights.sum(-1, keepdims=True) + TINY)


def find_candidates(reading: Reading, mask: jax.Array) -> tuple[Candidates, jax.Array]:
    """Each grows from the clearest slot that nobody has claimed. Also returns the window's gist, for `count_logits`."""
    same = sigmoid((reading.same_leader + reading.same_leader.T) / 2)
    clearness = sigmoid(reading.lead) ** 2 * mask
    unclaimed, cores, members = clearness, [], []
    for _ in range(MAX_TALKERS):
        promise = unclaimed**2 * (unclaimed @ same)
        seed = _mean_row(same, (promise >= promise.max()).astype(jnp.float32))
        members.append(_mean_row(same, seed**2 * unclaimed))
        cores.append(members[-1] ** 2 * unclaimed)
        unclaimed *= jnp.maximum(1 - 1.3 * members[-1], 0) ** 2
    core, member = jnp.stack(cores), jnp.stack(members)
    shares, speaking = (_mean_row(sigmoid(table), core) * mask for table in (reading.share, reading.speaking))
    leads = member**2 * clearness
    sizes = [jnp.log(core.sum(1) + 0.01) / 2, jnp.sqrt(core.max(1) + 1e-4) * 3, 2 * speaking.mean(1)]
    return Candidates(leads, shares, speaking), jnp.concatenate([reading.summary, *sizes])


def count_logits(weights: Weights, gists: jax.Array) -> jax.Array:
    """From the gists of this window and of those before it, newest first, and zeros where there was none."""
    context = relu(dense(weights["context"], jnp.concatenate([gists[0], gists[1], gists[2:].mean(0)])))
    return dense(weights["count"], gists[0, :SUMMARY_WIDTH]) + dense(weights["correction"], context)


def window_candidates() -> Program:
    weights = load_weights(WEIGHTS_PATH)

    def step(state: Earlier, *, features: Features) -> tuple[Earlier, Found]:
        candidates, gist = find_candidates(read_window(weights, features), features.mask)
        gists = jnp.concatenate([gist[None], state.gists])
        return Earlier(gists[:-1]), Found(*candidates, jax.nn.softmax(count_logits(weights, gists)))

    sizes = {"remembered": REMEMBERED_WINDOWS, "gist": GIST_WIDTH, "counts": MAX_TALKERS + 1}
    return Program(step, candidates=MAX_TALKERS, **sizes, **AXES)
