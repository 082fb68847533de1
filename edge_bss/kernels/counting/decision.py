"""From a window's evidence and the thresholds to a count, by either rule."""

import jax
import jax.numpy as jnp

from edge_bss.dimensions import MAX_TALKERS, talker_channels
from edge_bss.kernels.program import Program
from edge_bss.kernels.sawada.rule import SIGNAL, STREAM_BINS, Quantities, classify, count_votes


def decide(mics: int) -> Program:
    """Takes the parts of the evidence, then the thresholds. Returns (count, saturated), votes and probabilities."""

    def step(state: tuple[()], *inputs: jax.Array) -> tuple[tuple[()], list[jax.Array]]:
        probabilities, talker_snrs_db, live_mics, powers, correlations, thresholds = inputs
        by_vote, confidence, min_snr_db, noise_power, reverb_power, reverb_correlation = thresholds
        classes = classify(Quantities(powers, correlations), noise_power, reverb_power, reverb_correlation)
        votes = count_votes(classes == SIGNAL)

        countable = jnp.minimum(live_mics, MAX_TALKERS)
        possible = jnp.minimum(countable, (talker_snrs_db >= min_snr_db).sum())
        counts, heard = jnp.arange(talker_channels(mics) + 1)[:, None], jnp.arange(MAX_TALKERS + 1)
        at_least = ((jnp.minimum(heard, possible) >= counts) * probabilities).sum(1)
        exactly = ((jnp.minimum(heard, possible) == counts) * probabilities).sum(1)

        count = jnp.where(by_vote > 0, votes.argmax(), (at_least[1:] >= confidence).sum())
        saturated = count >= jnp.where(by_vote > 0, live_mics, countable)
        return state, [jnp.stack([count, saturated]), votes, exactly]

    per_bin = (mics, STREAM_BINS)
    return Program(step, (), [(MAX_TALKERS + 1,), (MAX_TALKERS,), (), per_bin, per_bin, (6,)], data_tiling=False)
