"""The counter's sliding window: from seconds of spectra to the letter's quantities and the pooled rule's features."""

import numpy as np

from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Second, Setup

RESIDUAL_MARGIN = 2  # Real loudspeakers leave more echo than the canceller can account for.


def slide(window: Floats, newest: Floats) -> None:
    window[:-1] = window[1:]
    window[-1] = newest


class Window:
    """Keeps its seconds in the kernels' own inputs, oldest first. Those from before the stream began are masked."""

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._cues, self._letter, self._features = (Kernel(kernels[key]) for key in self.kernel_keys(setup))
        self._lives = np.ones((setup.window_s, setup.mics), np.float32)
        self.snr_db = np.zeros((setup.window_s, len(self._features.outputs[-1]) // setup.window_s), np.float32)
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
        *cues, snr_db, letter_spectra, frame_mask = self._cues(second.spectra, residual, second.frames, live)
        for window, newest in zip(self._features.inputs, (*cues, frame_mask), strict=False):
            slide(window, newest)
        for window, newest in zip(self._letter.inputs, (letter_spectra, frame_mask), strict=False):
            slide(window, newest)
        slide(self.snr_db, snr_db)
        slide(self._lives, live)
        # A mic that comes or goes within the window would make one talker look like two.
        throughout = self._lives.min(0)
        self.live = throughout if throughout.any() else live

    def quantities(self) -> list[Floats]:
        """The letter's normalised powers and envelope correlations, each `[components, bins]`."""
        self._letter.inputs[-1][...] = self.live
        return self._letter()

    def features(self, quantities: list[Floats]) -> list[Floats]:
        self._features.write(len(self._features.inputs) - 3, *quantities, self.live)
        return self._features()
