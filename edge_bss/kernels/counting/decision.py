"""From a window's evidence and the thresholds to a count, by either rule."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from edge_bss.dimensions import MAX_TALKERS, talker_channels
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.rule import SIGNAL, STREAM_BINS, Quantities, classify, count_votes


class Decided(NamedTuple):
    talker_count: Float[Array, ""]
    saturated: Float[Array, ""]
    votes: Float[Array, "ballots"]  # How many bins found 0, 1, 2... signals.
    count_probabilities: Float[Array, "answers"]  # Of each count that these mics and thresholds allow.


def decide(mics: int) -> Program:
    def step(
        *,
        probabilities: Float[Array, "counts"],
        talker_snrs_db: Float[Array, "talkers"],
        live_mics: Float[Array, ""],
        powers: Float[Array, "mics bins"],
        correlations: Float[Array, "mics bins"],
        by_vote: Float[Array, ""],
        confidence: Float[Array, ""],
        min_snr_db: Float[Array, ""],
        noise_power: Float[Array, ""],
        reverb_power: Float[Array, ""],
        reverb_correlation: Float[Array, ""],
    ) -> Decided:
        classes = classify(Quantities(powers, correlations), noise_power, reverb_power, reverb_correlation)
        votes = count_votes(classes == SIGNAL)

        countable = jnp.minimum(live_mics, MAX_TALKERS)
        possible = jnp.minimum(countable, (talker_snrs_db >= min_snr_db).sum())
        counts, heard = jnp.arange(talker_channels(mics) + 1)[:, None], jnp.arange(MAX_TALKERS + 1)
        at_least = ((jnp.minimum(heard, possible) >= counts) * probabilities).sum(1)
        exactly = ((jnp.minimum(heard, possible) == counts) * probabilities).sum(1)

        count = jnp.where(by_vote > 0, votes.argmax(), (at_least[1:] >= confidence).sum())
        saturated = count >= jnp.where(by_vote > 0, live_mics, countable)
        return Decided(count, saturated, votes, exactly)

    sizes = {"counts": MAX_TALKERS + 1, "talkers": MAX_TALKERS, "answers": talker_channels(mics) + 1}
    return Program(step, mics=mics, bins=STREAM_BINS, ballots=mics + 1, **sizes)
