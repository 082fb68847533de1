"""The `edge-bss-host` command. Modules that draw are imported only when there is something to draw."""

import io
import sys

import click

from edge_bss import __version__
from edge_bss.errors import EdgeBssError
from firmware_host.cli import boards, calibrate, counts, meetings, report, status, thresholds
from firmware_host.text import for_terminal

_COMMANDS = (
    boards.add,
    boards.list_boards,
    boards.remove,
    status.status,
    status.watch,
    thresholds.get,
    thresholds.set_thresholds,
    thresholds.history,
    thresholds.rollback,
    calibrate.calibrate,
    counts.counts,
    meetings.meetings,
    report.report,
)


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Boards may be chosen before the command's name as well as after it."""
        # A board that 0.1.0 saved may be called "meetings", so that is the command only if there is no other.
        for place, argument in sorted(enumerate(args), key=lambda item: item[1] == "meetings"):
            if argument in self.commands and args[place - 1 : place] != ["--url"]:
                return super().parse_args(ctx, [argument, *args[:place], *args[place + 1 :]])
        if "--url" in args or "--all" in args:
            raise click.UsageError(f"Give one of the commands {', '.join(self.commands)}.", ctx)
        return super().parse_args(ctx, args)


@click.group(cls=_Group, commands=list(_COMMANDS), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def command() -> None:
    """Read counts and meetings from edge-bss boards, and tune them.

    Choose boards by their saved names, with --all, or with --url URL and the token in EDGE_BSS_TOKEN. With one saved
    board there is no need to choose.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # Windows would write a redirected name in a legacy code page.
    try:
        command(prog_name="edge-bss-host", windows_expand_args=False)
    except (EdgeBssError, OSError) as error:
        sys.exit(f"edge-bss-host: {for_terminal(str(error))}")
