"""Options that `run`, `doctor` and `pair` share. Each overrides a key of the configuration file."""

from collections.abc import Callable
from pathlib import Path

import click

from edge_bss.daemon.config.file import SYSTEM_CONFIG

Command = Callable[..., None]

state_dir_option = click.option("--state-dir", metavar="DIR", help="Where tokens, thresholds and history are kept.")


def config_option(text: str) -> Callable[[Command], Command]:
    return click.option("--config", "path", type=click.Path(path_type=Path), metavar="FILE", help=text)


def or_system_config(path: Path | None) -> Path | None:
    return path or (SYSTEM_CONFIG if SYSTEM_CONFIG.exists() else None)


def capture_options(command: Command) -> Command:
    for name, metavar, text in (
        ("--reference-device", "NAME", "A second capture device that carries what the loudspeaker plays."),
        ("--reference", "CHANNELS", "What the loudspeaker plays: channels of --reference-device, or of the array."),
        ("--mics", "CHANNELS", "The microphones, as in 1-4 or 0,2,3. Channels count from 0."),
        ("--array", "NAME|FILE", "The array's profile: respeaker-usb, uma-8... or a TOML file."),
        ("--device", "NAME", "The array's card id or name. By default the profile's."),
    ):
        command = click.option(name, metavar=metavar, help=text)(command)
    return command
