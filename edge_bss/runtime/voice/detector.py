"""The stage that tells speech from other sound."""

import numpy as np

from edge_bss.dimensions import TRACKED_SECONDS
from edge_bss.runtime.machine.kernel import Kernel, KernelKey, Kernels, Snapshot
from edge_bss.runtime.stream.stages import Findings, Second, Setup, Speech, Stage
from edge_bss.runtime.voice.cues import VoiceCues

STILL_SNR_DB = 3  # Steady noise stays under this, and speech that can be counted does not.
_NETWORK = KernelKey.of("voice.network.speech")


class SpeechDetector(Stage):
    """While nothing rises above the background, one second is as good as another, and the network rests."""

    name = "speech"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._cues, self._network = VoiceCues(setup.mics, kernels), Kernel(kernels[_NETWORK])
        self._still_s = 0

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [VoiceCues.kernel_key(setup.mics), _NETWORK]

    def analyse(self, second: Second, findings: Findings) -> None:
        cues, inputs = self._cues(second, findings.live), self._cues.inputs
        self._still_s = self._still_s + 1 if cues.snr_db.max() < STILL_SNR_DB else 0
        if self._still_s <= TRACKED_SECONDS:
            self._network(band_cues=cues.band_cues, frame_cues=cues.frame_cues)
        by_frame = {
            "spectra": inputs.spectra,
            "frame_mask": inputs.frame_mask,
            **vars(cues),
            **vars(self._network.outputs),
        }
        talking = np.exp(-np.logaddexp(0, -by_frame["talking"])) * inputs.frame_mask
        findings.speech = Speech(by_frame, float(talking.max()) * (not self._still_s), self._still_s)

    def hand_over(self) -> Snapshot:
        return self._cues.hand_over()

    def take_back(self, learnt: Snapshot) -> None:
        self._cues.take_back(learnt)
