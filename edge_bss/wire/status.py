"""What `GET /v1/status` answers."""

import msgspec

from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.meetings import MeetingStatus
from edge_bss.wire.records import HEALTHY

SILENT = "silent"
_SILENT_DBFS = -80


class ChannelStatus(msgspec.Struct):
    channel: int
    """The device's channel, from 0."""
    role: str
    """`mic` or `reference`."""
    level_dbfs: float
    health: str
    """`ok`, or what is wrong with it."""


def reference_status(channel: int, level_dbfs: float) -> ChannelStatus:
    return ChannelStatus(channel, "reference", level_dbfs, HEALTHY if level_dbfs > _SILENT_DBFS else SILENT)


class StreamFormat(msgspec.Struct):
    name: str
    rate_hz: int
    channels: int
    sample_format: str | None = None


class CaptureStatus(msgspec.Struct):
    state: str = "starting"
    """`running`, `starting`, `stalled`, `absent`, `busy`, `no_permission`, `wrong_firmware`, `rotated` or `failed`."""
    message: str = ""
    """Unless running, the cause and the remedy."""
    device: StreamFormat | None = None
    reference_device: StreamFormat | None = None
    opens: int = 0
    dropped_blocks: int = 0
    """Blocks that were captured but not processed, since the daemon started."""
    overruns: int = 0
    """Times that the sound card lost audio before the daemon got it."""


class Load(msgspec.Struct):
    """CPU seconds per second of audio."""

    fast_path: float = 0.0
    total: float = 0.0
    shedding: bool = False
    """Whether counting is being skipped, to keep up with the audio."""


class OutputStatus(msgspec.Struct):
    format: StreamFormat
    stream: str
    dropped_blocks: int = 0


class StorageStatus(msgspec.Struct):
    ok: bool
    history_bytes: int
    unsaved_records: int


class Status(msgspec.Struct, kw_only=True):
    name: str
    board_id: str
    """Random, and as lasting as the state folder."""
    version: str
    run_id: str
    uptime_s: float
    unix_s: float
    health: str
    """`ok`, or why the count is missing or weakened."""
    problems: list[str]
    """Everything that needs attention, each with its remedy."""
    count: int | None
    last_seq: int
    revision: int
    rule: str
    separator: str
    record: DaemonRecord | None
    """The latest: probabilities, votes, talkers and echo are here."""
    channels: list[ChannelStatus]
    capture: CaptureStatus
    load: Load
    storage: StorageStatus
    output: OutputStatus | None = None
    meeting: MeetingStatus | None = None
    """None from 0.1.0."""
