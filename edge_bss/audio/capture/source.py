"""A stream of blocks in the processor's channel order, from devices or from a looped file."""

import threading
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from edge_bss.audio.capture.devices import SoundSystem, Stream, Wiring
from edge_bss.audio.capture.inlet import Block, Inlet
from edge_bss.audio.capture.mixer import muted_controls
from edge_bss.audio.layout import ChannelChoice, Layout
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.health.faults import Fault
from edge_bss.runtime.health.monitor import remedies
from edge_bss.wire.records import Record
from edge_bss.wire.status import StreamFormat


class Source:
    """Nothing flows until `start`."""

    def __init__(self, device: StreamFormat, layout: Layout, block_s: float) -> None:
        self.device, self.layout = device, layout
        self.reference_device: StreamFormat | None = None
        self.references = layout.references
        self.inlets = [Inlet(device.rate_hz, device.channels, block_s)]
        self.echo_moved = False  # Whether, in the latest block, the reference slipped while something was playing.
        self._picked = np.array(layout.picked)

    def start(self) -> None:
        raise NotImplementedError

    def read(self) -> Block:
        return self.inlets[0].get()[0].take(self._picked, axis=1)

    def remedies(self, record: Record) -> list[str]:
        """A sentence for each problem in a record of this source, with what to do about it."""
        return list(remedies(record, self.layout.mics))


class DeviceSource(Source):
    def __init__(self, system: SoundSystem, wiring: Wiring, block_s: float) -> None:
        super().__init__(_format_of(wiring.array), wiring.layout, block_s)
        self.references = wiring.references
        self._system, self._streams = system, [wiring.array]
        self._track = None
        self._playing = False
        if reference := wiring.reference:
            from edge_bss.audio.capture.reference import ReferenceTrack

            self.reference_device = _format_of(reference)
            self._streams.append(reference)
            self.inlets.append(Inlet(reference.rate, reference.channels, block_s))
            self._track = ReferenceTrack(self.inlets[1].get, wiring.references, reference.rate, wiring.array.rate)

    def start(self) -> None:
        for stream, inlet in zip(self._streams, self.inlets, strict=True):
            self._system.open(stream, inlet.block_s, inlet.put)

    def read(self) -> Block:
        if not self._track:
            return super().read()
        block, ended = self.inlets[0].get()
        reference = self._track.beside(len(block), ended)
        self.echo_moved = self._track.slipped and self._playing
        self._playing = bool(reference.any())
        return np.hstack([block.take(self._picked, axis=1), reference])

    def remedies(self, record: Record) -> list[str]:
        """The mixer is blamed only for mics that hear nothing, since a card's other inputs are often muted."""
        verdicts = zip(self.layout.mics, record.mic_health, strict=False)
        deaf = [channel for channel, verdict in verdicts if verdict in (Fault.DEAD, Fault.NOISE, Fault.FAINT)]
        return (muted_controls(self._streams[0].device, deaf) if deaf else []) + super().remedies(record)


class FileSource(Source):
    """Plays a file in a loop, paced by the clock, or else by its reader."""

    def __init__(self, path: str, choice: ChannelChoice, block_s: float, real_time: bool = True) -> None:
        from edge_bss.audio.files import open_recording

        if not Path(path).is_file():
            raise EdgeBssError(f"there is no file {path!r}; --input needs one that can be played again and again")
        self._open = partial(open_recording, path)
        with self._open() as file:
            layout = choice.resolve(file.channels, file.name)
            super().__init__(StreamFormat(file.name, file.rate, file.channels), layout, block_s)
        self._real_time = real_time

    def start(self) -> None:
        threading.Thread(target=self._play, daemon=True).start()

    def _play(self) -> None:
        inlet = self.inlets[0]
        samples = round(inlet.block_s * inlet.rate)
        held = np.zeros((0, inlet.channels), np.float32)
        began, played = time.monotonic(), count(1)
        while True:
            with self._open() as file:
                for piece in file.blocks():
                    held = np.concatenate([held, piece])
                    while len(held) >= samples:
                        if self._real_time:
                            time.sleep(max(0, began + next(played) * samples / inlet.rate - time.monotonic()))
                        while not self._real_time and inlet.backlog_s > 0.7:
                            time.sleep(0.001)
                        inlet.put(held[:samples].tobytes())
                        held = held[samples:]


def _format_of(stream: Stream) -> StreamFormat:
    return StreamFormat(stream.device.name, stream.rate, stream.channels)
