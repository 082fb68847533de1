"""The engine's loop: blocks in, records and audio out."""

import pickle
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from edge_bss.audio.capture.cards import CaptureFault
from edge_bss.audio.capture.devices import SoundSystem
from edge_bss.audio.capture.inlet import Block
from edge_bss.audio.capture.levels import find_rotation, levels_dbfs
from edge_bss.audio.capture.source import Source
from edge_bss.audio.profiles import ArrayProfile
from edge_bss.daemon.engine.link import Link
from edge_bss.daemon.engine.output import PipeOutput
from edge_bss.daemon.messages import (
    HEARTBEAT_S,
    Counted,
    Heartbeat,
    Measured,
    Meeting,
    Opened,
    OutputFailed,
    Remembered,
)
from edge_bss.dimensions import talker_channels
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.meetings.attendance import Attendance
from edge_bss.runtime.meetings.roster import Roster
from edge_bss.runtime.stream.processor import StreamProcessor, kernel_keys, stages_for
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.records import Record
from edge_bss.wire.status import Load
from edge_bss.wire.thresholds import Thresholds

if TYPE_CHECKING:
    from edge_bss.audio.capture.playback import Playback

KernelLoader = Callable[[Iterable[KernelKey], str | None], Kernels]

REALIGNING_S = 3  # Until the canceller has found the echo again, the loudspeaker would be counted.
SHED_ABOVE_S, RESUME_BELOW_S = 1.0, 0.25  # Of audio waiting. Past the inlet's 2 s, audio is dropped as well.


def _resumed(meeting: Meeting) -> Roster:
    roster: Roster = pickle.loads(meeting.roster) if meeting.roster else Roster()
    roster.next_id = max(roster.next_id, meeting.next_id)
    roster.now_s = roster.last_talk_s + meeting.silent_s
    return roster


class AudioLoop:
    def __init__(
        self, link: Link, source: Source, profile: ArrayProfile | None, load_kernels: KernelLoader, real_time: bool
    ) -> None:
        self._link, self._source, self._profile = link, source, profile
        start, layout = link.start, source.layout
        setup = Setup(
            mics=len(layout.mics),
            references=len(source.references),
            rate=source.device.rate_hz,
            window_s=start.processing.window_s,
            separator=start.processing.separator,
            outputs=(start.output.stream,) if start.output else (),
            geometry_mm=layout.geometry_mm,
            channel_numbers=layout.mics + source.references,
        )
        executor = ThreadPoolExecutor(1, "slow-path") if real_time else None
        kernels = load_kernels(kernel_keys(setup), start.bundle)
        stages = [stage(setup, kernels) for stage in stages_for(setup)]
        self._processor = StreamProcessor(setup, kernels, executor=executor, stages=stages)
        self._attendance = next(stage for stage in stages if isinstance(stage, Attendance))
        self._attendance.take_back(_resumed(start.meeting))
        self._attendance.on_change = lambda roster: link.send(Remembered(pickle.dumps(roster)))
        self._output: PipeOutput | Playback | None = None
        self._processed_blocks = self._output_dropped_blocks = self._unsure_records = 0
        self._cpu_s = (0.0, 0.0)
        self._looked_rotated = False

    def run(self, system: SoundSystem | None) -> NoReturn:
        link, source, processor, inlet = self._link, self._source, self._processor, self._source.inlets[0]
        self._open_output(system)
        source.start()
        output_format = self._output.format if self._output else None
        mics, references = source.layout.mics, source.references
        link.send(Opened(source.device, source.reference_device, output_format, mics, references))
        threading.Thread(target=self._beat, daemon=True).start()
        self._cpu_s = time.thread_time(), time.process_time()
        blocks_a_second = round(1 / inlet.block_s)
        revision = None
        while True:
            block = source.read()
            if source.echo_moved:
                self._unsure_records = REALIGNING_S + processor.setup.window_s
            self._attendance.deaf = self._unsure_records > 0
            if revision is not link.revision:
                revision = link.revision
                processor.set_thresholds(Thresholds().changed(revision.thresholds), revision.revision)
            processor.shedding = inlet.backlog_s > (RESUME_BELOW_S if processor.shedding else SHED_ABOVE_S)
            result = processor.process(block)
            self._processed_blocks += 1
            if self._output:
                self._write(result.sources if result.sources.shape[1] else result.voice[:, None])
            for record, evidence in zip(result.records, result.evidence, strict=True):
                self._report(record, b"" if evidence is None else evidence.tobytes())
            if self._processed_blocks % blocks_a_second == 0:
                self._measure(block, blocks_a_second * inlet.block_s)

    def _report(self, record: Record, evidence: bytes) -> None:
        if self._unsure_records:
            self._unsure_records -= 1
            record, evidence = replace(record, count=None, probabilities=[], health="realigning"), b""
        self._link.send(Counted(record, evidence, self._source.remedies(record)))

    def _beat(self) -> None:
        """On its own thread, so that the supervisor can tell a slow engine from a deaf one."""
        inlets = self._source.inlets
        while True:
            captured, overruns = [inlet.captured_blocks for inlet in inlets], sum(inlet.overruns for inlet in inlets)
            dropped = inlets[0].dropped_blocks
            lost_s = dropped * inlets[0].block_s + inlets[0].overrun_s
            beat = Heartbeat(captured, self._processed_blocks, dropped, overruns, lost_s, self._output_dropped_blocks)
            self._link.send(beat)
            time.sleep(HEARTBEAT_S)

    def _measure(self, block: Block, audio_s: float) -> None:
        before, self._cpu_s = self._cpu_s, (time.thread_time(), time.process_time())
        fast_path, total = (round((now - then) / audio_s, 4) for now, then in zip(self._cpu_s, before, strict=True))
        levels = levels_dbfs(block)
        self._link.send(Measured(levels, Load(fast_path, total, self._processor.shedding)))
        rotation = find_rotation(self._profile, dict(zip(self._source.layout.picked, levels, strict=False)))
        if rotation and self._looked_rotated and not self._link.start.capture.input:
            raise rotation
        self._looked_rotated = rotation is not None

    def _open_output(self, system: SoundSystem | None) -> None:
        if not (config := self._link.start.output):
            return
        channels = 1 if config.stream == "voice" else talker_channels(len(self._source.layout.mics))
        try:
            if config.path:
                self._output = PipeOutput(config.path, channels, config.sample_format)
            elif system and config.device:
                from edge_bss.audio.capture.playback import Playback

                self._output = Playback(system, config.device, channels, self._source.inlets[0].block_s)
        except (OSError, CaptureFault) as error:
            self._stop_output(error)

    def _write(self, audio: Block) -> None:
        try:
            if self._output and not self._output.write(audio):
                self._output_dropped_blocks += 1
        except OSError as error:
            self._stop_output(error)

    def _stop_output(self, error: Exception) -> None:
        self._output = None
        self._link.send(OutputFailed(f"No audio goes out: {error}. Put [output] right and restart; counting goes on."))
