"""The one causal processor behind files, the Python API and live audio."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from edge_bss.dimensions import BINS, HOP_SAMPLES, RATE_HZ
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.counting.counter import Counter
from edge_bss.runtime.echo.canceller import EchoCanceller
from edge_bss.runtime.health.stage import HealthCheck
from edge_bss.runtime.joho.separator import JohoSeparator
from edge_bss.runtime.machine.kernel import Floats, KernelKey, Kernels
from edge_bss.runtime.meetings.attendance import Attendance
from edge_bss.runtime.separation.room import RoomSeparator
from edge_bss.runtime.stream.outlet import Outlet
from edge_bss.runtime.stream.pcm import as_float_block
from edge_bss.runtime.stream.seconds import SecondBuilder
from edge_bss.runtime.stream.stages import Findings, Hop, Second, Setup, Stage
from edge_bss.runtime.stream.stft import OVERLAP_SAMPLES, Analysis
from edge_bss.runtime.tracking.tracker import Tracker
from edge_bss.runtime.voice.detector import SpeechDetector
from edge_bss.wire.records import HEALTHY, Record
from edge_bss.wire.thresholds import SEPARATORS, Thresholds

SLOW_PATH_HOPS = 16  # A second's findings take effect this much later, which gives a board 256 ms to reach them.
OVERLOADED = "overloaded"
_NO_RESIDUAL = np.zeros(BINS, np.float32)
_SEPARATOR_STAGES: dict[str, type[Stage]] = {"room": RoomSeparator, "a4": JohoSeparator, "a5": JohoSeparator}

Work = Callable[..., None]
Timer = Callable[[str, Work], Work]  # From a stage's name and one of its methods, what to call in that one's place.


def cleaning_stages(setup: Setup) -> list[type[Stage]]:
    """Those that change the sound of a `Second`."""
    return [EchoCanceller] if setup.references else []


def stages_for(setup: Setup) -> list[type[Stage]]:
    separators = [_SEPARATOR_STAGES[setup.separator]] if setup.separator else []
    return [*cleaning_stages(setup), HealthCheck, SpeechDetector, Tracker, Counter, Attendance, *separators]


def kernel_keys(setup: Setup) -> list[KernelKey]:
    """The kernels that a processor with this set-up runs."""
    return list(dict.fromkeys(key for stage in stages_for(setup) for key in stage.kernel_keys(setup)))


def bundle_keys(setup: Setup) -> list[KernelKey]:
    """The kernels of every separator for these channels."""
    return list(dict.fromkeys(key for name in SEPARATORS for key in kernel_keys(replace(setup, separator=name))))


def _transform(analysis: Analysis, hop: Hop) -> None:
    """The STFT, and the hop as it is if no later stage changes it."""
    hop.spectra = hop.echo_free = analysis(hop.mics, hop.reference_frames)
    hop.residual, hop.missed_frames = _NO_RESIDUAL, 0
    hop.separated = hop.own_echo_free = None


class Learnt(NamedTuple):
    """What one processor hands over to another."""

    setup: Setup
    stages: dict[str, Any]  # By name.


@dataclass(slots=True)
class Output:
    """What became ready. Audio is 16 kHz and aligned with the input; an output not asked for has no channels."""

    sources: Floats  # [samples, talker channels]
    voice: Floats  # [samples], or empty
    echo_free: Floats  # [samples, mics]
    records: list[Record] = field(default_factory=list)
    evidence: list[Floats | None] = field(default_factory=list)  # Behind each record, for calibration.


class StreamProcessor:
    """Runs the slow path in line, or on `executor`; then it never waits for it, and sheds what comes too late."""

    def __init__(
        self,
        setup: Setup,
        kernels: Kernels,
        thresholds: Thresholds | None = None,
        executor: Executor | None = None,
        *,
        stages: Sequence[Stage] | None = None,
        timer: Timer = lambda name, work: work,
    ) -> None:
        self.setup = setup
        self.shedding = False  # While true, the slow path is skipped and records say `overloaded`.
        self._executor = executor
        self._stages = [stage(setup, kernels) for stage in stages_for(setup)] if stages is None else stages
        self.set_thresholds(thresholds or Thresholds())

        self._channels = setup.mics + setup.references
        self._resampler = None
        if setup.rate != RATE_HZ:
            import soxr

            self._resampler = soxr.ResampleStream(setup.rate, RATE_HZ, self._channels, dtype="float32")
        analysis = Analysis(setup.mics, setup.references)
        self._outlet = Outlet(setup, max((stage.stride for stage in self._stages), default=1))
        self._seconds = SecondBuilder(setup)

        def overriding(method: Work) -> list[Work]:
            doers = (stage for stage in self._stages if getattr(type(stage), method.__name__) is not method)
            return [timer(stage.name, getattr(stage, method.__name__)) for stage in doers]

        transform = timer("transforms", partial(_transform, analysis))
        transform_back = timer("transforms", self._outlet.add)
        self._fast_path = [*overriding(Stage.on_samples), transform, *overriding(Stage.on_spectra), transform_back]
        self._reports, self._adoptions = overriding(Stage.report), overriding(Stage.adopt)
        self._slow_path = overriding(Stage.analyse)

        self._hop = hop = Hop()
        hop.samples = np.zeros((self._channels, HOP_SAMPLES), np.float32)
        hop.mics, hop.references = np.split(hop.samples, [setup.mics])
        hop.reference_frames, hop.reference_spectra = None, analysis.reference_spectra
        self._hop_filled = 0
        self._hops = 0
        self._findings: Future[Findings] | None = None
        self._findings_due_at_hop = 0
        self._records: list[Record] = []
        self._evidence: list[Floats | None] = []
        self._shed: list[Record] = []
        self._early: Findings | None = None  # The newest from before the first full window.
        self._people = 0  # As last found.
        self._ended = False
        self._length = 0  # In samples, once the stream has ended.

    def set_thresholds(self, thresholds: Thresholds, revision: int | None = None) -> None:
        """They apply from the next second's end, and `revision` shows in its record."""
        self.thresholds, self._revision = thresholds, revision
        for stage in self._stages:
            stage.configure(thresholds)

    def hand_over(self) -> Learnt:
        """A copy of what the stages have learnt so far. It waits for a slow path that is still at work."""
        if self._findings:
            self._findings.result()
        return Learnt(self.setup, {stage.name: stage.hand_over() for stage in self._stages})

    def take_back(self, learnt: Learnt) -> None:
        """Before the first block: start from what a processor with the same channels and separator has learnt."""
        if self._hops:
            raise EdgeBssError("this stream has begun; call take_back() on a new Processor")
        for name in ("mics", "references", "separator"):
            if (theirs := getattr(learnt.setup, name)) != (ours := getattr(self.setup, name)):
                raise EdgeBssError(f"this was learnt with {name}={theirs!r}, but this Processor has {name}={ours!r}")
        for stage in self._stages:
            stage.take_back(learnt.stages[stage.name])

    def process(self, block: ArrayLike) -> Output:
        """Take `[samples, mics + references]` of any length, float or integer PCM, and return what is ready."""
        if self._ended:
            raise EdgeBssError("this stream was ended by flush(); make a new Processor for the next one")
        samples = as_float_block(block, self._channels)
        if self._resampler:
            self._seconds.capture(samples)
            samples = self._resampler.resample_chunk(samples)
        self._run(samples)
        return self._output()

    def flush(self) -> Output:
        """End the stream and return the rest, so that the audio in all is as long as the input."""
        if self._ended:
            return self._output()
        samples = np.zeros((0, self._channels), np.float32)
        if self._resampler:
            samples = self._resampler.resample_chunk(samples, last=True)
        self._ended = True
        self._length = self._hops * HOP_SAMPLES + self._hop_filled + len(samples)
        padding = -self._length % HOP_SAMPLES
        # The mics hold their last value: falling to zero from a DC offset would click.
        tail, mics = np.zeros((padding + OVERLAP_SAMPLES, self._channels), np.float32), self.setup.mics
        tail[:, :mics] = samples[-1, :mics] if len(samples) else self._hop.mics[:, self._hop_filled - 1]
        self._run(np.concatenate([samples, tail]))
        self._collect()
        if self._seconds.ended < self.setup.window_s and self._length >= RATE_HZ:
            self._end_short_clip()
        return self._output(surplus_samples=padding)

    def _run(self, samples: Floats) -> None:
        hop, seconds, planar, taken, filled = self._hop, self._seconds, samples.T, 0, self._hop_filled
        hops, self._hop_filled = divmod(filled + len(samples), HOP_SAMPLES)
        self._outlet.reserve(hops)
        for _ in range(hops):
            hop.samples[:, filled:] = planar[:, taken : (taken := taken + HOP_SAMPLES - filled)]
            filled = 0
            for work in self._fast_path:
                work(hop)
            self._hops += 1
            if self._holds_input(self._hops * HOP_SAMPLES):
                seconds.add(self._hops, hop)
            if self._findings and self._hops >= self._findings_due_at_hop and self._findings.done():
                self._collect()
            if self._hops == seconds.last_hop and self._holds_input(RATE_HZ * (seconds.ended + 1)):
                self._end_second()
        if taken < len(samples):
            hop.samples[:, filled : self._hop_filled] = planar[:, taken:]

    def _output(self, surplus_samples: int = 0) -> Output:
        records, evidence, self._records, self._evidence = self._records, self._evidence, [], []
        return Output(*self._outlet.take(surplus_samples), records, evidence)

    def _holds_input(self, samples: int) -> bool:
        """Whether the stream reaches this far, and not just the zeros that `flush` adds."""
        return not self._ended or samples <= self._length + HOP_SAMPLES // 2

    def _end_second(self) -> None:
        time_s = float(self._seconds.ended + 1)
        if self._findings or self.shedding:
            self._seconds.drop()
            self._shed.append(self._uncounted(time_s, OVERLOADED))
            if not self._findings:
                self._collect()
        else:
            self._start_slow_path(self._seconds.take(), time_s)

    def _uncounted(self, time_s: float, health: str) -> Record:
        return Record(time_s=time_s, count=None, votes=[], health=health, people=self._people, revision=self._revision)

    def _start_slow_path(self, second: Second, time_s: float) -> None:
        findings = Findings(self._uncounted(time_s, HEALTHY), self.thresholds, np.ones(self.setup.mics, np.float32))
        for report in self._reports:
            report(findings)
        if self._executor:
            self._findings = self._executor.submit(self._analyse, second, findings)
        else:
            self._findings = Future()
            self._findings.set_result(self._analyse(second, findings))
        self._findings_due_at_hop = self._hops + SLOW_PATH_HOPS

    def _analyse(self, second: Second, findings: Findings) -> Findings:
        for analyse in self._slow_path:
            analyse(second, findings)
        return findings

    def _collect(self) -> None:
        """Put the findings into effect, and hand out their record and those shed since, in order."""
        if self._findings:
            findings, self._findings = self._findings.result(), None
            self._people = findings.record.people or 0
            for adopt in self._adoptions:
                adopt(findings)
            if findings.record.time_s < self.setup.window_s:
                self._early = findings
            else:
                self._hand_out(findings)
        self._records += self._shed
        self._evidence += [None] * len(self._shed)
        self._shed = []

    def _hand_out(self, findings: Findings) -> None:
        self._records.append(findings.record)
        self._evidence.append(findings.evidence)

    def _end_short_clip(self) -> None:
        """A clip shorter than the window gets one record, of all of it."""
        if second := self._seconds.rest():
            self._start_slow_path(second, self._length / RATE_HZ)
            self._collect()
        if self._early:
            self._hand_out(self._early)
