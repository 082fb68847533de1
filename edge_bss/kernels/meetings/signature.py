"""The voice signature: a vector a slot, whose sum over someone's speech points the same way wherever they sit."""

from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.nn import relu
from jaxtyping import Array, Float

from edge_bss.dimensions import SECOND_SLOTS, SIGNATURE_WIDTH
from edge_bss.kernels.layers import Layer, Weights, dense, load_weights
from edge_bss.kernels.program import Program
from edge_bss.kernels.voice.grid import AXES, BANDS, FRAME_CUES, GATE_CUE, LEVEL_CUE

WEIGHTS_PATH = Path(__file__).with_name("signature.npz")
VOICING_CUE = GATE_CUE + 1
SLOT_CUES = 4 * BANDS + 2 * FRAME_CUES
WIDTH, BLOCKS = 128, 2
LAYERS = {
    "slot": (SLOT_CUES, WIDTH),
    **{f"past{block}": (2 * WIDTH, WIDTH) for block in range(BLOCKS)},
    "signature": (WIDTH, SIGNATURE_WIDTH),
}


class Past(NamedTuple):
    hidden: Float[Array, "blocks width"]  # The last slot, as each block saw it.


class Signed(NamedTuple):
    signatures: Float[Array, "second_slots signature"]  # Longer where the slot says more of the voice.


def slot_cues(band_cues: jax.Array, frame_cues: jax.Array) -> jax.Array:
    """`[slots, SLOT_CUES]` from the voice network's cues. The levels of both of a slot's frames come first."""
    slots = len(band_cues) // 2
    clearness = band_cues[:, GATE_CUE : VOICING_CUE + 1].reshape(slots, 2, -1).sum(1) / 2
    return jnp.concatenate([band_cues[:, LEVEL_CUE].reshape(slots, -1), clearness, frame_cues.reshape(slots, -1)], 1)


def sign(weights: Weights, past: Past, cues: jax.Array) -> tuple[Past, Signed]:
    hidden, kept = relu(dense(weights["slot"], cues)), []
    for block in range(BLOCKS):
        kept.append(hidden[-1])
        before = jnp.concatenate([past.hidden[block, None], hidden[:-1]])
        hidden += relu(dense(weights[f"past{block}"], jnp.concatenate([hidden, before], axis=1)))
    return Past(jnp.stack(kept)), Signed(dense(weights["signature"], hidden))


def likeness(first: jax.Array, second: jax.Array) -> jax.Array:
    """The cosine between sums of signatures."""
    return (first * second).sum(-1) * jax.lax.rsqrt((first**2).sum(-1) * (second**2).sum(-1) + 1e-12)


def voice_odds(calibration: Layer, cosine: jax.Array, first_s: jax.Array, second_s: jax.Array) -> jax.Array:
    """The log likelihood ratio that two stretches of speech, of these lengths, are one voice's.

    One voice's signatures are taken for Gaussian vectors, whose correlation grows with the seconds behind them.
    """
    dimensions, half_s, ceiling, usual = calibration[0]
    alike = ceiling * jnp.sqrt(first_s / (first_s + half_s) * second_s / (second_s + half_s) + 1e-12)
    excess, spread = (cosine - usual) / (1 - usual), 1 - alike**2
    return jnp.multiply(dimensions, alike * (excess - alike) / spread - jnp.log(spread) / 2)


def slot_signatures() -> Program:
    weights = load_weights(WEIGHTS_PATH)

    def step(
        state: Past, *, band_cues: Float[Array, "frames band_cues bands"], frame_cues: Float[Array, "frames frame_cues"]
    ) -> tuple[Past, Signed]:
        return sign(weights, state, slot_cues(band_cues, frame_cues))

    return Program(step, blocks=BLOCKS, width=WIDTH, second_slots=SECOND_SLOTS, signature=SIGNATURE_WIDTH, **AXES)
