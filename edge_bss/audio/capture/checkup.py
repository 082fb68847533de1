"""Listens to an array for a few seconds and judges each channel, without any compiled kernel."""

import queue
from itertools import islice
from typing import NamedTuple

import numpy as np

from edge_bss.audio.capture.cards import CaptureFault
from edge_bss.audio.capture.devices import SoundSystem, Wiring
from edge_bss.audio.capture.inlet import Block
from edge_bss.audio.capture.levels import find_rotation, levels_dbfs
from edge_bss.audio.capture.source import DeviceSource
from edge_bss.audio.layout import Layout
from edge_bss.audio.profiles import ArrayProfile
from edge_bss.runtime.health.monitor import ChannelHealth
from edge_bss.runtime.stream.recording import seconds_of
from edge_bss.runtime.stream.stages import Health, Setup
from edge_bss.wire.records import HEALTHY, Record
from edge_bss.wire.status import ChannelStatus, reference_status

_BLOCK_S = 0.125
_PATIENCE_S = 3


class Checkup(NamedTuple):
    channels: list[ChannelStatus]  # The array's, then those used of a reference device.
    problems: list[str]


def check_up(system: SoundSystem, wiring: Wiring, profile: ArrayProfile | None, seconds: int) -> Checkup:
    source = DeviceSource(system, wiring, _BLOCK_S)
    audio, *second_device = _listen(source, seconds)
    layout, levels = wiring.layout, levels_dbfs(audio)
    health = _assess(audio, wiring.array.rate, layout)
    channels = [ChannelStatus(channel, "unused", level, "") for channel, level in enumerate(levels)]
    for channel, verdict in zip(layout.mics, health.mic_health, strict=True):
        channels[channel] = ChannelStatus(channel, "mic", levels[channel], verdict)
    for channel in layout.references:
        channels[channel] = reference_status(channel, levels[channel])
    for reference in second_device:
        channels += [reference_status(channel, levels_dbfs(reference)[channel]) for channel in wiring.references]

    if rotation := find_rotation(profile, dict(enumerate(levels))):
        return Checkup(channels, [str(rotation)])
    record = Record(time_s=seconds, count=None, votes=[], health=health.summary, mic_health=health.mic_health)
    return Checkup(channels, [] if health.summary == HEALTHY else source.remedies(record))


def _listen(source: DeviceSource, seconds: int) -> list[Block]:
    source.start()
    heard: list[list[Block]] = [[] for _ in source.inlets]
    for _ in range(round(seconds / _BLOCK_S) + 1):
        for blocks, inlet, device in zip(heard, source.inlets, (source.device, source.reference_device), strict=False):
            try:
                blocks.append(inlet.get(_PATIENCE_S)[0])
            except queue.Empty:
                name = device and device.name
                raise CaptureFault("stalled", f"{name!r} opens, but delivers no audio. Replug it, or reboot.") from None
    return [np.concatenate(blocks) for blocks in heard]


def _assess(audio: Block, rate: int, layout: Layout) -> Health:
    numbers = tuple(layout.picked)
    setup = Setup(mics=len(layout.mics), references=len(layout.references), rate=rate, channel_numbers=numbers)
    whole_seconds = islice(seconds_of(audio[:, layout.picked], setup, kernels=None), len(audio) // rate)
    *_, health = map(ChannelHealth(setup).assess, whole_seconds)
    return health
