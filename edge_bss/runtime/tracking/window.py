"""The tracker's sliding window: from seconds of speech to the features that its network reads."""

from collections import deque
from types import SimpleNamespace

from edge_bss.dimensions import TRACKED_SECONDS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers, slide
from edge_bss.runtime.sawada.components import ComponentWindow
from edge_bss.runtime.stream.stages import Speech

LEAST_LIKELIHOOD = (
    0.25  # Of speech. A window in which no frame reaches this holds nobody, which saves most of the work.
)


class Window:
    """Its seconds lie oldest first in the shared buffers. Those from before the stream are masked."""

    def __init__(self, mics: int, kernels: Kernels) -> None:
        self.shared = SharedBuffers()
        self._slots, self._features = (Kernel(kernels[key], self.shared) for key in self.kernel_keys(mics)[:2])
        self._components = ComponentWindow(mics, TRACKED_SECONDS, kernels)
        self._likelihoods: deque[float] = deque(maxlen=TRACKED_SECONDS)

    @staticmethod
    def kernel_keys(mics: int) -> list[KernelKey]:
        return [
            KernelKey.of("tracking.slots.second_slots", mics=mics),
            KernelKey.of("tracking.features.window_features", mics=mics),
            ComponentWindow.kernel_key(mics, TRACKED_SECONDS),
        ]

    @property
    def live(self) -> Floats:
        """The mics that were in use throughout."""
        return self._components.live

    def hear(self, speech: Speech, live: Floats) -> SimpleNamespace | None:
        """Take in a second. Returns the window's `Features`, unless it holds no speech."""
        self.components = components = self._components(speech, live)
        if speech.still_s <= TRACKED_SECONDS:
            for name, newest in vars(self._slots(live=live, **speech.by_frame)).items():
                if name in self.shared.arrays:
                    slide(self.shared.arrays[name], newest)
        self._likelihoods.append(speech.likelihood)
        if max(self._likelihoods) < LEAST_LIKELIHOOD:
            return None
        return self._features(
            component_powers=components.slot_powers,
            powers=components.powers,
            correlations=components.correlations,
            live=self.live,
        )
