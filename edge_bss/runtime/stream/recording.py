"""A recording as the slow path would get it, for whoever studies seconds outside a processor."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.stream.processor import StreamProcessor, cleaning_stages
from edge_bss.runtime.stream.stages import Findings, Second, Setup, Stage


class _Collector(Stage):
    name = "collector"

    def __init__(self) -> None:
        self.seconds: list[Second] = []

    def analyse(self, second: Second, findings: Findings) -> None:
        self.seconds.append(deepcopy(second))


def cleaning_keys(setup: Setup) -> list[KernelKey]:
    """The kernels that `seconds_of` needs."""
    return [key for stage in cleaning_stages(setup) for key in stage.kernel_keys(setup)]


def seconds_of(audio: NDArray[Any], setup: Setup, kernels: Kernels | None) -> Iterator[Second]:
    """From `[samples, mics + references]`, by the processor itself. With no kernels at all, the echo is left in."""
    collector = _Collector()
    cleaning = [] if kernels is None else [stage(setup, kernels) for stage in cleaning_stages(setup)]
    processor = StreamProcessor(replace(setup, separator=None, outputs=()), {}, stages=[*cleaning, collector])
    for start in range(0, len(audio), setup.rate):
        processor.process(audio[start : start + setup.rate])
        yield from collector.seconds
        collector.seconds.clear()
    processor.flush()
    yield from collector.seconds
