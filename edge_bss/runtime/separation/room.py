"""The separator `room`: A4's structure with filters for entries. This is its fast path."""

from types import SimpleNamespace

import numpy as np

from edge_bss.dimensions import SEPARATOR_STRIDE, talker_channels
from edge_bss.runtime.machine.kernel import Kernel, KernelKey, Kernels
from edge_bss.runtime.separation.learner import LearntRoom, Models, RoomLearner
from edge_bss.runtime.stream.stages import Findings, Hop, Second, Setup, Stage

LEAST_PROMINENCE = 3.0  # Steady noise and residual echo stay under this; a syllable does not.
HOLD_FRAMES = 8  # The filter runs on this long, for the end of a word and the room's decay.
FEW_TALKERS = 2  # The usual case has a smaller filter of its own.


def _filter_keys(mics: int) -> dict[int, KernelKey]:
    sizes = (talker_channels(mics), min(talker_channels(mics), FEW_TALKERS))
    return {size: KernelKey.of("separation.wiener.separate", mics=mics, talkers=size) for size in sizes}


def _detector_key(mics: int) -> KernelKey:
    return KernelKey.of("separation.wiener.detect", mics=mics)


class RoomSeparator(Stage):
    name = "separation"
    stride = SEPARATOR_STRIDE

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._filters = {size: Kernel(kernels[key]) for size, key in _filter_keys(setup.mics).items()}
        self._detect = Kernel(kernels[_detector_key(setup.mics)])
        self._filter = self._filters[min(self._filters)]
        self._learner = RoomLearner(setup, kernels)
        self._hops = 0
        self._frames_to_hold = 0
        self._next_models = self._learner.models(np.ones(setup.mics, np.float32))  # From `analyse`, for `adopt`.
        self._use(self._next_models)

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [*_filter_keys(setup.mics).values(), *RoomLearner.kernel_keys(setup.mics), _detector_key(setup.mics)]

    def on_spectra(self, hop: Hop) -> None:
        self._hops += 1
        if self._hops % SEPARATOR_STRIDE:
            return
        if self._frames_to_hold or _is_prominent(self._detect(spectra=hop.echo_free, residual=hop.residual)):
            filtered = self._filter(spectra=hop.echo_free, residual=hop.residual)
            self._frames_to_hold = HOLD_FRAMES if _is_prominent(filtered) else max(self._frames_to_hold - 1, 0)
            hop.separated = filtered.separated

    def analyse(self, second: Second, findings: Findings) -> None:
        self._learner.learn(second, findings)
        self._next_models = self._learner.models(findings.live)

    def adopt(self, findings: Findings) -> None:
        self._use(self._next_models)

    def hand_over(self) -> LearntRoom:
        return self._learner.hand_over()

    def take_back(self, learnt: LearntRoom) -> None:
        self._learner.take_back(learnt)
        self._use(self._learner.models(learnt.live))

    def _use(self, models: Models) -> None:
        size = min(size for size in self._filters if not models.odds[size:-1].any())
        if self._filter is not self._filters[size]:
            self._filter = self._filters[size]
            self._filter.reset()
        classes = [*range(size), -1]
        self._detect.write(whitener=models.whitener, live=models.live)
        self._filter.write(
            whitener=models.whitener,
            live=models.live,
            noise=models.noise,
            covariances=models.covariances[classes],
            inverses=models.inverses[classes],
            first_rows=models.first_rows[:, classes],
            odds=models.odds[classes],
        )


def _is_prominent(outputs: SimpleNamespace) -> bool:
    return float(outputs.prominence) >= LEAST_PROMINENCE
