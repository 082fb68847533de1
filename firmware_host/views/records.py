"""Records as lines of text, a page at a time. `boards` is empty unless each line has to name its board."""

import csv
import io
from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.records import Echo
from firmware_host.text import for_spreadsheet, for_terminal
from firmware_host.times import duration_text, iso_text, local_text


class Format(Protocol):
    record_type: type
    header: str

    def __init__(self, boards: Sequence[str]) -> None: ...

    def lines(self, board: str, page: list[Any]) -> str: ...


class JsonLines:
    """Passes on the board's own JSON, with any field that this release does not know."""

    record_type: type = msgspec.Raw
    header = ""

    def __init__(self, boards: Sequence[str]) -> None:
        self._named = bool(boards)

    def lines(self, board: str, page: list[msgspec.Raw]) -> str:
        opening = f'{{"board":{msgspec.json.encode(board).decode()},' if self._named else "{"
        return "".join(f"{opening}{bytes(record)[1:].decode()}\n" for record in page)


class Csv:
    record_type: type = DaemonRecord

    def __init__(self, boards: Sequence[str]) -> None:
        self._named = bool(boards)
        columns = ["seq", "time", "unix_s", "time_s", "count", "health", "saturated", "votes"]
        columns += [f"p{count}" for count in range(MAX_TALKERS + 1)]
        columns += ["talkers", "bearings_deg", "echo_reduction_db", "revision", "run_id", "gap", "gap_s"]
        columns += ["people", "ids"]
        self.header = ",".join(["board"] * self._named + columns) + "\n"

    def lines(self, board: str, page: list[DaemonRecord]) -> str:
        text, name = io.StringIO(), [for_spreadsheet(board)] * self._named
        csv.writer(text, lineterminator="\n").writerows(name + self._cells(record) for record in page)
        return text.getvalue()

    @staticmethod
    def _cells(record: DaemonRecord) -> list[Any]:
        return [
            record.seq,
            iso_text(record.unix_s),
            record.unix_s,
            record.time_s,
            record.count,
            for_spreadsheet(record.health),
            int(record.saturated),
            " ".join(map(str, record.votes)),
            *record.probabilities,
            *[None] * (MAX_TALKERS + 1 - len(record.probabilities)),
            " ".join(str(talker.channel) for talker in record.talkers),
            " ".join(f"{talker.bearing_deg:.0f}" for talker in record.talkers if talker.bearing_deg is not None),
            (record.echo or Echo()).reduction_db,
            record.revision,
            for_spreadsheet(record.run_id),
            record.gap and for_spreadsheet(record.gap.cause),
            record.gap and record.gap.seconds,
            record.people,
            " ".join(str(talker.id) for talker in record.talkers if talker.id is not None),
        ]


class Columns:
    """Of fixed widths, since the rows are printed as they arrive."""

    record_type: type = DaemonRecord

    def __init__(self, boards: Sequence[str]) -> None:
        self._name_width = max(len(name) for name in ["board", *boards]) + 2 if boards else 0
        self.header = self._row("board", "seq", "time", "count", "sure", "people", "votes", "rev", "health")

    def _row(
        self,
        board: str,
        seq: object,
        time: str,
        count: str,
        sure: str,
        people: object,
        votes: str,
        rev: object,
        note: str,
    ) -> str:
        name, votes = (board.ljust(self._name_width), "") if self._name_width else ("", f"{votes:21}")  # To fit 80.
        return (
            for_terminal(f"{name}{seq:>8}  {time:19}  {count:>5}  {sure:>4}  {people:>6}  {votes}{rev:>3}  {note}")
            + "\n"
        )

    def lines(self, board: str, page: list[DaemonRecord]) -> str:
        return "".join(self._line(board, record) for record in page)

    def _line(self, board: str, record: DaemonRecord) -> str:
        known = record.count is not None and record.count < len(record.probabilities)
        sure = f"{record.probabilities[record.count or 0]:.0%}" if known else "-"
        note = record.health
        if record.gap:
            length = f" of {duration_text(record.gap.seconds)}" if record.gap.seconds else ""
            note += f", after a gap{length} ({record.gap.cause})"
        votes = " ".join(f"{votes:3}" for votes in record.votes)
        revision = "-" if record.revision is None else record.revision
        people, time = "-" if record.people is None else record.people, local_text(record.unix_s)
        return self._row(board, record.seq, time, count_text(record), sure, people, votes, revision, note)


def count_text(record: DaemonRecord | None) -> str:
    """`4+` where more could be talking than the array can count, and `?` where there is no count."""
    if record is None or record.count is None:
        return "?"
    return f"{record.count}{'+' * record.saturated}"


FORMATS: dict[str, type[Format]] = {"json": JsonLines, "csv": Csv, "table": Columns}
