"""The daemon's configuration, as its TOML file and the options of `edge-bss run` give it."""

import socket
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from edge_bss.daemon.config.mqtt import MqttConfig
from edge_bss.dimensions import DEFAULT_WINDOW_S, MAX_WINDOW_S
from edge_bss.wire.pairing import DEFAULT_PORT
from edge_bss.wire.thresholds import Separator

Channels = str | int | list[int]


class Table(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A misspelt key is an error, never ignored."""


class CaptureConfig(Table):
    array: str | None = None
    """A profile's name, or the path of a custom array's TOML file."""
    device: str | None = None
    """A card id or a part of the device's name. By default the profile's card."""
    input: str | None = None
    """A file to play in a loop, in place of a device."""
    mics: Channels | None = None
    reference: Channels | None = None
    """Channels of `reference_device` if there is one, else of the array."""
    reference_device: str | None = None
    block_ms: Annotated[int, Meta(ge=16, le=256)] | None = None
    """By default 128, or 32 when audio goes out. Longer blocks ride out a busy system, but add delay."""


class ProcessingConfig(Table):
    separator: Separator = "room"
    window_s: Annotated[int, Meta(ge=1, le=MAX_WINDOW_S)] = DEFAULT_WINDOW_S


class HistoryConfig(Table):
    max_mb: Annotated[float, Meta(ge=0.1, le=1e6)] = 400
    evidence_mb: Annotated[float, Meta(ge=0, le=1e6)] = 50


class OutputConfig(Table):
    stream: Literal["voice", "sources"] = "voice"
    sample_format: Literal["S16", "F32"] = "S16"
    path: str | None = None
    """A FIFO, or `-` for standard output."""
    device: str | None = None
    """A playback device, in place of `path`."""

    def __post_init__(self) -> None:
        if (self.path is None) == (self.device is None):
            raise ValueError("give exactly one of `path` and `device`")


class Config(Table):
    name: Annotated[str, Meta(min_length=1, max_length=100)] = field(default_factory=socket.gethostname)
    listen: str = f"127.0.0.1:{DEFAULT_PORT}"
    state_dir: str | None = None
    """By default systemd's STATE_DIRECTORY, else the user's state folder."""
    bundle: str | None = None
    """Compiled kernels. Without it they are compiled on first use, which a board cannot do."""
    capture: CaptureConfig = field(default_factory=CaptureConfig)
    processing: ProcessingConfig = field(default_factory=ProcessingConfig)
    thresholds: dict[str, Any] = {}
    """Starting values, `rule` among them."""
    history: HistoryConfig = field(default_factory=HistoryConfig)
    output: OutputConfig | None = None
    mqtt: MqttConfig | None = None
