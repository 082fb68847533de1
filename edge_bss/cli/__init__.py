"""The `edge-bss` command. Each subcommand is a module in `commands`, imported only when it is used."""

import os
import sys
from importlib import import_module

import click

from edge_bss import __version__
from edge_bss.errors import EdgeBssError

COMMANDS = ("demo", "count", "separate", "run", "doctor", "pair", "bench", "compile", "package")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"edge_bss.cli.commands.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def _group() -> None:
    """Count talkers, cancel the loudspeaker and separate voices from a microphone array."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Nothing here gains from its threads, which spin at start.
    try:
        _group(prog_name="edge-bss")
    except (EdgeBssError, OSError) as error:
        sys.exit(f"edge-bss: {error}")
