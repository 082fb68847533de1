"""The separators `a4` and `a5`: Joho and Mathis's combined structures, one tap in each frequency bin."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_bss.errors import EdgeBssError
from edge_bss.runtime.joho.structures import SENSOR_RULES
from edge_bss.runtime.machine.kernel import Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.stream.stages import Findings, Hop, Setup, Stage
from edge_bss.runtime.stream.stft import Analysis
from edge_bss.wire.records import Talker
from edge_bss.wire.thresholds import Thresholds

BLOCK_FRAMES = 4


def _has_enough_mics(setup: Setup) -> bool:
    return setup.separator == "a4" or setup.mics > setup.references


class LearntFilters(NamedTuple):
    learner: Snapshot
    filters: Snapshot
    order: NDArray[np.intp]


class JohoSeparator(Stage):
    """Cancels the echo itself, as the paper does, and so ignores the processor's canceller."""

    name = "separation"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        if not _has_enough_mics(setup):
            raise EdgeBssError(
                f"{SENSOR_RULES['a5']}: a talker and {setup.references} reference(s) need {setup.references + 1} mics, "
                f"not {setup.mics}; use the separator a4 or room"
            )
        self._shared = SharedBuffers()
        self._learner, self._filters = (Kernel(kernels[key], self._shared) for key in self.kernel_keys(setup))
        self._reference_analysis = Analysis(setup.references) if setup.references else None
        self._frames = 0  # In the learner's block.
        self._powers = np.zeros_like(self._learner.outputs.powers)  # Of each talker's channel, since the last `adopt`.
        self._restart(np.arange(setup.mics))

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
        self._learner.write(mu=thresholds.mu, eta=thresholds.eta)

    def on_spectra(self, hop: Hop) -> None:
        frame, mics = self._filters.inputs.frame, len(self._order)
        frame[:, :mics] = hop.spectra[:, self._order]
        if self._reference_analysis:
            frame[:, mics:] = self._reference_analysis(hop.references)
        filtered = self._filters()
        hop.separated, hop.own_echo_free = filtered.separated, filtered.echo_free[:, self._original_order]
        self._learner.inputs.block[:, :, self._frames] = frame
        self._frames = (self._frames + 1) % BLOCK_FRAMES
        if not self._frames:
            self._powers += self._learner().powers

    def adopt(self, findings: Findings) -> None:
        """The paper has no notion of who speaks, so the talkers are the loudest channels, as many as were counted."""
        loudest = np.argsort(-self._powers)[: findings.record.count or 0]
        findings.record.talkers = [Talker(int(channel)) for channel in sorted(loudest)]
        self._powers[...] = 0
        order = np.argsort(-findings.live, kind="stable")
        if findings.live.any() and (order != self._order).any():
            self._restart(order)

    def hand_over(self) -> LearntFilters:
        filters = self._shared.snapshot("echo_filters", "talker_filters")
        return LearntFilters(self._learner.snapshot(), filters, self._order)

    def take_back(self, learnt: LearntFilters) -> None:
        self._restart(learnt.order)
        self._learner.restore(learnt.learner)
        self._shared.restore(learnt.filters)

    def _restart(self, order: NDArray[np.intp]) -> None:
        """Forget what was learnt, and pass the first mic of this order through as the first talker."""
        self._order, self._original_order = order, np.argsort(order)  # Mics in good health come first.
        self._learner.reset()
        self._frames = 0
        self._shared.clear()
        self._filters.inputs.talker_filters.re[0, 0] = 1
