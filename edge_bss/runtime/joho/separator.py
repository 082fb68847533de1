"""The separators `a4` and `a5`: Joho and Mathis's combined structures, one tap in each frequency bin."""

import numpy as np

from edge_bss.errors import EdgeBssError
from edge_bss.runtime.joho.structures import SENSOR_RULES
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Decision, Second, Setup
from edge_bss.runtime.stream.stft import Analysis
from edge_bss.wire.records import Talker
from edge_bss.wire.thresholds import Thresholds

BLOCK_FRAMES = 4


def _has_enough_mics(setup: Setup) -> bool:
    return setup.separator == "a4" or setup.mics > setup.references


class JohoSeparator:
    """Cancels the echo itself, as the paper does, and so ignores the processor's canceller."""

    stride = 1

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        if not _has_enough_mics(setup):
            raise EdgeBssError(
                f"{SENSOR_RULES['a5']}: a talker and {setup.references} reference(s) need {setup.references + 1} mics, "
                f"not {setup.mics}; use the separator a4 or room"
            )
        self._learner, self._filters = (Kernel(kernels[key]) for key in self.kernel_keys(setup))
        self._reference_analysis = Analysis(setup.references) if setup.references else None
        self._order = np.arange(setup.mics)  # Mics in good health come first.
        self._original_order = self._order
        self._frames = 0
        self._powers = np.zeros_like(self._learner.outputs[2])  # Of each talker's channel, since the last `adopt`.
        self._restart()

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        if not _has_enough_mics(setup):
            return []
        sizes = {"mics": setup.mics, "references": setup.references}
        structure = "a5" if setup.separator == "a5" and setup.references else "a4"  # Alone, both are A1.
        return [
            KernelKey.of("joho.bins.learner", structure=structure, frames=BLOCK_FRAMES, **sizes),
            KernelKey.of("joho.bins.filters", **sizes),
        ]

    def configure(self, thresholds: Thresholds) -> None:
        self._learner.inputs[1][...] = thresholds.mu, thresholds.eta

    def separate(self, raw: Floats, references: Floats, echo_free: Floats, residual: Floats) -> tuple[Floats, Floats]:
        frame, mics = self._filters.inputs[0], len(self._order)
        frame[:, :mics] = raw[:, self._order]
        if self._reference_analysis:
            frame[:, mics:] = self._reference_analysis(references)
        separated, echo_free = self._filters()
        self._learner.inputs[0][:, :, self._frames] = frame
        self._frames = (self._frames + 1) % BLOCK_FRAMES
        if not self._frames:
            self._filters.inputs[1][...], self._filters.inputs[2][...], powers = self._learner()
            self._powers += powers
        return separated, echo_free[:, self._original_order]

    def learn(self, second: Second, live: Floats, decision: Decision | None) -> tuple[Floats, int]:
        return live.copy(), decision.count if decision else 0

    def adopt(self, learnt: tuple[Floats, int]) -> list[Talker]:
        """The paper has no notion of who speaks, so the talkers are the loudest channels, as many as were counted."""
        live, count = learnt
        loudest = np.argsort(-self._powers)[:count]
        self._powers[...] = 0
        order = np.argsort(-live, kind="stable")
        if live.any() and (order != self._order).any():
            self._order, self._original_order = order, np.argsort(order)
            self._restart()
        return [Talker(int(channel)) for channel in sorted(loudest)]

    def _restart(self) -> None:
        """Forget what was learnt, and pass the first mic through as the first talker."""
        self._learner.reset()
        self._frames = 0
        _, echo, talkers = self._filters.inputs
        echo[...] = talkers[...] = 0
        talkers[0, 0, 0] = 1
