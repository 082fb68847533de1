"""`counts`."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

import click

from edge_bss.errors import EdgeBssError
from firmware_host.cli.selection import chosen_form, chosen_times, selection_options
from firmware_host.cli.targets import Targets, on_boards, tell
from firmware_host.client import Client
from firmware_host.errors import BoardError
from firmware_host.views.records import FORMATS

_TABLE_BACK_S = 60
_FOLLOW_BACK_S = 10


@click.command()
@on_boards
@click.option("--since", type=click.IntRange(0, 2**62), metavar="SEQ", help="The records after this sequence number.")
@selection_options
@click.option("--follow", "-f", is_flag=True, help="Go on with new records until Ctrl-C, across outages.")
def counts(
    targets: Targets,
    since: int | None,
    last: str | None,
    start: str | None,
    end: str | None,
    as_json: bool,
    as_csv: bool,
    follow: bool,
) -> None:
    """Print the records, one for each second.

    Unless you choose records, the table shows the last minute, --json and --csv give the whole history, and
    --follow starts ten seconds ago.
    """
    form = chosen_form(as_json, as_csv)
    selection = chosen_times(last, start, end) | ({} if since is None else {"since": since})
    if follow and end is not None:
        raise EdgeBssError("--follow has no end. Leave out either it or --until.")
    if not selection and (follow or form == "table"):
        selection = {"last_s": _FOLLOW_BACK_S if follow else _TABLE_BACK_S}
    output = FORMATS[form](targets.names if targets.several else [])

    def pages(client: Client) -> Iterator[list[Any]]:
        def on_outage(error: BoardError | None) -> None:
            tell(f"{targets.name_of(client)}: {f'{error} Still trying.' if error else 'reconnected.'}")

        try:
            yield from client.pages(output.record_type, follow=follow, on_outage=on_outage, **selection)
        except BoardError as error:
            if follow and targets.several:  # The others may go on for days before the failures are listed.
                tell(f"{targets.name_of(client)}: no longer followed: {error.kind}.")
            raise

    header, printed = output.header, 0
    with contextlib.suppress(*([KeyboardInterrupt] if follow else [])):
        for name, page in targets.stream(pages, work_s=math.inf if follow else 0.0):
            sys.stdout.write(header + output.lines(name, page))
            sys.stdout.flush()
            header, printed = "", printed + len(page)
    if form == "table" and not (printed or targets.failures):
        tell("There are no such records. `status` shows the board's clock and its latest sequence number.")
