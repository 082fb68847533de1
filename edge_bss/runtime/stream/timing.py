"""Times each stage of the processor on this machine, fed a hop at a time as the daemon feeds it."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

import numpy as np

from edge_bss.dimensions import HOP_SAMPLES, RATE_HZ
from edge_bss.runtime.machine.kernel import Floats, Kernels
from edge_bss.runtime.stream.processor import SLOW_PATH_HOPS, StreamProcessor, Work
from edge_bss.runtime.stream.stages import Setup, Stage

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
    """The stages of each path by name, and as `all` the whole path, with the processor's own work between them."""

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
    """The time of each step of a path, in all and by stage."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._spent: defaultdict[str, float] = defaultdict(float)

    def timed(self, name: str, work: Work) -> Work:
        def timed_work(*arguments: Any) -> None:
            started = self._clock()
            work(*arguments)
            self._spent[name] += self._clock() - started

        return timed_work

    def step(self, call: Callable[..., Any], *arguments: object) -> dict[str, float]:
        self._spent = defaultdict(float)
        self.timed("all", call)(*arguments)
        return self._spent


def _costs(steps: list[dict[str, float]], audio_s: float) -> dict[str, Cost]:
    names = sorted({name: None for step in steps for name in step}, key=lambda name: name == "all")
    spent = {name: [step.get(name, 0) for step in steps] for name in names}
    return {name: Cost(sum(times) / audio_s, max(times)) for name, times in spent.items()}


def time_stages(
    setup: Setup,
    kernels: Kernels,
    audio: Floats,
    stages: Sequence[Stage] | None = None,
    clock: Callable[[], float] = time.thread_time,
) -> Timings:
    """`audio` is `[samples, mics + references]` at 16 kHz, and at least a second long."""
    stopwatch, postponed = _Stopwatch(clock), Postponing()
    processor = StreamProcessor(setup, kernels, executor=postponed, stages=stages, timer=stopwatch.timed)
    hops, fast, slow = len(audio) // HOP_SAMPLES, [], []
    for hop in np.split(audio[: hops * HOP_SAMPLES], hops):
        fast.append(stopwatch.step(processor.process, hop))
        if postponed.waiting:
            slow.append(stopwatch.step(postponed.waiting.pop()))
    return Timings(_costs(fast, hops * HOP_S), _costs(slow, hops * HOP_S))
