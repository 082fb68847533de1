"""The counter: each second, the evidence of the last few, and from that a count."""

import numpy as np

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.runtime.counting.decision import Decider, as_evidence
from edge_bss.runtime.counting.window import Window
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Second, Setup

STILL_SNR_DB = 3  # Steady noise stays under this, and speech that can be counted does not.
STILL_REFRESH_S = 10

_NOBODY = np.eye(MAX_TALKERS + 1, dtype=np.float32)[0], np.zeros(MAX_TALKERS, np.float32)


class Counter(Decider):
    """A window in which nothing rises above the background holds nobody, which saves nearly all of the work."""

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        super().__init__(setup, kernels)
        self._window = Window(setup, kernels)
        self._network = Kernel(kernels[self.kernel_keys(setup)[0]])
        self._quantities: list[Floats] = []
        self._still_s = 0

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        network = KernelKey.of("counting.evidence.pooled_evidence", seconds=setup.window_s)
        return [network, *Window.kernel_keys(setup), *Decider.kernel_keys(setup)]

    def analyse(self, second: Second, live: Floats) -> Floats:
        window = self._window
        window.hear(second, live)
        still = window.snr_db.max() < STILL_SNR_DB
        if not still or self._still_s % STILL_REFRESH_S == 0:
            self._quantities = window.quantities()
        self._still_s = self._still_s + 1 if still else 0
        if still:
            self._network.reset()
        probabilities, snrs_db = _NOBODY if still else self._network(*window.features(self._quantities), window.snr_db)
        return as_evidence(probabilities, snrs_db, window.live, self._quantities)
