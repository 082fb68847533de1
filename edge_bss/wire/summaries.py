"""Records with only what meetings and reports need, in a thousandth of the pieces. `GET /v1/summaries` serves them."""

import math
from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.wire.counts import Gap
from edge_bss.wire.turns import Interval, joined

UNKNOWN = "?"
_DIGITS: dict[int | None, str] = {None: UNKNOWN} | {count: str(count) for count in range(MAX_TALKERS)}
_MOST = str(MAX_TALKERS)  # The vote can go higher.
_CLOCK_SLACK_S = 1.5  # Records come a little unevenly, and a sound card's clock drifts.


class Speech(msgspec.Struct, omit_defaults=True, gc=False):
    """The part of a record's `Talker` that says who spoke when."""

    id: int | None = None
    spans_s: list[Interval] = []
    was: list[int] = []


class Brief(msgspec.Struct, gc=False):
    """The part of a record that goes into a summary."""

    seq: int
    run_id: str
    unix_s: float
    time_s: float
    count: int | None
    people: int | None = None
    talkers: tuple[Speech, ...] = ()
    gap: Gap | None = None


class Summary(msgspec.Struct, omit_defaults=True):
    """Consecutive records of one run, a second apart on both clocks, with the same `people` and no gap among them.

    `seq`, `unix_s`, `time_s` and `gap` are those of the first.
    """

    seq: int
    run_id: str
    unix_s: float
    time_s: float
    counts: str
    """A character for each record: `0` to `4` (or more), or `?`."""
    people: int | None = None
    talkers: list[Speech] = []
    gap: Gap | None = None

    @property
    def last_seq(self) -> int:
        return self.seq + len(self.counts) - 1

    @property
    def extent_s(self) -> Interval:
        """On the clock of the spans."""
        return self.time_s - 1, self.time_s - 1 + len(self.counts)

    def records_before(self, unix_s: float) -> int:
        return math.ceil(min(max(unix_s - self.unix_s, 0), len(self.counts)))

    def part(self, first: int, stop: int) -> "Summary":
        """Of the records in `range(first, stop)`, counted from 0."""
        if (first, stop) == (0, len(self.counts)):
            return self
        low = self.extent_s[0] + first if first else -math.inf
        high = self.extent_s[0] + stop if stop < len(self.counts) else math.inf
        talkers = [
            replace(talker, spans_s=joined((max(start, low), min(end, high)) for start, end in talker.spans_s))
            for talker in self.talkers
        ]
        return Summary(
            self.seq + first,
            self.run_id,
            round(self.unix_s + first, 3),
            self.time_s + first,
            self.counts[first:stop],
            self.people,
            [talker for talker in talkers if talker.spans_s or talker.was],
            None if first else self.gap,
        )


def summarise(records: Iterable[Brief]) -> Iterator[Summary]:
    first: Brief | None = None
    counts: list[str] = []
    talkers: dict[int, Speech] = {}
    for record in records:
        if not first or not _goes_on(first, len(counts), record) or (record.talkers and _outnumber(record, talkers)):
            if first:
                yield _summary(first, counts, talkers)
            first, counts, talkers = record, [], {}
        counts.append(_DIGITS.get(record.count, _MOST))
        for talker in record.talkers:
            if talker.id is not None:
                if talker.id not in talkers:
                    talkers[talker.id] = Speech(talker.id)
                talkers[talker.id].spans_s += talker.spans_s
                talkers[talker.id].was += talker.was
    if first:
        yield _summary(first, counts, talkers)


def _goes_on(first: Brief, length: int, record: Brief) -> bool:
    return (
        record.seq == first.seq + length
        and record.people == first.people
        and record.run_id == first.run_id
        and record.gap is None
        and abs(record.time_s - first.time_s - length) < 0.01
        and abs(record.unix_s - first.unix_s - length) < _CLOCK_SLACK_S
    )


def _outnumber(record: Brief, talkers: dict[int, Speech]) -> bool:
    """A stranger who does not raise `people` may have begun a meeting in the very second that another ended."""
    return 0 < (record.people or 0) <= len(talkers) and any(talker.id not in talkers for talker in record.talkers)


def _summary(first: Brief, counts: list[str], talkers: dict[int, Speech]) -> Summary:
    speeches = [replace(talker, spans_s=joined(talker.spans_s)) for talker in talkers.values()]
    return Summary(
        first.seq, first.run_id, first.unix_s, first.time_s, "".join(counts), first.people, speeches, first.gap
    )
