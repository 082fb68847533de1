"""The linker's network: how likely it is that a candidate is a person who is known."""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu
from jaxtyping import Array, Float

from edge_bss.kernels.layers import Weights, dense, load_weights
from edge_bss.kernels.program import Program
from edge_bss.kernels.tracking.comparison import AXES, LINK_FEATURES

WEIGHTS_PATH = Path(__file__).with_name("linker.npz")
WIDTH = 32
LAYERS = {"first": (LINK_FEATURES, WIDTH), "second": (WIDTH, WIDTH), "answer": (WIDTH, 1)}


class Links(NamedTuple):
    log_odds: Float[Array, "candidates people"]  # Against the candidate's being someone new.


def link_odds(weights: Weights, comparisons: jax.Array) -> jax.Array:
    hidden = relu(dense(weights["first"], comparisons.reshape(-1, LINK_FEATURES)))
    hidden += relu(dense(weights["second"], hidden))
    return jnp.reshape(dense(weights["answer"], hidden), comparisons.shape[:-1])


def links() -> Program:
    weights = load_weights(WEIGHTS_PATH)

    def step(*, comparisons: Float[Array, "candidates people link_features"]) -> Links:
        return Links(link_odds(weights, comparisons))

    return Program(step, **AXES)
