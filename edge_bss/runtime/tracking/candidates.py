"""Who may be talking in the tracker's window."""

from types import SimpleNamespace
from typing import NamedTuple

from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Speech
from edge_bss.runtime.tracking.window import Window


class Candidates(NamedTuple):
    """The likeliest comes first."""

    presences: Floats  # How likely each is to be a talker. There are no more than the mics can tell apart.
    found: SimpleNamespace  # The network's `Found`.
    places: SimpleNamespace  # Their `Places`.


class CandidateSearch:
    def __init__(self, mics: int, kernels: Kernels) -> None:
        self.window = Window(mics, kernels)
        self._network, self._places = (Kernel(kernels[key], self.window.shared) for key in self.kernel_keys(mics)[:2])

    @staticmethod
    def kernel_keys(mics: int) -> list[KernelKey]:
        return [
            KernelKey.of("tracking.candidates.window_candidates"),
            KernelKey.of("tracking.places.window_places", mics=mics),
            *Window.kernel_keys(mics),
        ]

    def __call__(self, speech: Speech, live: Floats) -> Candidates | None:
        features = self.window.hear(speech, live)
        if features is None:
            self._network.reset()
            return None
        found = self._network(**{f"features.{name}": part for name, part in vars(features).items()})
        presences = found.probabilities[:0:-1].cumsum()[::-1]
        presences[int(self.window.live.sum()) :] = 0
        return Candidates(
            presences, found, self._places(shares=found.shares, presences=presences, live=self.window.live)
        )
