"""The separators `a4` and `a5`: Joho and Mathis's combined structures, in each frequency bin."""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import talker_channels
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.joho.known import BLOCK_HOPS, KnownSources, LearntCanceller
from edge_bss.runtime.joho.structures import SENSOR_RULES
from edge_bss.runtime.machine.kernel import Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.separation.learner import LearntRoom, RoomLearner
from edge_bss.runtime.stream.stages import Findings, Hop, Second, Setup, Stage
from edge_bss.wire.thresholds import Thresholds

UNCOUNTED_WEIGHT = 0.1  # How much power is expected of someone who has a channel, but was not counted.
# Of the mics' squared coherence. A room keeps its imaginary part far above these, even for mics in one place.
LEAST_IN_PHASE, MOST_OUT_OF_PHASE, HYSTERESIS = 0.1, 0.008, 2
_BEAM_PORTS = [
    f"beams.{part}" for part in ("filters.re", "filters.im", "levels", "used", "coherence.re", "coherence.im")
]


def _has_enough_mics(setup: Setup) -> bool:
    return setup.separator == "a4" or setup.mics > setup.references


def _equalised(setup: Setup) -> int:
    """How many references have an output of W. Without any, both structures are A1."""
    return setup.references if setup.separator == "a5" else 0


def _own_keys(setup: Setup) -> list[KernelKey]:
    sizes = {"mics": setup.mics, "equalised": _equalised(setup)}
    return [
        KernelKey.of("joho.start.beams", **sizes),
        KernelKey.of("joho.bins.learner", frames=BLOCK_HOPS // 2, **sizes),
        KernelKey.of("joho.bins.filters", **sizes),
    ]


class LearntFilters(NamedTuple):
    room: LearntRoom
    known: LearntCanceller | None
    demixing: Snapshot
    counted: list[int]
    instantaneous: bool


class JohoSeparator(Stage):
    """Cancels the echo itself, as the paper does. A talker's output is the channel that the counter gave them."""

    name = "separation"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        if not _has_enough_mics(setup):
            raise EdgeBssError(
                f"{SENSOR_RULES['a5']}: a talker and {setup.references} reference(s) need {setup.references + 1} mics, "
                f"not {setup.mics}; use the separator a4 or room"
            )
        shared = SharedBuffers()
        self._start, self._demixer, self._filters = (Kernel(kernels[key], shared) for key in _own_keys(setup))
        self._room = RoomLearner(setup.mics, kernels)
        self._known = KnownSources(setup.mics, setup.references, kernels) if setup.references else None
        self._mics, self._channels, self._equalised = setup.mics, talker_channels(setup.mics), _equalised(setup)
        self._tap = self._next_tap = slice(0, self._equalised)  # The lags that A5 equalises.
        self._counted: list[int] = []  # Channels.
        self._hops = 0
        self._begin()

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        if not _has_enough_mics(setup):
            return []
        known = KnownSources.kernel_keys(setup.mics, setup.references) if setup.references else []
        return [*_own_keys(setup), *known, *RoomLearner.kernel_keys(setup.mics)]

    def configure(self, thresholds: Thresholds) -> None:
        self._demixer.write(mu=thresholds.mu)
        if self._known:
            self._known.write(eta=thresholds.eta)

    def on_spectra(self, hop: Hop) -> None:
        frame = self._filters.inputs.frame
        frame[:, : self._mics] = hop.own_echo_free = self._known.cancel(hop) if self._known else hop.spectra
        if self._known and self._equalised:
            frame[0, self._mics :], frame[1, self._mics :] = self._known.frames(self._tap)
        hop.separated = self._filters().separated
        self._hops = (self._hops + 1) % BLOCK_HOPS
        if self._hops % 2 == 0:
            self._demixer.inputs.block[:, :, self._hops // 2] = frame
        if not self._hops:
            self._demixer()

    def report(self, findings: Findings) -> None:
        self._note_signals()

    def analyse(self, second: Second, findings: Findings) -> None:
        self._room.learn(second, findings)
        self._aim_beams(list(findings.counted))
        if findings.counted:  # Noise from all round is in phase too.
            start = self._start
            most = MOST_OUT_OF_PHASE * (HYSTERESIS if start.inputs.instantaneous else 1)
            in_phase = start.outputs.in_phase > LEAST_IN_PHASE and start.outputs.out_of_phase < most
            instantaneous = in_phase and findings.thresholds.mu > 0  # The mics are a start only for a W that learns.
            if instantaneous != start.inputs.instantaneous:
                start(instantaneous=instantaneous)

    def adopt(self, findings: Findings) -> None:
        self._use_beams(list(findings.counted))

    def hand_over(self) -> LearntFilters:
        known = self._known.hand_over() if self._known else None
        instantaneous = bool(self._demixer.inputs.instantaneous)
        return LearntFilters(self._room.hand_over(), known, self._demixer.snapshot(), self._counted, instantaneous)

    def take_back(self, learnt: LearntFilters) -> None:
        self._room.take_back(learnt.room)
        self._demixer.restore(learnt.demixing)
        if self._known and learnt.known:
            self._known.take_back(learnt.known)
        self._counted = learnt.counted
        for kernel in (self._start, self._demixer):
            kernel.write(instantaneous=learnt.instantaneous)
        self._begin()

    def _begin(self) -> None:
        """Make the filters for the first hop. The block is still silent, so W takes no step."""
        self._note_signals()
        self._aim_beams(self._counted)
        self._use_beams(self._counted)
        self._demixer()

    def _note_signals(self) -> None:
        """Copy what the slow path needs of the fast one."""
        self._start.write(covariance=self._demixer.snapshot()["covariance"])
        if self._known and self._equalised:
            self._next_tap, paths = self._known.direct_tap(), self._start.inputs.paths
            paths.re[...], paths.im[...] = self._known.paths(self._next_tap)

    def _aim_beams(self, counted: list[int]) -> None:
        """Until someone is known, the first channel has all that is said. With no mic to spare, A5 works as A4."""
        models, live = self._room.models(), self._room.evidence.live
        weights = UNCOUNTED_WEIGHT * np.array([holder is not None for holder in self._room.holders])
        weights[counted if weights.any() else 0] = 1
        self._start(
            talkers=models.covariances[: self._channels],
            habits=models.habits[: self._channels],
            weights=weights,
            noise=models.covariances[-1],
            noise_power=models.noise_power,
            equalising=max(len(counted), 1) + self._equalised <= live.sum(),
            live=live,
        )

    def _use_beams(self, counted: list[int]) -> None:
        self._counted, self._tap, live = counted, self._next_tap, self._start.inputs.live
        if (instantaneous := self._start.inputs.instantaneous) != self._demixer.inputs.instantaneous:
            kept = {name: part for name, part in self._demixer.snapshot().items() if not name.startswith("demixing")}
            self._demixer.reset()
            self._demixer.restore(kept)
        self._demixer.write(
            instantaneous=instantaneous,
            counted=[channel in counted for channel in range(self._channels)] + [True] * self._equalised,
            live=live,
            **{port: attrgetter(port)(self._start.outputs) for port in _BEAM_PORTS},
        )
        if self._known:
            self._known.write(live=live)
