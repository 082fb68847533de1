"""Decides a window's evidence. This needs one small kernel and keeps no state, so stored evidence can be decided again.

Evidence is flat: the pooled rule's probabilities of 0 to 4 talkers, how far each of four talkers is above the
background, the number of live mics, and then the letter's powers and correlations.
"""

from collections.abc import Sequence

import numpy as np

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Decision, Setup
from edge_bss.wire.thresholds import Thresholds

LETTER_TOP_HZ = 4000
_PART_STARTS = (MAX_TALKERS + 1, 2 * MAX_TALKERS + 1, 2 * MAX_TALKERS + 2)


def as_evidence(probabilities: Floats, talker_snrs_db: Floats, live: Floats, quantities: Sequence[Floats]) -> Floats:
    return np.concatenate([probabilities, talker_snrs_db, live.sum(), *quantities], axis=None)


def letter_quantities_of(evidence: Floats, mics: int) -> tuple[Floats, Floats, Floats]:
    """The frequency of each bin in Hz, and the normalised powers and envelope correlations `[components, bins]`."""
    powers, correlations = evidence[_PART_STARTS[-1] :].reshape(2, mics, -1)
    return np.linspace(0, LETTER_TOP_HZ, powers.shape[1] + 1, dtype=np.float32)[1:], powers, correlations


class Decider:
    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._kernel = Kernel(kernels[Decider.kernel_keys(setup)[0]])
        self._mics = setup.mics

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [KernelKey.of("counting.decision.decide", mics=setup.mics)]

    def decide(self, evidence: Floats, thresholds: Thresholds) -> Decision:
        snrs, live_mics, letter = _PART_STARTS
        (count, saturated), votes, probabilities = self._kernel(
            evidence[:snrs],
            evidence[snrs:live_mics],
            evidence[live_mics],
            *evidence[letter:].reshape(2, self._mics, -1),
            (
                thresholds.rule == "vote",
                thresholds.confidence,
                thresholds.min_snr_db,
                thresholds.noise_power,
                thresholds.reverb_power,
                thresholds.reverb_correlation,
            ),
        )
        rounded = [round(probability, 3) for probability in probabilities.tolist()]
        return Decision(int(count), votes.astype(int).tolist(), rounded, bool(saturated))
