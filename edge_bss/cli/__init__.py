"""The `edge-bss` command. Each subcommand is a module in `commands`, imported only when it is used."""

import os
import sys
from importlib import import_module
from importlib.util import find_spec

import click

from edge_bss import __version__
from edge_bss.destinations import shown
from edge_bss.errors import EdgeBssError

COMMANDS = ("demo", "count", "separate", "meeting", "run", "doctor", "pair", "bench", "compile", "package")

_UNIX_MODULES = ("fcntl", "grp", "pwd", "resource")
_NO_ENGINE = (
    "the audio engine's libraries are not installed. They exist for Python 3.11 to 3.14 on 64-bit Linux, "
    "Apple silicon and x64 Windows: install edge-bss with such a Python. edge-bss-host works without them"
)


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if not _has_engine():
            return _without_engine(cmd_name)
        command: click.Command = import_module(f"edge_bss.cli.commands.{cmd_name}").command
        return command


def _has_engine() -> bool:
    """Its libraries are installed together or not at all, so one stands for them all."""
    try:
        return find_spec("iree.runtime") is not None
    except ImportError:
        return False


def _without_engine(name: str) -> click.Command:
    def refuse(arguments: tuple[str, ...]) -> None:
        raise EdgeBssError(_NO_ENGINE)

    return click.Command(
        name,
        callback=refuse,
        params=[click.Argument(["arguments"], nargs=-1)],
        short_help="Needs the audio engine, which is not installed.",
        add_help_option=False,
        context_settings={"ignore_unknown_options": True},
    )


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def _group() -> None:
    """Count talkers, cancel the loudspeaker and separate voices from a microphone array."""


@_group.result_callback()
def _flush(_: object) -> None:
    """While a failure can still be told in words."""
    print(end="", flush=True)


def _in_words(error: OSError) -> str:
    cause = error.strerror or str(error)
    if isinstance(error.filename, str | os.PathLike):
        return f"{shown(str(error.filename))}: {cause}"
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python tries again as it exits.
        return f"cannot write to standard output: {cause}; check that its disk has room, or send it elsewhere"
    return cause


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here gains from its threads, which spin at start.
    try:
        _group(prog_name="edge-bss")
    except EdgeBssError as error:
        sys.exit(f"edge-bss: {error}")
    except OSError as error:
        sys.exit(f"edge-bss: {_in_words(error)}")
    except ModuleNotFoundError as error:
        if error.name not in _UNIX_MODULES:
            raise
        sys.exit("edge-bss: this command does not work on Windows; run it on the board")
