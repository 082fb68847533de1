"""From a second of the stream to the voice network's inputs."""

from types import SimpleNamespace

import numpy as np

from edge_bss.dimensions import KEPT_FRAMES, REFERENCE_BINS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, Snapshot
from edge_bss.runtime.stream.stages import Second

_KEPT = np.array(KEPT_FRAMES)
_REFERENCE_WINDOW = np.hanning(2 * REFERENCE_BINS).astype(np.float32) ** 0.5


class VoiceCues:
    def __init__(self, mics: int, kernels: Kernels) -> None:
        self._kernel = Kernel(kernels[self.kernel_key(mics)])
        self._kernel.write(live=1)
        self.inputs = self._kernel.inputs

    @staticmethod
    def kernel_key(mics: int) -> KernelKey:
        return KernelKey.of("voice.cues.second_cues", mics=mics)

    def __call__(self, second: Second, live: Floats) -> SimpleNamespace:
        inputs = self.inputs
        if (live != inputs.live).any():
            self._kernel.reset()  # The background was that of other mics.
        for name in ("spectra", "heard", "residual"):
            getattr(second, name).take(_KEPT, 0, getattr(inputs, name), "clip")
        reference = _band_powers(second.samples[len(live) :])
        return self._kernel(reference=reference, frame_mask=second.frames > _KEPT, live=live)

    def hand_over(self) -> Snapshot:
        """The noise floor, if it is that of all the mics."""
        return {"minima": self._kernel.snapshot()["minima"]} if self.inputs.live.all() else {}

    def take_back(self, learnt: Snapshot) -> None:
        self._kernel.restore(learnt)


def _band_powers(references: Floats) -> Floats | float:
    """`[frames, REFERENCE_BINS]` of all loudspeakers together."""
    if not references.any():
        return 0.0
    spectra = np.fft.rfft(references.reshape(len(references), -1, len(_REFERENCE_WINDOW)) * _REFERENCE_WINDOW)
    powers: Floats = (spectra.real**2 + spectra.imag**2).sum(0)[_KEPT // 2, :REFERENCE_BINS]
    return powers
