"""Records as a person reads them: a row for each stretch with one count, and a summary."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby

from edge_bss.cli.console import say
from edge_bss.wire.records import HEALTHY, Record


def clock(time_s: float) -> str:
    minutes, seconds = divmod(round(time_s), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def count_cell(count: int | None, saturated: bool = False) -> str:
    """The number, and a mark for each talker so that the eye can follow a column."""
    return "?" if count is None else f"{count}{'+' if saturated else ' '} {'#' * count}".rstrip()


class Tally:
    """How often each count occurred."""

    def __init__(self) -> None:
        self._records: Counter[int | None] = Counter()

    def add(self, record: Record) -> None:
        self._records[record.count] += 1

    def __str__(self) -> str:
        counts = sorted(self._records, key=lambda count: (count is None, count))
        shares = [f"{_people(count)} {self._records[count] / self._records.total():.0%}" for count in counts]
        summary = f"Share of the time: {', '.join(shares)}."
        if spoken := [(records, count) for count, records in self._records.items() if count]:
            summary = f"Usual count while anyone speaks: {max(spoken)[1]}. {summary}"
        return summary


def print_timeline(records: Iterable[Record], window_s: int, live: bool = False) -> None:
    """Print each stretch when it ends, or with `live` each record as it comes."""
    tally = Tally()
    rows = ((_describe(record), [record]) for record in records) if live else groupby(records, _describe)
    for row, (description, stretch) in enumerate(rows):
        span_s: list[float] = []
        for record in stretch:
            tally.add(record)
            span_s[1:] = [record.time_s]  # Keeps the first and the newest.
        if row == 0:  # Not sooner, so that a refusal comes alone.
            say(f"{'from':>8} {'to':>8}  talkers heard in the last {window_s} s")
        say(f"{clock(span_s[0]):>8} {clock(span_s[-1]):>8}  {description}")
    say(f"\n{tally}")


def _describe(record: Record) -> str:
    notes = ["more could be talking"] * record.saturated + [record.health] * (record.health != HEALTHY)
    return f"{count_cell(record.count, record.saturated):<9}{'; '.join(notes)}".rstrip()


def _people(count: int | None) -> str:
    return {None: "unknown", 0: "nobody", 1: "1 talker"}.get(count, f"{count} talkers")
