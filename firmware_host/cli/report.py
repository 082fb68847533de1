"""`report`."""

import csv
import sys
from collections.abc import Mapping
from pathlib import Path

import click

from edge_bss.destinations import PNG, check_file, write_file
from firmware_host.cli.selection import chosen_form, chosen_times, selection_options
from firmware_host.cli.targets import Targets, on_boards, tell
from firmware_host.report import Period, Tally, Tick, Unit
from firmware_host.text import for_spreadsheet
from firmware_host.times import iso_text, local_text

_DEFAULT_LAST = {"hour": "24h", "day": "7d"}


@click.command()
@on_boards
@click.option("--by", "unit", type=click.Choice(["hour", "day"]), default="hour", show_default=True)
@selection_options
@click.option("--plot", type=click.Path(path_type=Path), metavar="PNG", help="Also draw it.")
def report(
    targets: Targets,
    unit: Unit,
    last: str | None,
    start: str | None,
    end: str | None,
    as_json: bool,
    as_csv: bool,
    plot: Path | None,
) -> None:
    """Show the share of time at each count, by hour or day.

    Unless you choose the time, it covers the last 24 hours, or with --by day the last 7 days.
    """
    form = chosen_form(as_json, as_csv)
    selection = chosen_times(last, start, end) or chosen_times(_DEFAULT_LAST[unit], None, None)
    if plot:
        check_file(plot, "--plot", PNG)
    reports = _gather(targets, unit, selection)
    rows = [(name, _fields(period)) for name, periods in reports.items() for period in periods]
    if form == "json":
        for name, fields in rows:
            targets.print_json_line(name, fields)
        targets.print_json({})
    elif form == "csv" and rows:
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(["board", *rows[0][1]])
        writer.writerows([for_spreadsheet(name), *fields.values()] for name, fields in rows)
    elif rows:
        from firmware_host.views.report import report_view
        from firmware_host.views.tables import show

        show(report_view(reports, unit))
    if plot and reports:
        from firmware_host.views.report_plot import plot_png

        write_file(plot, plot_png(reports, unit), "--plot")
        tell(f"Wrote {plot}.")


def _gather(targets: Targets, unit: Unit, selection: Mapping[str, float]) -> dict[str, list[Period]]:
    """The periods of each board whose records all arrived."""
    tallies = {name: Tally(unit) for name in targets.names}
    for name, page in targets.stream(lambda client: client.pages(Tick, **selection)):  # type: ignore[arg-type]
        tallies[name].add(page)
    whole = {name: tally.periods for name, tally in tallies.items() if name not in targets.failures}
    for name, periods in whole.items():
        if not periods:
            tell(f"{name}: there are no records of that time. `status` shows the board's clock.")
        elif losses := tallies[name].losses_unix_s:
            more = f", and in {len(losses) - 1} more place(s)" if losses[1:] else ""
            tell(f"{name}: there is a gap of lost records before {local_text(losses[0])}{more}.")
    return {name: periods for name, periods in whole.items() if periods}


def _fields(period: Period) -> dict[str, object]:
    shares = {name: round(share, 5) for name, share in period.shares().items()}
    return {"start": iso_text(period.start_unix_s), "recorded_s": period.recorded_s, "talk_s": period.talk_s, **shares}
