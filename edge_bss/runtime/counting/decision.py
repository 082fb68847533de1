"""Decides a window's evidence. It keeps no state, so stored evidence can be decided again."""

from dataclasses import dataclass

from edge_bss.runtime.counting.evidence import Evidence
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.thresholds import Thresholds


@dataclass(frozen=True)
class Decision:
    count: int
    votes: list[int]
    probabilities: list[float]
    saturated: bool
    accepted: list[bool]  # Which candidates the pooled rule counts.


class Decider:
    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._kernel = Kernel(kernels[Decider.kernel_keys(setup)[0]])
        self._mics = setup.mics

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [KernelKey.of("counting.decision.decide", mics=setup.mics)]

    def decide(self, evidence: Floats, thresholds: Thresholds) -> Decision:
        decided = self._kernel(
            **Evidence.read(evidence, self._mics)._asdict(),
            by_vote=thresholds.rule == "vote",
            confidence=thresholds.confidence,
            min_snr_db=thresholds.min_snr_db,
            noise_power=thresholds.noise_power,
            reverb_power=thresholds.reverb_power,
            reverb_correlation=thresholds.reverb_correlation,
        )
        return Decision(
            count=int(decided.talker_count),
            votes=decided.votes.astype(int).tolist(),
            probabilities=[round(probability, 3) + 0.0 for probability in decided.count_probabilities.tolist()],
            saturated=bool(decided.saturated),
            accepted=decided.accepted.astype(bool).tolist(),
        )
