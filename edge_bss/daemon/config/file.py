"""Reading the configuration, and every check that can be made without the array."""

import difflib
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args, get_type_hints

import msgspec
import platformdirs
from msgspec.structs import replace

from edge_bss.audio.layout import ChannelChoice, parse_channels
from edge_bss.audio.profiles import load_profile
from edge_bss.daemon.config.address import Address
from edge_bss.daemon.config.model import CaptureConfig, Channels, Config
from edge_bss.errors import EdgeBssError
from edge_bss.wire.thresholds import Thresholds

SYSTEM_CONFIG = Path("/etc/edge-bss/config.toml")


def load_config(path: Path | None, overrides: dict[str, Any] | None = None) -> Config:
    """The file, then the overrides, which have keys such as `capture.device`. None overrides nothing."""
    document = _read_toml(path) if path else {}
    with _under(str(path or "the options")):
        if path:
            _check_keys(document, Config)
            document = msgspec.to_builtins(_anchored(_convert(document), path.absolute().parent))
        for dotted, value in (overrides or {}).items():
            table, _, key = dotted.rpartition(".")
            if value is not None:
                if table and not document.get(table):
                    document[table] = {}
                (document[table] if table else document)[key] = value
        config = _convert(document)
        with _under("listen"):
            Address.parse(config.listen)
        with _under("thresholds"):
            Thresholds().changed(config.thresholds)
        channel_choice(config.capture)
    return config


def check_source(capture: CaptureConfig) -> None:
    """Refuse a [capture] table that no device could satisfy."""
    choice = channel_choice(capture)
    if capture.input and (capture.device or capture.reference_device):
        raise EdgeBssError("capture.input (--input) plays a file in place of the devices; give one or the other")
    if not (capture.input or capture.device or choice.array):
        raise EdgeBssError(
            "say what to listen to: capture.array (--array), capture.device (--device) or capture.input (--input); "
            "`edge-bss doctor` lists the devices"
        )
    if choice.array and not (capture.input or capture.device or choice.array.card or choice.array.usb_id):
        raise EdgeBssError(f"the array {choice.array.name} names no card; add capture.device (--device)")
    if capture.reference_device and choice.references == ():
        raise EdgeBssError("capture.reference_device is set but capture.reference is none; remove one of them")
    if choice.array and choice.mics is None:
        with _under("capture.reference"):
            (replace(choice, references=()) if capture.reference_device else choice).resolve()


def channel_choice(capture: CaptureConfig) -> ChannelChoice:
    with _under("capture.array"):
        array = load_profile(capture.array) if capture.array else None
    return ChannelChoice(array, _channels("mics", capture.mics), _channels("reference", capture.reference))


def state_dir_of(config: Config) -> Path:
    return Path(config.state_dir or os.environ.get("STATE_DIRECTORY") or platformdirs.user_state_dir("edge-bss"))


@contextmanager
def _under(key: str) -> Iterator[None]:
    try:
        yield
    except EdgeBssError as error:
        raise EdgeBssError(f"{key}: {error}") from error


def _channels(key: str, channels: Channels | None) -> tuple[int, ...] | None:
    if channels is None:
        return None
    text = ",".join(map(str, channels)) or "none" if isinstance(channels, list) else str(channels)
    with _under(f"capture.{key}"):
        return parse_channels(text)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        remedy = "run this with sudo" if isinstance(error, PermissionError) else "check the path after --config"
        raise EdgeBssError(f"cannot read the configuration {path}: {error.strerror}; {remedy}") from error
    except UnicodeDecodeError as error:
        raise EdgeBssError(f"{path} is not UTF-8 text; save it again with the encoding UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise EdgeBssError(f'{path} is not valid TOML: {error}; write key = "text" or key = 0.5, one a line') from error


def _check_keys(table: dict[str, Any], struct: type[msgspec.Struct], prefix: str = "") -> None:
    hints = get_type_hints(struct)
    for key, value in table.items():
        if key not in hints:
            close = difflib.get_close_matches(key, hints, n=1)
            remedy = f"did you mean {prefix}{close[0]}?" if close else f"the keys there are {', '.join(hints)}"
            raise EdgeBssError(f"there is no key {prefix + key!r}; {remedy}")
        for inner in get_args(hints[key]) or [hints[key]]:
            if isinstance(value, dict) and hasattr(inner, "__struct_fields__"):
                _check_keys(value, inner, f"{prefix}{key}.")


def _convert(document: dict[str, Any]) -> Config:
    try:
        return msgspec.convert(document, Config)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at ")
        key = place.strip("`$.")
        if cause.startswith("Invalid enum"):
            hint: Any = Config
            for part in key.split("."):
                hint = get_type_hints(next(iter(get_args(hint)), hint))[part]
            cause = f"choose from {', '.join(get_args(hint))}"
        raise EdgeBssError(f"{key}: {cause}") from error


def _anchored(config: Config, folder: Path) -> Config:
    """Paths in a file are relative to it, wherever the daemon is started."""

    def anchor(path: str | None) -> str | None:
        return str(folder / Path(path).expanduser()) if path and path != "-" else path

    config.state_dir, config.bundle = anchor(config.state_dir), anchor(config.bundle)
    capture = config.capture
    capture.input = anchor(capture.input)
    if capture.array and capture.array.endswith(".toml"):
        capture.array = anchor(capture.array)
    if config.output:
        config.output.path = anchor(config.output.path)
    if config.mqtt:
        config.mqtt.ca_file = anchor(config.mqtt.ca_file)
    return config
