"""Runs a recording through the processor for `count`, `separate` and `demo`, with progress and advice."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from edge_bss.api import Processor
from edge_bss.audio.byte_sources import Pipe
from edge_bss.audio.decoders import UnknownFormat
from edge_bss.audio.files import Files, Recording, decode, open_sources, paths_of
from edge_bss.audio.layout import ChannelChoice, Layout, format_channels
from edge_bss.audio.profiles import built_in_profiles
from edge_bss.audio.raw import RawFormat
from edge_bss.cli.console import warn
from edge_bss.cli.conversion import ffmpeg_line
from edge_bss.cli.options import RAW_SUBTYPES, RawOptions
from edge_bss.cli.signals import stopping_in_order
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.health.faults import Fault
from edge_bss.runtime.health.monitor import remedies
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.processor import Output, StreamProcessor
from edge_bss.wire.records import Record

_PROGRESS_AFTER_S = 0.7
_profiles = cache(built_in_profiles)


@contextmanager
def open_input(files: Files, raw: RawOptions | None = None) -> Iterator[Recording]:
    """While it is open, a signal ends a pipe's stream as if its sender had."""
    layout = None
    if raw:
        layout = RawFormat(
            raw.rate, raw.channels, RAW_SUBTYPES[raw.sample_format], padded=raw.sample_format == "S24_LE"
        )
    with open_sources(files) as sources:
        pipes = [source for source in sources if isinstance(source, Pipe)]

        def end_streams() -> None:
            for pipe in pipes:
                pipe.close()

        try:
            with stopping_in_order(end_streams if pipes else None), decode(sources, layout) as recording:
                yield recording
        except UnknownFormat as error:
            if pipes:
                raise
            raise EdgeBssError(
                f"{error.cause}; describe raw samples with --raw, or have ffmpeg convert it: "
                f"{ffmpeg_line(list(map(str, paths_of(files))))}"
            ) from error


def processor_for(recording: Recording, layout: Layout, **settings: Any) -> Processor:
    return Processor(
        len(layout.mics),
        len(layout.references),
        rate=recording.rate,
        geometry_mm=layout.geometry_mm,
        channel_numbers=layout.picked,
        **settings,
    )


def process(
    recording: Recording, choice: ChannelChoice, layout: Layout, processor: StreamProcessor
) -> Iterator[Output]:
    """Everything that the processor makes of the recording. Each problem is explained once, on standard error."""
    explained: set[str] = set()
    for output in _outputs(recording, layout, processor):
        for record in output.records:
            advice = list(remedies(record, layout.mics))
            if choice.array is None and choice.mics is None:
                advice += _known_arrays(record, layout, recording.name)
            for remedy in advice:
                if remedy not in explained:
                    explained.add(remedy)
                    warn(remedy)
        yield output


def _outputs(recording: Recording, layout: Layout, processor: StreamProcessor) -> Iterator[Output]:
    in_order = layout.picked == list(range(layout.channels))
    for block in _with_progress(recording):
        yield processor.process(block if in_order else block[:, layout.picked])
    yield processor.flush()
    if discrepancy := recording.discrepancy():
        warn(discrepancy)


def _known_arrays(record: Record, layout: Layout, source: str) -> list[str]:
    """Advice if the odd channels are just those that a built-in array has no mics on; an error if that is sure."""
    faults = dict(zip(layout.mics, record.mic_health, strict=False))
    odd = {channel for channel, fault in faults.items() if fault in (Fault.DEAD, Fault.FOREIGN)}
    arrays = " or ".join(
        f"--array {name} (mics {format_channels(array.mics)})"
        for name, array in (_profiles().items() if odd else ())
        if array.channels == layout.channels and odd.isdisjoint(array.mics)
    )
    if not arrays:
        return []
    if foreign := [channel for channel, fault in faults.items() if fault == Fault.FOREIGN]:
        raise EdgeBssError(
            f"{source} has processed or played-back audio, not a microphone, on channel {format_channels(foreign)}; "
            f"pass {arrays}, or --mics and --reference"
        )
    return [f"an array that leaves such a channel empty may have others that are no microphones; try {arrays}"]


def _with_progress(recording: Recording) -> Iterator[Floats]:
    """A bar appears on a terminal once the work proves long; quick runs never import it."""
    show_at = time.monotonic() + _PROGRESS_AFTER_S
    done_s, bar = 0.0, None
    with ExitStack() as stack:
        for block in recording.blocks():
            yield block
            done_s += len(block) / recording.rate
            if bar is None and time.monotonic() > show_at and sys.stderr and sys.stderr.isatty():
                from edge_bss.cli.views.progress import AudioProgress

                bar = stack.enter_context(AudioProgress(recording.duration_s))
            if bar:
                bar.reach(done_s)
