"""How a board's time was shared among the counts and the meetings, hour by hour or day by day."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Literal, NamedTuple

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.wire.summaries import UNKNOWN, Summary
from edge_bss.wire.turns import Interval
from firmware_host.meetings import Found, Meeting

Unit = Literal["hour", "day"]
Bounds = Callable[[float], Interval]  # Of the period that holds a Unix time.


class Past(NamedTuple):
    """A board's chosen time."""

    summaries: list[Summary]
    meetings: list[Found]


@dataclass
class Period:
    start_unix_s: float
    end_unix_s: float
    seconds_at: list[int] = field(default_factory=lambda: [0] * (MAX_TALKERS + 1))
    unknown_s: int = 0
    nameless_s: int = 0
    """Counted by 0.1.0, whose records do not say who spoke when."""
    meetings: list[Meeting] = field(default_factory=list)
    """Those that went on in it, whole or in part."""
    meeting_s: float = 0.0
    overlap_s: float = 0.0

    @property
    def recorded_s(self) -> int:
        return sum(self.seconds_at) + self.unknown_s

    @property
    def talk_s(self) -> int:
        return sum(self.seconds_at[1:])

    @property
    def tells_who_spoke(self) -> bool:
        return self.nameless_s < sum(self.seconds_at)

    def shares(self) -> dict[str, float]:
        """Of the recorded time. The counts and `unknown` add up to 1."""
        seconds = {
            **{f"count_{count}": seconds for count, seconds in enumerate(self.seconds_at)},
            "unknown": self.unknown_s,
            "talk": self.talk_s,
        }
        return {name: value / self.recorded_s for name, value in seconds.items()}

    @property
    def overlap(self) -> float | None:
        """The share in which two spoke at once, of the recorded time that can tell."""
        return min(self.overlap_s / (self.recorded_s - self.nameless_s), 1) if self.tells_who_spoke else None


def local_hour(unix_s: float) -> Interval:
    start_unix_s = datetime.fromtimestamp(unix_s).replace(minute=0, second=0, microsecond=0).timestamp()
    return start_unix_s, start_unix_s + 3600


def local_day(unix_s: float) -> Interval:
    midnight = datetime.combine(datetime.fromtimestamp(unix_s).date(), time(fold=0))
    return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()


BOUNDS: dict[Unit, Bounds] = {"hour": local_hour, "day": local_day}


def count_periods(summaries: Iterable[Summary], bounds: Bounds) -> list[Period]:
    """Those with a record, in order of time. The summaries need not be, since a board's clock can jump."""
    periods: dict[float, Period] = {}
    for summary in summaries:
        first, counts = 0, summary.counts
        while first < len(counts):
            start_unix_s, end_unix_s = bounds(summary.unix_s + first)
            period = periods.get(start_unix_s) or periods.setdefault(start_unix_s, Period(start_unix_s, end_unix_s))
            stop = max(summary.records_before(end_unix_s), first + 1)
            for count in range(MAX_TALKERS + 1):
                period.seconds_at[count] += counts.count(str(count), first, stop)
            unknown_s = counts.count(UNKNOWN, first, stop)
            period.unknown_s += unknown_s
            if summary.people is None:
                period.nameless_s += stop - first - unknown_s
            first = stop
    return [period for _, period in sorted(periods.items())]


def periods_of(past: Past, bounds: Bounds) -> list[Period]:
    periods = count_periods(past.summaries, bounds)
    ends_unix_s = [period.end_unix_s for period in periods]

    def pieces(spans: Iterable[Interval]) -> Iterator[tuple[Period, float]]:
        for start, end in spans:
            place = bisect_right(ends_unix_s, start)
            while place < len(periods) and (period := periods[place]).start_unix_s < end and start < end:
                yield period, min(end, period.end_unix_s) - max(start, period.start_unix_s)
                place += 1

    for found in past.meetings:
        for period, seconds in pieces(found.times()):
            period.meeting_s += seconds
            if not period.meetings or period.meetings[-1] is not found.meeting:
                period.meetings.append(found.meeting)
        for period, seconds in pieces(found.overlaps()):
            period.overlap_s += seconds
    return periods


def total(periods: Sequence[Period]) -> Period:
    return Period(
        periods[0].start_unix_s,
        periods[-1].end_unix_s,
        [sum(seconds) for seconds in zip(*(period.seconds_at for period in periods), strict=True)],
        sum(period.unknown_s for period in periods),
        sum(period.nameless_s for period in periods),
        list({id(meeting): meeting for period in periods for meeting in period.meetings}.values()),
        sum(period.meeting_s for period in periods),
        sum(period.overlap_s for period in periods),
    )
