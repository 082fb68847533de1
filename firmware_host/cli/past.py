"""What `meetings` and `report` share: fetching each board's past, and printing rows for other programs."""

import csv
import sys
from collections.abc import Iterator, Mapping, Sequence

from edge_bss.wire.summaries import UNKNOWN, Summary
from firmware_host.cli.targets import Targets, tell
from firmware_host.client import Client
from firmware_host.meetings import Present, find_meetings
from firmware_host.report import Past
from firmware_host.text import for_spreadsheet
from firmware_host.times import local_text

Row = tuple[str, Mapping[str, object]]  # A board's name, and the fields.


def gather(targets: Targets, selection: Mapping[str, float]) -> dict[str, Past]:
    """Of each board that has records of that time, and whose records all arrived."""

    def pages(client: Client) -> Iterator[tuple[Present, list[Summary]]]:
        present = client.present()
        return ((present, page) for page in client.summary_pages(**selection))

    summaries: dict[str, list[Summary]] = {name: [] for name in targets.names}
    presents: dict[str, Present] = {}
    for name, (present, page) in targets.stream(pages):
        presents[name] = present
        summaries[name] += page
    whole = {name: found for name, found in summaries.items() if name not in targets.failures}
    for name, found in whole.items():
        _tell_what_is_missing(name, found)
    return {name: Past(found, find_meetings(found, presents[name])) for name, found in whole.items() if found}


def _tell_what_is_missing(name: str, summaries: list[Summary]) -> None:
    if not summaries:
        tell(f"{name}: there are no records of that time. `status` shows the board's clock.")
    if losses := [summary.unix_s for summary in summaries if summary.gap and summary.gap.cause == "lost"]:
        more = f", and in {len(losses) - 1} more place(s)" if losses[1:] else ""
        tell(f"{name}: there is a gap of lost records before {local_text(losses[0])}{more}.")
    if old := [summary for summary in summaries if summary.people is None and summary.counts.strip(UNKNOWN)]:
        until = local_text(old[-1].unix_s + len(old[-1].counts) - 1)
        tell(f"{name}: records up to {until} are from edge-bss 0.1.0, and show neither meetings nor overlap.")


def print_json(targets: Targets, rows: Sequence[Row]) -> None:
    for name, fields in rows:
        targets.print_json_line(name, fields)
    targets.print_json({})


def print_csv(columns: Sequence[str], rows: Sequence[Row]) -> None:
    """A list's items are separated by spaces, and `?` is one that is unknown."""

    def cell(value: object) -> object:
        return " ".join("?" if item is None else str(item) for item in value) if isinstance(value, list) else value

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["board", *columns])
    writer.writerows([for_spreadsheet(name), *(cell(fields[column]) for column in columns)] for name, fields in rows)
