"""How a board's time was shared among the counts, hour by hour or day by day."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Literal

import msgspec

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.wire.counts import Gap

Unit = Literal["hour", "day"]


class Tick(msgspec.Struct, gc=False):
    """The little of a record that a report needs. Each stands for one second."""

    unix_s: float
    count: int | None
    gap: Gap | None = None


@dataclass
class Period:
    start_unix_s: float
    end_unix_s: float
    seconds_at: list[int] = field(default_factory=lambda: [0] * (MAX_TALKERS + 1))
    unknown_s: int = 0

    @property
    def recorded_s(self) -> int:
        return sum(self.seconds_at) + self.unknown_s

    @property
    def talk_s(self) -> int:
        return sum(self.seconds_at[1:])

    def shares(self) -> dict[str, float]:
        """Of the recorded time. The counts and `unknown` add up to 1."""
        seconds = {
            **{f"count_{count}": seconds for count, seconds in enumerate(self.seconds_at)},
            "unknown": self.unknown_s,
            "talk": self.talk_s,
            "overlap": sum(self.seconds_at[2:]),
        }
        return {name: value / self.recorded_s for name, value in seconds.items()}


def _local_bounds(unix_s: float, unit: Unit) -> tuple[float, float]:
    moment = datetime.fromtimestamp(unix_s)
    if unit == "hour":
        start_unix_s = moment.replace(minute=0, second=0, microsecond=0).timestamp()
        return start_unix_s, start_unix_s + 3600
    midnight = datetime.combine(moment.date(), time(fold=0))
    return midnight.timestamp(), (midnight + timedelta(days=1)).timestamp()


class Tally:
    """Takes records in any order of time, since a board's clock can jump."""

    def __init__(self, unit: Unit) -> None:
        self._unit: Unit = unit
        self._periods: dict[float, Period] = {}
        self.losses_unix_s: list[float] = []  # Where each stretch of lost records ends.

    def add(self, ticks: Iterable[Tick]) -> None:
        period = Period(0, 0)
        for tick in ticks:
            if not period.start_unix_s <= tick.unix_s < period.end_unix_s:
                bounds = _local_bounds(tick.unix_s, self._unit)
                period = self._periods.setdefault(bounds[0], Period(*bounds))
            if tick.gap and tick.gap.cause == "lost":
                self.losses_unix_s.append(tick.unix_s)
            if tick.count is None:
                period.unknown_s += 1
            else:
                period.seconds_at[min(tick.count, MAX_TALKERS)] += 1

    @property
    def periods(self) -> list[Period]:
        """Those with a record, in order of time."""
        return [period for _, period in sorted(self._periods.items())]


def total(periods: list[Period]) -> Period:
    return Period(
        periods[0].start_unix_s,
        periods[-1].end_unix_s,
        [sum(seconds) for seconds in zip(*(period.seconds_at for period in periods), strict=True)],
        sum(period.unknown_s for period in periods),
    )
