"""Per-bin ICA on the last few seconds."""

from types import SimpleNamespace

import numpy as np

from edge_bss.dimensions import SAWADA_BINS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, slide
from edge_bss.runtime.stream.stages import Speech

STILL_REFRESH_S = 10  # Where nothing changes, the components are found only this often.


class ComponentWindow:
    def __init__(self, mics: int, seconds: int, kernels: Kernels) -> None:
        self._kernel = Kernel(kernels[self.kernel_key(mics, seconds)])
        self._lives = np.ones((seconds, mics), np.float32)
        self.live: Floats = self._lives[-1]

    @staticmethod
    def kernel_key(mics: int, seconds: int) -> KernelKey:
        return KernelKey.of("sawada.rule.window_components", mics=mics, seconds=seconds)

    def __call__(self, speech: Speech, live: Floats) -> SimpleNamespace:
        """Take in a second, and return the `Components` of the window that it ends."""
        slide(self._kernel.inputs.spectra, speech.by_frame["spectra"][..., SAWADA_BINS])
        slide(self._kernel.inputs.frame_mask, speech.by_frame["frame_mask"])
        slide(self._lives, live)
        # A mic that comes or goes within the window would make one talker look like two.
        throughout = self._lives.min(0)
        self.live = throughout if throughout.any() else live
        if speech.still_s <= len(self._lives) or speech.still_s % STILL_REFRESH_S == 0:
            self._kernel(live=self.live)
        return self._kernel.outputs
