"""What the trained networks share. `python -m tools.training` makes their weights."""

from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np

Layer = jax.Array | np.ndarray  # `[inputs + 1, outputs]`, with the bias in the last row.
Weights = Mapping[str, Layer]

PROVENANCE = "provenance"  # The one entry of a file of weights that is no layer: JSON that says how it was made.


def load_weights(path: Path) -> Weights:
    with np.load(path) as stored:
        return {name: stored[name].astype(np.float32) for name in stored if name != PROVENANCE}


def dense(weights: Layer, inputs: jax.Array) -> jax.Array:
    return inputs @ weights[:-1] + weights[-1]


def across(weights: Layer, planes: jax.Array) -> jax.Array:
    """A dense layer across the first axis, entry by entry."""
    mixed = weights[:-1].T @ planes.reshape(len(planes), -1) + weights[-1][:, None]
    return mixed.reshape(-1, *planes.shape[1:])
