"""`edge-bss run`"""

import logging
import sys
from pathlib import Path

import click

from edge_bss.cli.daemon_options import capture_options, config_option, state_dir_option
from edge_bss.cli.options import rule_option
from edge_bss.daemon.config.file import channel_choice, check_source, load_config
from edge_bss.daemon.config.model import Config
from edge_bss.daemon.fifo import check_fifo
from edge_bss.dimensions import MAX_WINDOW_S
from edge_bss.errors import EdgeBssError
from edge_bss.wire.thresholds import SEPARATORS

ENGINE_COMMAND = (sys.executable, "-P", "-m", "edge_bss.cli.engine")


@click.command("run")
@config_option("The TOML configuration. Options override it.")
@capture_options
@click.option("--input", metavar="FILE", help="Play this file in a loop, in real time, in place of a device.")
@click.option("--listen", metavar="IP:PORT", help="By default 127.0.0.1:8750. Any other machine gets TLS only.")
@state_dir_option
@rule_option
@click.option("--separator", type=click.Choice(SEPARATORS), help="By default room.")
@click.option("--window", type=click.IntRange(1, MAX_WINDOW_S), metavar="SECONDS", help="How far back a count looks.")
@click.option("--bundle", metavar="DIR", help="Kernels from `edge-bss compile`, in place of compiling on first use.")
@click.option("--check", is_flag=True, help="Only check the configuration.")
def command(
    path: Path | None,
    listen: str | None,
    state_dir: str | None,
    rule: str | None,
    separator: str | None,
    window: int | None,
    bundle: str | None,
    check: bool,
    **capture: str | None,
) -> None:
    """Count and separate live audio, and serve the HTTP API."""
    overrides = {f"capture.{key}": value for key, value in capture.items()} | {
        "listen": listen,
        "state_dir": state_dir,
        "bundle": bundle,
        "thresholds.rule": rule,
        "processing.separator": separator,
        "processing.window_s": window,
    }
    config = load_config(path, overrides)
    if capture["input"] and not capture["device"]:
        config.capture.device = None
    check_source(config.capture)
    if config.output and config.output.path not in (None, "-"):
        check_fifo(str(config.output.path))
    if check:
        _check_files(config)
        click.echo("The configuration is valid.")
        return
    if sys.platform == "win32":
        raise EdgeBssError("the daemon does not run on Windows; run it on a board, and use edge-bss-host from here")
    if config.output and config.output.path == "-" and sys.stdout.isatty():
        raise EdgeBssError("output.path is -, but standard output is a terminal; pipe it into a program")

    from edge_bss.daemon.service import supervise

    logging.basicConfig(format="%(message)s")
    logging.getLogger("edge_bss").setLevel(logging.INFO)
    supervise(config, ENGINE_COMMAND)


def _check_files(config: Config) -> None:
    """What the engine would refuse at its start. The supervisor cannot ask this, since it takes NumPy."""
    from msgspec.structs import replace

    from edge_bss.audio.capture.source import FileSource
    from edge_bss.cli.engine import load_kernels
    from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE
    from edge_bss.runtime.stream.processor import kernel_keys
    from edge_bss.runtime.stream.stages import Setup

    capture, choice = config.capture, channel_choice(config.capture)
    layout = None
    if capture.input:
        layout = FileSource(capture.input, choice, block_s=1).layout
    elif choice.array or choice.mics:
        layout = (replace(choice, references=()) if capture.reference_device else choice).resolve()
    if config.bundle or INSTALLED_BUNDLE.is_dir():
        keys = []
        if layout:
            references = len((choice.references or ()) if capture.reference_device else layout.references)
            processing = config.processing
            keys = kernel_keys(
                Setup(
                    mics=len(layout.mics),
                    references=references,
                    window_s=processing.window_s,
                    separator=processing.separator,
                )
            )
        load_kernels(keys, config.bundle)
