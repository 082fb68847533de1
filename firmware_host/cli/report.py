"""`report`."""

from pathlib import Path

import click

from edge_bss.destinations import PNG, check_file, write_file
from firmware_host.cli.past import gather, print_csv, print_json
from firmware_host.cli.selection import chosen_form, chosen_times, selection_options
from firmware_host.cli.targets import Targets, on_boards, tell
from firmware_host.report import BOUNDS, Period, Unit, periods_of
from firmware_host.times import iso_text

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
    """Show the share of time at each count, and the time in meetings, by hour or day.

    Unless you choose the time, it covers the last 24 hours, or with --by day the last 7 days.
    """
    form = chosen_form(as_json, as_csv)
    selection = chosen_times(last, start, end) or chosen_times(_DEFAULT_LAST[unit], None, None)
    if plot:
        check_file(plot, "--plot", PNG)
    pasts = gather(targets, selection)
    reports = {name: periods_of(past, BOUNDS[unit]) for name, past in pasts.items()}
    rows = [(name, _fields(period)) for name, periods in reports.items() for period in periods]
    if form == "json":
        print_json(targets, rows)
    elif form == "csv" and rows:
        print_csv(list(rows[0][1]), rows)
    elif rows:
        from firmware_host.views.report import report_view
        from firmware_host.views.tables import show

        show(report_view(reports, unit))
    if plot and pasts:
        from firmware_host.views.report_plot import plot_png

        write_file(plot, plot_png(pasts), "--plot")
        tell(f"Wrote {plot}.")


def _fields(period: Period) -> dict[str, object]:
    return {
        "start": iso_text(period.start_unix_s),
        "recorded_s": period.recorded_s,
        "talk_s": period.talk_s,
        **{name: round(share, 5) for name, share in period.shares().items()},
        "overlap": None if period.overlap is None else round(period.overlap, 5),
        "meeting_s": round(period.meeting_s) if period.tells_who_spoke else None,
        "meeting_sizes": [meeting.people for meeting in period.meetings] if period.tells_who_spoke else None,
    }
