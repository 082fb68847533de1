"""The separator `room`: A4's structure with filters for entries. This is its fast path."""

import numpy as np

from edge_bss.dimensions import SEPARATOR_STRIDE, talker_channels
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.separation.learner import Models, RoomLearner
from edge_bss.runtime.stream.stages import Decision, Second, Setup
from edge_bss.wire.records import Talker
from edge_bss.wire.thresholds import Thresholds

LEAST_PROMINENCE = 3.0  # Steady noise and residual echo stay under this; a syllable does not.
HOLD_FRAMES = 8  # The filter runs on this long, for the end of a word and the room's decay.
FEW_TALKERS = 2  # The usual case has a smaller filter of its own.


def _filter_keys(mics: int) -> dict[int, KernelKey]:
    sizes = (talker_channels(mics), min(talker_channels(mics), FEW_TALKERS))
    return {size: KernelKey.of("separation.wiener.separate", mics=mics, talkers=size) for size in sizes}


class RoomSeparator:
    stride = SEPARATOR_STRIDE

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._filters = {size: Kernel(kernels[key]) for size, key in _filter_keys(setup.mics).items()}
        self._listen = Kernel(kernels[self.kernel_keys(setup)[-1]])
        self._filter = self._filters[min(self._filters)]
        self._learner = RoomLearner(setup, kernels)
        self._hops = 0
        self._frames_to_hold = 0
        self.adopt((self._learner.models(np.ones(setup.mics, np.float32)), []))

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        listen = KernelKey.of("separation.wiener.listen", mics=setup.mics)
        return [*_filter_keys(setup.mics).values(), *RoomLearner.kernel_keys(setup.mics), listen]

    def configure(self, thresholds: Thresholds) -> None:
        """Thresholds reach this separator only through the count."""

    def separate(
        self, raw: Floats, references: Floats, echo_free: Floats, residual: Floats
    ) -> tuple[Floats | None, Floats]:
        self._hops += 1
        if self._hops % SEPARATOR_STRIDE:
            return None, echo_free
        if not self._frames_to_hold and self._listen(echo_free, residual)[0].item() < LEAST_PROMINENCE:
            return None, echo_free
        separated, prominence = self._filter(echo_free, residual)
        is_prominent = prominence.item() >= LEAST_PROMINENCE
        self._frames_to_hold = HOLD_FRAMES if is_prominent else max(self._frames_to_hold - 1, 0)
        return separated, echo_free

    def learn(self, second: Second, live: Floats, decision: Decision | None) -> tuple[Models, list[Talker]]:
        talkers = self._learner.learn(second, live, decision.count if decision else 0)
        return self._learner.models(live), talkers

    def adopt(self, learnt: tuple[Models, list[Talker]]) -> list[Talker]:
        models, talkers = learnt
        size = min(size for size in self._filters if not models.odds[size:-1].any())
        if self._filter is not self._filters[size]:
            self._filter = self._filters[size]
            self._filter.reset()
        classes = [*range(size), -1]
        whitener, live, noise, covariances, inverses, first_rows, odds = models
        self._listen.write(2, whitener, live)
        self._filter.write(2, whitener, live, noise)
        self._filter.write(5, covariances[classes], inverses[classes], first_rows[:, classes], odds[classes])
        return talkers
