"""From a window's evidence and the thresholds to a count, by either rule.

Both put the tests of Sawada et al.: the vote to each component of each bin, and the pooled rule to each candidate.
"""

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
    accepted: Float[Array, "talkers"]  # Which candidates the pooled rule counts.


def decide(mics: int) -> Program:
    def step(
        *,
        probabilities: Float[Array, "counts"],
        talker_snrs_db: Float[Array, "talkers"],
        live_mics: Float[Array, "1"],
        powers: Float[Array, "mics bins"],
        correlations: Float[Array, "mics bins"],
        talker_powers: Float[Array, "talkers"],
        talker_correlations: Float[Array, "talkers"],
        by_vote: Float[Array, ""],
        confidence: Float[Array, ""],
        min_snr_db: Float[Array, ""],
        noise_power: Float[Array, ""],
        reverb_power: Float[Array, ""],
        reverb_correlation: Float[Array, ""],
    ) -> Decided:
        tests = noise_power, reverb_power, reverb_correlation
        votes = count_votes(classify(Quantities(powers, correlations), *tests) == SIGNAL)

        countable, ranks = jnp.minimum(live_mics[0], MAX_TALKERS), jnp.arange(MAX_TALKERS)
        is_signal = classify(Quantities(talker_powers[:, None], talker_correlations[:, None]), *tests)[:, 0] == SIGNAL
        passes = is_signal & (talker_snrs_db >= min_snr_db) & (ranks < countable)
        is_real = ranks < jnp.arange(MAX_TALKERS + 1)[:, None]  # [N, candidate]
        accepted = passes & (probabilities @ is_real >= confidence)
        left = (is_real & passes).sum(1)  # Of each number of talkers.
        exactly = ((left == jnp.arange(talker_channels(mics) + 1)[:, None]) * probabilities).sum(1)

        count = jnp.where(by_vote > 0, votes.argmax(), accepted.sum())
        saturated = count >= jnp.where(by_vote > 0, live_mics[0], countable)
        return Decided(count, saturated, votes, exactly, accepted)

    sizes = {"counts": MAX_TALKERS + 1, "talkers": MAX_TALKERS, "answers": talker_channels(mics) + 1}
    return Program(step, mics=mics, bins=STREAM_BINS, ballots=mics + 1, **sizes)
