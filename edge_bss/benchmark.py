"""Times each stage of the processor on this machine, fed a hop at a time as the daemon feeds it."""

import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_bss.api import load_kernels
from edge_bss.dimensions import HOP_SAMPLES, RATE_HZ
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.processor import SLOW_PATH_HOPS, StreamProcessor, kernel_keys
from edge_bss.runtime.stream.stages import Setup

HOP_S = HOP_SAMPLES / RATE_HZ
SLOW_PATH_S = SLOW_PATH_HOPS * HOP_S
# Capture, the network and a warm processor that slows down all need room too.
COMFORTABLE_LOAD, HIGHEST_LOAD = 0.5, 0.85


class Postponing(Executor):
    """Keeps the slow path out of the hop that starts it, as the daemon's second thread does."""

    def __init__(self) -> None:
        self.waiting: list[Callable[[], None]] = []

    def submit(self, job: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        self.waiting.append(lambda: future.set_result(job(*arguments, **options)))
        return future


@dataclass(frozen=True)
class Cost:
    load: float  # The real-time factor: CPU seconds per second of audio.
    worst_s: float  # The costliest hop; on the slow path, the costliest second.


@dataclass(frozen=True)
class Timings:
    """The stages of each path by name, and their sum as `all`."""

    fast_path: dict[str, Cost]
    slow_path: dict[str, Cost]

    @property
    def load(self) -> float:
        return self.fast_path["all"].load + self.slow_path["all"].load

    @property
    def keeps_up(self) -> bool:
        return self.load < HIGHEST_LOAD and self.slow_path["all"].worst_s < 1

    @property
    def has_room(self) -> bool:
        return self.load < COMFORTABLE_LOAD and self.slow_path["all"].worst_s < SLOW_PATH_S


class _Stopwatch:
    """The CPU time of each step of one path, split by stage."""

    def __init__(self, rest: str) -> None:
        self._rest = rest
        self._steps: list[dict[str, float]] = []

    def watch(self, stage: object, method: str, name: str) -> None:
        call = getattr(stage, method)

        def timed(*arguments: Any) -> Any:
            started = time.thread_time()
            result = call(*arguments)
            self._steps[-1][name] += time.thread_time() - started
            return result

        setattr(stage, method, timed)

    def step(self, call: Callable[..., object], *arguments: object) -> None:
        step: defaultdict[str, float] = defaultdict(float)
        self._steps.append(step)
        started = time.thread_time()
        call(*arguments)
        spent = time.thread_time() - started
        step |= {self._rest: spent - sum(step.values()), "all": spent}

    def costs(self, audio_s: float) -> dict[str, Cost]:
        spent = {name: [step[name] for step in self._steps] for name in self._steps[0]}
        return {name: Cost(sum(times) / audio_s, max(times)) for name, times in spent.items()}


class _TimedProcessor(StreamProcessor):
    def __init__(self, setup: Setup) -> None:
        self._postponed = Postponing()
        super().__init__(setup, load_kernels(kernel_keys(setup)), executor=self._postponed)
        self.fast, self.slow = _Stopwatch("transforms"), _Stopwatch("counting")
        if self._echo:
            self.fast.watch(self._echo, "align", "echo")
            self.fast.watch(self._echo, "cancel", "echo")
        if self._separator:
            self.fast.watch(self._separator, "separate", "separation")
            self.slow.watch(self._separator, "learn", "talker models")

    def feed(self, hop: Floats) -> None:
        self.fast.step(self.process, hop)
        if self._postponed.waiting:
            self.slow.step(self._postponed.waiting.pop())


def time_stages(setup: Setup, audio: Floats) -> Timings:
    """`audio` is `[samples, mics + references]` at 16 kHz, and at least a second long."""
    processor = _TimedProcessor(setup)
    hops = len(audio) // HOP_SAMPLES
    for hop in np.split(audio[: hops * HOP_SAMPLES], hops):
        processor.feed(hop)
    return Timings(processor.fast.costs(hops * HOP_S), processor.slow.costs(hops * HOP_S))
