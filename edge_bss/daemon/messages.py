"""What the supervisor and the engine tell one another, over the socket that is the engine's standard input."""

import struct
from typing import BinaryIO

import msgspec

from edge_bss.daemon.config.model import CaptureConfig, OutputConfig, ProcessingConfig
from edge_bss.wire.pushes import Revision
from edge_bss.wire.records import Record
from edge_bss.wire.status import Load, StreamFormat

HEARTBEAT_S = 0.25
LENGTH = struct.Struct("<I")


class Meeting(msgspec.Struct):
    """What a new engine needs to go on with the meeting of the last one."""

    next_id: int  # No id that the run has used is this high.
    roster: bytes  # The last engine's `Remembered`, unless the meeting has ended since.
    silent_s: float  # Since anyone spoke.


class Start(msgspec.Struct):
    """The supervisor's first message. Each later one is a `Revision`."""

    capture: CaptureConfig
    processing: ProcessingConfig
    output: OutputConfig | None
    bundle: str | None
    revision: Revision
    meeting: Meeting


class Loading(msgspec.Struct, tag=True):
    """The devices were found. On a PC, compiling may now take a while."""


class Opened(msgspec.Struct, tag=True):
    device: StreamFormat
    reference_device: StreamFormat | None
    output: StreamFormat | None
    mics: tuple[int, ...]
    references: tuple[int, ...]


class Heartbeat(msgspec.Struct, tag=True):
    """The numbers are totals since the array was opened."""

    captured_blocks: list[int]  # The array's, then the reference device's.
    processed_blocks: int
    dropped_blocks: int
    overruns: int
    lost_s: float  # Of the array's audio, through both.
    output_dropped_blocks: int


class Measured(msgspec.Struct, tag=True):
    levels_dbfs: list[float]  # The mics, then the references.
    load: Load


class Counted(msgspec.Struct, tag=True):
    record: Record
    evidence: bytes
    remedies: list[str]


class Remembered(msgspec.Struct, tag=True):
    """The meeting's people. It holds their voices' signatures, so the supervisor neither stores, serves nor logs it."""

    roster: bytes


class OutputFailed(msgspec.Struct, tag=True):
    message: str


class Fault(msgspec.Struct, tag=True):
    """An engine's last message."""

    state: str
    message: str
    bad_setup: bool = False  # Such as a file or a bundle that is refused, which waiting will not cure.


Report = Loading | Opened | Heartbeat | Measured | Counted | Remembered | OutputFailed | Fault


def framed(message: msgspec.Struct) -> bytes:
    body = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(body)) + body


def read_frame(stream: BinaryIO) -> bytes:
    """Empty once the other end has gone."""
    header = stream.read(LENGTH.size)
    return header and stream.read(LENGTH.unpack(header)[0])
