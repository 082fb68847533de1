"""The one causal processor behind files, the Python API and live audio."""

from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from edge_bss.dimensions import BINS, HOP_SAMPLES, RATE_HZ, SECOND_FRAMES
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.counting.counter import Counter
from edge_bss.runtime.echo.canceller import EchoCanceller
from edge_bss.runtime.joho.separator import JohoSeparator
from edge_bss.runtime.machine.kernel import Floats, KernelKey, Kernels
from edge_bss.runtime.separation.room import RoomSeparator
from edge_bss.runtime.stream.captured import CapturedSeconds
from edge_bss.runtime.stream.outlet import Outlet
from edge_bss.runtime.stream.pcm import as_float_block
from edge_bss.runtime.stream.slow_path import OVERLOADED, Findings, SlowPath
from edge_bss.runtime.stream.stages import EchoStage, Second, SeparatorStage, Setup
from edge_bss.runtime.stream.stft import OVERLAP_SAMPLES, Analysis
from edge_bss.wire.records import Record
from edge_bss.wire.thresholds import SEPARATORS, Thresholds

SLOW_PATH_HOPS = 16  # A second's findings take effect this much later, which gives a board 256 ms to reach them.
_SEPARATOR_STAGES: dict[str, type[SeparatorStage]] = {"room": RoomSeparator, "a4": JohoSeparator, "a5": JohoSeparator}


def kernel_keys(setup: Setup) -> list[KernelKey]:
    """The kernels that a processor with this set-up runs."""
    keys = Counter.kernel_keys(setup)
    if setup.separator:
        keys += _SEPARATOR_STAGES[setup.separator].kernel_keys(setup)
    if setup.references:
        keys += EchoCanceller.kernel_keys(setup)
    return keys


def bundle_keys(setup: Setup) -> list[KernelKey]:
    """The kernels of every separator for these channels."""
    return list(dict.fromkeys(key for name in SEPARATORS for key in kernel_keys(replace(setup, separator=name))))


