"""Keeps an engine running. PortAudio can hang for good, so the cure for every fault is a new process."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from edge_bss.daemon import messages
from edge_bss.daemon.config.model import Config
from edge_bss.daemon.messages import (
    Counted,
    Fault,
    Heartbeat,
    Loading,
    Measured,
    Opened,
    OutputFailed,
    Remembered,
    Report,
)
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.revisions import ThresholdStore
from edge_bss.daemon.supervisor.recorder import Recorder
from edge_bss.errors import EdgeBssError
from edge_bss.wire.pushes import Revision
from edge_bss.wire.status import CaptureStatus, Load, OutputStatus, StreamFormat

TICK_S = 0.25
BACK_OFF_S = (0.25, 0.5, 1, 2, 3)
FINDING_S, LOADING_S, COMPILING_S = 30, 120, 900  # How long each step of a start may take.
SILENCE_S = 2.0  # With no message from an open engine.
DEAF_BEATS = 6  # With no audio from a device.
STUCK_BEATS = 60  # With audio captured, but none processed.
UNCOUNTED_BEATS = 240  # With no record.

_decode = msgspec.msgpack.Decoder(Report).decode
_NO_BEAT = Heartbeat([], 0, 0, 0, 0, 0)


class EngineManager:
    def __init__(
        self, command: Sequence[str], config: Config, thresholds: ThresholdStore, recorder: Recorder, problems: Problems
    ) -> None:
        self.capture = CaptureStatus(message="Opening the array.")
        self.output: OutputStatus | None = None
        self.opened: Opened | None = None
        self.measured = Measured([], Load())
        self.counting = False  # Whether this engine's first window has ended.
        self.remedies: list[str] = []  # For what is wrong in its latest record.
        self.last_tick = time.monotonic()
        self._command, self._config = command, config
        self._thresholds, self._recorder, self._problems = thresholds, recorder, problems
        self._writer: asyncio.StreamWriter | None = None
        self._beat = _NO_BEAT
        self._idle_beats: list[int] = []
        self._uncounted_beats = 0
        self._patience_s: float = FINDING_S
        thresholds.subscribe(self._send)

    async def run(self) -> None:
        failures = 0
        while True:
            fault = await self._run_engine()
            if fault.bad_setup and not self.capture.opens:
                raise EdgeBssError(fault.message)
            failures = 0 if self.counting else min(failures + 1, len(BACK_OFF_S) - 1)
            self.capture.state, self.capture.message = fault.state, fault.message
            self.counting, self.opened, self.measured = False, None, Measured([], Load())
            self._problems.report("capture", fault.message)
            for _ in range(int(BACK_OFF_S[failures] / TICK_S)):
                self._tick()
                await asyncio.sleep(TICK_S)

    async def _run_engine(self) -> Fault:
        ours, theirs = socket.socketpair()
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}  # This same edge_bss.
        with theirs:
            engine = subprocess.Popen(self._command, stdin=theirs.fileno(), env=environment, start_new_session=True)
        self._beat, self._idle_beats, self._uncounted_beats, self._patience_s = _NO_BEAT, [], 0, FINDING_S
        try:
            reader, self._writer = await asyncio.open_connection(sock=ours)
            config, revision, meeting = self._config, self._thresholds.current, self._recorder.meeting
            self._send(
                messages.Start(config.capture, config.processing, config.output, config.bundle, revision, meeting)
            )
            while not (fault := self._handle(await self._receive(reader))):
                pass
            return fault
        finally:
            with suppress(ProcessLookupError):
                os.killpg(engine.pid, signal.SIGKILL)  # With any compiler that it started.
            if self._writer:
                self._writer.close()
            self._writer = None
            for _ in range(50):  # A wedged driver can keep it from dying; subprocess reaps it if it ever does.
                if engine.poll() is not None:
                    break
                await asyncio.sleep(0.01)

    def _send(self, message: messages.Start | Revision) -> None:
        if self._writer:
            self._writer.write(messages.framed(message))

    async def _receive(self, reader: asyncio.StreamReader) -> Report:
        """Counts ticks, not time, so that a pause of this process is not blamed on the engine."""
        reading = asyncio.ensure_future(_read_report(reader))
        try:
            for _ in range(int(self._patience_s / TICK_S)):
                self._tick()
                if (await asyncio.wait([reading], timeout=TICK_S))[0]:
                    return reading.result()
        finally:
            reading.cancel()
        return Fault("stalled", "The audio engine stopped answering, and is being restarted.")

    def _tick(self) -> None:
        self.last_tick = time.monotonic()
        state = self.capture.state
        if state not in ("running", "starting"):
            self._recorder.fill(state)
        elif not self.counting and self._recorder.latest:
            self._recorder.fill("starting")

    def _handle(self, report: Report) -> Fault | None:
        match report:
            case Fault():
                return report
            case Heartbeat():
                return self._on_heartbeat(report)
            case Counted():
                self.counting, self.remedies = True, report.remedies
                self._uncounted_beats = 0
                self._recorder.add(report.record, report.evidence)
            case Remembered():
                self._recorder.remember(report.roster)
            case Measured():
                self.measured = report
            case Loading():
                self._patience_s = LOADING_S if self._config.bundle else COMPILING_S
                self._problems.clear("output")
            case OutputFailed():
                self._problems.report("output", report.message)
            case Opened():
                self.opened, self._patience_s = report, SILENCE_S
                self.capture.device, self.capture.reference_device = report.device, report.reference_device
                self.capture.opens += 1
                self._recorder.note_opening()
                if report.output and self._config.output:
                    dropped = self.output.dropped_blocks if self.output else 0
                    self.output = OutputStatus(report.output, self._config.output.stream, dropped)
                    self._problems.log_sparingly(f"Audio goes out as {_in_words(report.output)}.")
        return None

    def _on_heartbeat(self, beat: Heartbeat) -> Fault | None:
        assert self.opened
        before, self._beat = self._beat, beat
        self.capture.dropped_blocks += (dropped := beat.dropped_blocks - before.dropped_blocks)
        self.capture.overruns += (overruns := beat.overruns - before.overruns)
        if dropped or overruns:
            self._recorder.note_dropped(beat.lost_s - before.lost_s)
        if self.output:
            self.output.dropped_blocks += beat.output_dropped_blocks - before.output_dropped_blocks
        if beat.processed_blocks and self.capture.state != "running":
            self.capture.state, self.capture.message = "running", ""
            self._problems.clear("capture")
            self._problems.log_sparingly(f"Audio is flowing: {_in_words(self.opened.device)}.")

        totals = [beat.processed_blocks, *beat.captured_blocks]
        earlier = [before.processed_blocks, *before.captured_blocks]
        self._idle_beats = [
            self._idle_beats[at] + 1 if self._idle_beats and total == earlier[at] else 0
            for at, total in enumerate(totals)
        ]
        stuck, *deaf = self._idle_beats
        for beats, device in zip(deaf, (self.opened.device, self.opened.reference_device), strict=False):
            if device and beats >= DEAF_BEATS:
                return Fault("stalled", f"{device.name!r} stopped delivering audio. If this lasts, replug it.")
        self._uncounted_beats += 1
        if stuck >= STUCK_BEATS or self._uncounted_beats >= UNCOUNTED_BEATS:
            return Fault("stalled", "Processing hung, and is being restarted.")
        return None


def _in_words(stream: StreamFormat) -> str:
    samples = f" of little-endian {stream.sample_format}" if stream.sample_format else ""
    return f"{stream.channels} channel(s){samples} at {stream.rate_hz} Hz on {stream.name!r}"


async def _read_report(reader: asyncio.StreamReader) -> Report:
    try:
        (length,) = messages.LENGTH.unpack(await reader.readexactly(messages.LENGTH.size))
        report: Report = _decode(await reader.readexactly(length))
    except (asyncio.IncompleteReadError, ConnectionError):
        return Fault("failed", "The audio engine died, and is being restarted. If this recurs, check the free memory.")
    return report
