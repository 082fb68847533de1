"""The counter's sliding window: from seconds of spectra to Sawada's quantities and the pooled rule's features."""

from types import SimpleNamespace

import numpy as np

from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.stream.stages import Second, Setup

RESIDUAL_MARGIN = 2  # Real loudspeakers leave more echo than the canceller can account for.


def slide(window: Floats, newest: Floats) -> None:
    window[:-1] = window[1:]
    window[-1] = newest


class Window:
    """Its seconds lie oldest first in the shared buffers, one for each cue. Those from before the stream are masked."""

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._seconds = SharedBuffers()
        self._cues, self._sawada, self._features = (
            Kernel(kernels[key], self._seconds) for key in self.kernel_keys(setup)
        )
        self._lives = np.ones((setup.window_s, setup.mics), np.float32)
        self.snr_db = np.zeros((setup.window_s, len(self._cues.outputs.snr_db)), np.float32)
        self.live = self._lives[-1]

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [
            KernelKey.of("counting.cues.second_cues", mics=setup.mics),
            KernelKey.of("sawada.rule.window_quantities", mics=setup.mics, seconds=setup.window_s),
            KernelKey.of("counting.features.window_features", mics=setup.mics, seconds=setup.window_s),
        ]

    def hear(self, second: Second, live: Floats) -> None:
        if (live != self._lives[-1]).any():
            self._cues.reset()  # The background was that of other mics.
        residual = RESIDUAL_MARGIN * second.residual
        cues = self._cues(spectra=second.spectra, residual=residual, frames=second.frames, live=live)
        for name, window in self._seconds.arrays.items():
            slide(window, getattr(cues, name))
        slide(self.snr_db, cues.snr_db)
        slide(self._lives, live)
        # A mic that comes or goes within the window would make one talker look like two.
        throughout = self._lives.min(0)
        self.live = throughout if throughout.any() else live

    def quantities(self) -> SimpleNamespace:
        """Sawada's normalised `powers` and envelope `correlations`."""
        return self._sawada(live=self.live)

    def features(self, quantities: SimpleNamespace) -> SimpleNamespace:
        return self._features(powers=quantities.powers, correlations=quantities.correlations, live=self.live)

    def hand_over(self) -> Snapshot:
        """The noise floor, if it is that of all the mics."""
        return {"minima": self._cues.snapshot()["minima"]} if self._lives[-1].all() else {}

    def take_back(self, learnt: Snapshot) -> None:
        self._cues.restore(learnt)