def _mark_as_echo(second: Second, end: int, frames: int) -> None:
    """The loudspeaker must not pass for a talker just because its echo took a moment to find."""
    missed = slice(max(0, end - frames), end)
    second.residual[missed] = np.square(second.spectra[missed]).sum(1).max(1)
    second.follows_missed_echo |= frames > end + 1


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
        self, setup: Setup, kernels: Kernels, thresholds: Thresholds | None = None, executor: Executor | None = None
    ) -> None:
        self.setup = setup
        self.shedding = False  # While true, the slow path is skipped and records say `overloaded`.
        self._executor = executor
        self._echo: EchoStage | None = EchoCanceller(setup, kernels) if setup.references else None
        self._separator = _SEPARATOR_STAGES[setup.separator](setup, kernels) if setup.separator else None
        self._slow_path = SlowPath(setup, Counter(setup, kernels), self._separator)
        self.set_thresholds(thresholds or Thresholds())

        self._channels = setup.mics + setup.references
        self._resampler = None
        if setup.rate != RATE_HZ:
            import soxr

            self._resampler = soxr.ResampleStream(setup.rate, RATE_HZ, self._channels, dtype="float32")
        self._captured = CapturedSeconds(setup.mics, setup.rate) if self._resampler else None
        self._analysis = Analysis(setup.mics, guests=setup.references)
        self._outlet = Outlet(setup, self._separator.stride if self._separator else 1)
        self._no_residual = np.zeros(BINS, np.float32)

        self._hop = np.zeros((self._channels, HOP_SAMPLES), np.float32)
        self._hop_mics, self._hop_references = np.split(self._hop, [setup.mics])
        self._hop_filled = 0
        self._hops = 0
        self._seconds = 0
        self._second_ends_at_hop = RATE_HZ // HOP_SAMPLES
        self._second, self._spare_second = self._empty_second(), self._empty_second()
        self._findings: Future[Findings] | None = None
        self._findings_due_at_hop = 0
        self._records: list[Record] = []
        self._evidence: list[Floats | None] = []
        self._shed: list[Record] = []
        self._early: tuple[Record, Floats] | None = None  # The newest record from before the first full window.
        self._ended = False
        self._length = 0  # In samples, once the stream has ended.

    def set_thresholds(self, thresholds: Thresholds, revision: int | None = None) -> None:
        """They apply from the next second's end, and `revision` shows in its record."""
        self.thresholds, self._revision = thresholds, revision
        if self._separator:
            self._separator.configure(thresholds)

    def process(self, block: ArrayLike) -> Output:
        """Take `[samples, mics + references]` of any length, float or integer PCM, and return what is ready."""
        if self._ended:
            raise EdgeBssError("this stream was ended by flush(); make a new Processor for the next one")
        samples = as_float_block(block, self._channels)
        if self._resampler and self._captured:
            self._captured.add(samples)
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
        self._run(np.pad(samples, ((0, padding + OVERLAP_SAMPLES), (0, 0))))
        self._collect()
        if self._seconds < self.setup.window_s and self._length >= RATE_HZ:
            self._end_short_clip()
        return self._output(surplus_samples=padding)

    def _run(self, samples: Floats) -> None:
        planar, taken, filled = samples.T, 0, self._hop_filled
        hops, self._hop_filled = divmod(filled + len(samples), HOP_SAMPLES)
        self._outlet.reserve(hops)
        for _ in range(hops):
            self._hop[:, filled:] = planar[:, taken : (taken := taken + HOP_SAMPLES - filled)]
            filled = 0
            self._step()
            if self._findings and self._hops >= self._findings_due_at_hop and self._findings.done():
                self._collect()
            if self._hops == self._second_ends_at_hop and self._holds_input(RATE_HZ * (self._seconds + 1)):
                self._end_second()
        if taken < len(samples):
            self._hop[:, filled : self._hop_filled] = planar[:, taken:]

    def _output(self, surplus_samples: int = 0) -> Output:
        records, evidence, self._records, self._evidence = self._records, self._evidence, [], []
        return Output(*self._outlet.take(surplus_samples), records, evidence)

    def _holds_input(self, samples: int) -> bool:
        """Whether the stream reaches this far, and not just the zeros that `flush` adds."""
        return not self._ended or samples <= self._length + HOP_SAMPLES // 2

    def _step(self) -> None:
        """The fast path."""
        mics, references = self._hop_mics, self._hop_references
        if self._echo:
            raw = self._analysis(mics, self._echo.align(references))
            echo_free, residual = self._echo.cancel(raw, self._analysis.guest_spectra)
        else:
            raw = echo_free = self._analysis(mics)
            residual = self._no_residual
        frame = self._hops + SECOND_FRAMES - self._second_ends_at_hop
        self._hops += 1
        if 0 <= frame < SECOND_FRAMES and self._holds_input(self._hops * HOP_SAMPLES):
            second = self._second
            second.frames = frame + 1
            second.samples[:, frame * HOP_SAMPLES : (frame + 1) * HOP_SAMPLES] = self._hop
            if frame % 2 == 0 or frame == SECOND_FRAMES - 1:
                second.spectra[frame], second.residual[frame] = echo_free, residual
            if self._echo and self._echo.missed_frames:
                _mark_as_echo(second, frame, self._echo.missed_frames)
        separated = None
        if self._separator:
            separated, echo_free = self._separator.separate(raw, references, echo_free, residual)
        self._outlet.add(echo_free, separated)

    def _empty_second(self) -> Second:
        return Second(
            frames=0,
            samples=np.zeros((self._channels, SECOND_FRAMES * HOP_SAMPLES), np.float32),
            spectra=np.zeros((SECOND_FRAMES, 2, self.setup.mics, BINS), np.float32),
            residual=np.zeros((SECOND_FRAMES, BINS), np.float32),
        )

    def _end_second(self) -> None:
        self._second.captured = self._captured.take() if self._captured else None
        self._seconds += 1
        self._second_ends_at_hop = (self._seconds + 1) * RATE_HZ // HOP_SAMPLES
        time_s = float(self._seconds)
        if self._findings or self.shedding:
            self._shed.append(Record(time_s=time_s, count=None, votes=[], health=OVERLOADED, revision=self._revision))
            if not self._findings:
                self._collect()
        else:
            self._start_slow_path(time_s)
        self._second.frames, self._second.follows_missed_echo = 0, False

    def _start_slow_path(self, time_s: float) -> None:
        job = (self._second, time_s, self.thresholds, self._revision, self._echo.report() if self._echo else None)
        if self._executor:
            self._findings = self._executor.submit(self._slow_path, *job)
        else:
            self._findings = Future()
            self._findings.set_result(self._slow_path(*job))
        self._findings_due_at_hop = self._hops + SLOW_PATH_HOPS
        self._second, self._spare_second = self._spare_second, self._second

    def _collect(self) -> None:
        """Put the findings into effect, and hand out their record and those shed since, in order."""
        if self._findings:
            record, evidence, learnt = self._findings.result()
            self._findings = None
            record.talkers = self._separator.adopt(learnt) if self._separator else []
            if record.time_s < self.setup.window_s:
                self._early = record, evidence
            else:
                self._records.append(record)
                self._evidence.append(evidence)
        self._records += self._shed
        self._evidence += [None] * len(self._shed)
        self._shed = []

    def _end_short_clip(self) -> None:
        """A clip shorter than the window gets one record, of all of it."""
        second = self._second
        if second.frames:
            second.captured = None
            second.samples[:, second.frames * HOP_SAMPLES :] = 0
            second.spectra[second.frames :] = second.residual[second.frames :] = 0
            self._start_slow_path(self._length / RATE_HZ)
            self._collect()
        if self._early:
            self._records.append(self._early[0])
            self._evidence.append(self._early[1])
