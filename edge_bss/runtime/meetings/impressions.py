"""An impression of each talker whom the counter accepts: see `kernels/meetings/impressions.py`."""

from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import SECOND_SLOTS, SIGNATURE_WIDTH, TRACKED_SECONDS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, slide
from edge_bss.runtime.stream.stages import Findings


class Glimpse(NamedTuple):
    """Of one talker in one window."""

    impression: Floats
    speaking: Floats  # [slots]
    alone: Floats  # [slots]


def seconds_in(impression: Floats) -> float:
    return float(impression[0])


def voice_alone(impression: Floats, size: int) -> Floats:
    """As an impression of this size, for other mics."""
    return np.pad(impression[: 1 + SIGNATURE_WIDTH], (0, size - 1 - SIGNATURE_WIDTH))


class Glimpses:
    def __init__(self, mics: int, kernels: Kernels) -> None:
        self._sign, self._describe = (Kernel(kernels[key]) for key in self.kernel_keys(mics))
        self._signatures = self._describe.inputs.signatures.reshape(TRACKED_SECONDS, SECOND_SLOTS, -1)
        self.impression_size: int = self._describe.outputs.impressions.shape[1]

    @staticmethod
    def kernel_keys(mics: int) -> list[KernelKey]:
        return [
            KernelKey.of("meetings.signature.slot_signatures"),
            KernelKey.of("meetings.impressions.window_impressions", mics=mics),
        ]

    def __call__(self, findings: Findings) -> dict[int, Glimpse]:
        """Every second. By the tracker's id."""
        by_frame = findings.speech.by_frame
        if findings.directions:
            signed = self._sign(band_cues=by_frame["band_cues"], frame_cues=by_frame["frame_cues"])
            slide(self._signatures, signed.signatures)
        else:
            slide(self._signatures, 0)
        talkers = {
            talker.id: talker for talker in findings.counted.values() if talker.id and talker.id in findings.directions
        }
        if not talkers or not findings.countable:
            return {}
        inputs = self._describe.inputs
        inputs.shares[len(talkers) :] = 0
        for row, (tracked, talker) in enumerate(talkers.items()):
            inputs.speaking[row], inputs.shares[row] = talker.speaking, talker.shares
            inputs.delays[row], inputs.directions[row] = talker.delays, findings.directions[tracked]
        made = self._describe()
        rows = zip(talkers.items(), made.impressions.copy(), made.alone.copy(), strict=False)
        return {tracked: Glimpse(impression, talker.speaking, alone) for (tracked, talker), impression, alone in rows}

    def forget(self) -> None:
        self._sign.reset()
        self._signatures[...] = self._sign.outputs.signatures[...] = self._describe.outputs.impressions[...] = 0
