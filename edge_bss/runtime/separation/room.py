"""The separator `room`: a Wiener filter for each frame, from spatial models that are learnt each second."""

from types import SimpleNamespace

from edge_bss.dimensions import OTHER_CLASSES, SEPARATOR_STRIDE, talker_channels
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.separation.dropouts import Dropouts
from edge_bss.runtime.separation.learner import LearntRoom, RoomLearner
from edge_bss.runtime.separation.traits import traits_of
from edge_bss.runtime.stream.stages import Findings, Hop, Second, Setup, Stage

LEAST_PROMINENCE = 3.0  # Steady noise and residual echo stay under this; a syllable does not.
HOLD_FRAMES = 8  # The filter runs on this long, for the end of a word and the room's decay.
NEWCOMER_FRAMES = 24  # A stranger who has been heard is given the next channel for this long.
FEW_TALKERS = 2  # The usual case has a smaller filter of its own.


def _filter_keys(mics: int) -> dict[int, KernelKey]:
    sizes = (talker_channels(mics), min(talker_channels(mics), FEW_TALKERS))
    return {size: KernelKey.of("separation.frames.separate", mics=mics, talkers=size) for size in sizes}


def _detector_key(mics: int) -> KernelKey:
    return KernelKey.of("separation.frames.detect", mics=mics)


def of_classes(models: SimpleNamespace, classes: list[int]) -> dict[str, Floats]:
    """The parts of `Models`, for only these classes."""
    return {
        name: part if name == "noise_power" else part.take(classes, int(name == "first_rows"))
        for name, part in vars(models).items()
    }


class RoomSeparator(Stage):
    name = "separation"
    stride = SEPARATOR_STRIDE

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._filters = {size: Kernel(kernels[key]) for size, key in _filter_keys(setup.mics).items()}
        self._size = min(self._filters)
        self._detect = Kernel(kernels[_detector_key(setup.mics)])
        self._learner = RoomLearner(setup.mics, kernels)
        self._estimate = Kernel(kernels[RoomLearner.kernel_keys(setup.mics)[0]])  # For use between seconds.
        self._dropouts = Dropouts(setup.mics)
        self._hops = self._frames_to_hold = self._newcomer_frames = 0
        self._next_channel: int | None = 0
        self._use()

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [*_filter_keys(setup.mics).values(), *RoomLearner.kernel_keys(setup.mics), _detector_key(setup.mics)]

    def on_spectra(self, hop: Hop) -> None:
        self._hops += 1
        if self._hops % SEPARATOR_STRIDE:
            return
        if not (self._frames_to_hold or _is_prominent(self._detect(spectra=hop.echo_free, residual=hop.residual))):
            return
        kernel = self._filters[self._size]
        awaited = self._newcomer_frames > 1
        filtered = kernel(spectra=hop.echo_free, heard=hop.spectra[:, 0], residual=hop.residual, awaited=awaited)
        self._frames_to_hold = HOLD_FRAMES if _is_prominent(filtered) else max(self._frames_to_hold - 1, 0)
        hop.separated = self._routed(filtered)
        if (left := self._dropouts.hear(filtered.mic_powers.tolist(), kernel.inputs.live)) is not None:
            self._load(self._estimate(live=left).models, left)

    def analyse(self, second: Second, findings: Findings) -> None:
        self._learner.learn(second, findings)
        self._learner.models()

    def adopt(self, findings: Findings) -> None:
        if findings.next_channel != self._next_channel:
            self._next_channel, self._newcomer_frames = findings.next_channel, 0
        self._use(findings)

    def hand_over(self) -> LearntRoom:
        return self._learner.hand_over()

    def take_back(self, learnt: LearntRoom) -> None:
        self._learner.take_back(learnt)
        self._next_channel = learnt.holders.index(None) if None in learnt.holders else None
        self._use()

    def _routed(self, filtered: SimpleNamespace) -> Floats:
        """The stranger comes last, and is heard on the channel that they will be given once the tracker knows them."""
        separated: Floats = filtered.separated
        self._newcomer_frames = NEWCOMER_FRAMES if filtered.newcomer else max(self._newcomer_frames - 1, 0)
        if self._newcomer_frames and self._next_channel is not None:
            if self._next_channel >= self._size:
                return separated
            separated[:, 1 + self._next_channel] += separated[:, -1]
        return separated[:, :-1]

    def _use(self, findings: Findings | None = None) -> None:
        learner = self._learner
        heard_s, models, live = learner.heard_s(), learner.models(), learner.evidence.live
        size = min(size for size in self._filters if not any(learner.holders[size:]))
        if size != self._size:
            self._size = size
            self._filters[size].reset()
        # While a model is one second old, what it misses is no newcomer.
        is_settled = not findings or all(heard_s[channel] > 1 for channel in findings.counted)
        self._estimate.write(**vars(learner.evidence))
        self._detect.write(whitener=learner.whitener)
        self._filters[size].write(
            whitener=learner.whitener,
            traits=traits_of(heard_s, live, findings, expectant=True)[self._classes()],
            has_room=self._next_channel is not None and is_settled,
        )
        self._load(models, live)
        self._dropouts.forget()

    def _load(self, models: SimpleNamespace, live: Floats) -> None:
        parts = {f"models.{name}": part for name, part in of_classes(models, self._classes()).items()}
        self._filters[self._size].write(live=live, **parts)
        self._detect.write(live=live)

    def _classes(self) -> list[int]:
        return [*range(self._size), *range(-OTHER_CLASSES, 0)]


def _is_prominent(outputs: SimpleNamespace) -> bool:
    return float(outputs.prominence) >= LEAST_PROMINENCE
