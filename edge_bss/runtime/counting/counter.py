"""The counter: each second, the evidence of the last few, and from that a count."""

from types import SimpleNamespace

import numpy as np

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.runtime.counting.decision import Decider, as_evidence
from edge_bss.runtime.counting.window import Window
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, Snapshot
from edge_bss.runtime.stream.stages import Findings, Second, Setup, Stage

STILL_SNR_DB = 3  # Steady noise stays under this, and speech that can be counted does not.
STILL_REFRESH_S = 10

_NOBODY = np.eye(MAX_TALKERS + 1, dtype=np.float32)[0], np.zeros(MAX_TALKERS, np.float32)


class Counter(Stage):
    """A window in which nothing rises above the background holds nobody, which saves nearly all of the work."""

    name = "counting"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._decider = Decider(setup, kernels)
        self._window = Window(setup, kernels)
        self._network = Kernel(kernels[self.kernel_keys(setup)[0]])
        self._quantities = SimpleNamespace()
        self._still_s = 0

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        network = KernelKey.of("counting.evidence.pooled_evidence", seconds=setup.window_s)
        return [network, *Window.kernel_keys(setup), *Decider.kernel_keys(setup)]

    def analyse(self, second: Second, findings: Findings) -> None:
        findings.evidence = self._evidence(second, findings.live)
        if findings.countable:
            decision, record = self._decider.decide(findings.evidence, findings.thresholds), findings.record
            record.count, record.saturated = decision.count, decision.saturated
            record.votes, record.probabilities = decision.votes, decision.probabilities

    def hand_over(self) -> Snapshot:
        return self._window.hand_over()

    def take_back(self, learnt: Snapshot) -> None:
        self._window.take_back(learnt)

    def _evidence(self, second: Second, live: Floats) -> Floats:
        """Of the window that ends with this second: flat, and free of thresholds."""
        window = self._window
        window.hear(second, live)
        still = window.snr_db.max() < STILL_SNR_DB
        if not still or self._still_s % STILL_REFRESH_S == 0:
            self._quantities = window.quantities()
        self._still_s = self._still_s + 1 if still else 0
        if still:
            self._network.reset()
            return as_evidence(*_NOBODY, window.live, self._quantities)
        heard = self._network(**vars(window.features(self._quantities)), snr_db=window.snr_db)
        return as_evidence(heard.probabilities, heard.talker_snrs_db, window.live, self._quantities)
