"""Decides a window's evidence. This needs one small kernel and keeps no state, so stored evidence can be decided again.

Evidence is flat: the pooled rule's probabilities of 0 to 4 talkers, how far each of four talkers is above the
background, the number of live mics, and then Sawada's powers and correlations.
"""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.thresholds import Thresholds

SAWADA_TOP_HZ = 4000
_PART_STARTS = (MAX_TALKERS + 1, 2 * MAX_TALKERS + 1, 2 * MAX_TALKERS + 2)


@dataclass(frozen=True)
class Decision:
    count: int
    votes: list[int]
    probabilities: list[float]
    saturated: bool


def as_evidence(probabilities: Floats, talker_snrs_db: Floats, live: Floats, quantities: SimpleNamespace) -> Floats:
    return np.concatenate(
        [probabilities, talker_snrs_db, live.sum(), quantities.powers, quantities.correlations], axis=None
    )


def sawada_quantities_of(evidence: Floats, mics: int) -> tuple[Floats, Floats, Floats]:
    """The frequency of each bin in Hz, and the normalised powers and envelope correlations `[components, bins]`."""
    powers, correlations = evidence[_PART_STARTS[-1] :].reshape(2, mics, -1)
    return np.linspace(0, SAWADA_TOP_HZ, powers.shape[1] + 1, dtype=np.float32)[1:], powers, correlations


class Decider:
    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._kernel = Kernel(kernels[Decider.kernel_keys(setup)[0]])
        self._mics = setup.mics

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [KernelKey.of("counting.decision.decide", mics=setup.mics)]

    def decide(self, evidence: Floats, thresholds: Thresholds) -> Decision:
        snrs, live_mics, sawada = _PART_STARTS
        powers, correlations = evidence[sawada:].reshape(2, self._mics, -1)
        decided = self._kernel(
            probabilities=evidence[:snrs],
            talker_snrs_db=evidence[snrs:live_mics],
            live_mics=evidence[live_mics],
            powers=powers,
            correlations=correlations,
            by_vote=thresholds.rule == "vote",
            confidence=thresholds.confidence,
            min_snr_db=thresholds.min_snr_db,
            noise_power=thresholds.noise_power,
            reverb_power=thresholds.reverb_power,
            reverb_correlation=thresholds.reverb_correlation,
        )
        rounded = [round(probability, 3) for probability in decided.count_probabilities.tolist()]
        return Decision(int(decided.talker_count), decided.votes.astype(int).tolist(), rounded, bool(decided.saturated))
