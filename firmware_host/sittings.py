"""Splits a history into sittings: meetings as the board knew them, which is only until its daemon ends."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

from edge_bss.wire.summaries import Summary
from edge_bss.wire.turns import Floor, Interval, Shares, shares_of

_LATEST_SPAN_S = 5  # How long after its start a span may be reported, and so how far a silence can be misjudged.


class Sitting:
    """Its times are on the clock of its run, which never jumps."""

    def __init__(self, place: int, first: Summary) -> None:
        self.place = place  # Of its first summary in the history.
        self.run_id = first.run_id
        self.summaries: list[Summary] = []
        self.people = 0
        self.ended = False  # Whether the board said so.
        self.end_s: float | None = None  # Of the talk.
        self._floor = Floor()

    def add(self, summary: Summary) -> None:
        self.summaries.append(summary)
        self.people = summary.people or self.people
        for talker in summary.talkers:
            if talker.id is not None:
                self._floor.add_spans(talker.id, talker.spans_s, talker.was)
            if talker.spans_s:
                self.end_s = max(talker.spans_s[-1][1], self.end_s or 0)

    def gives_way_to(self, summary: Summary, gap_s: float) -> bool:
        """Whether another meeting has begun although `people` was never 0, as when the array was away."""
        starts = [talker.spans_s[0][0] for talker in summary.talkers if talker.spans_s]
        if self.end_s is None or not starts or min(starts) - self.end_s < gap_s - _LATEST_SPAN_S:
            return False
        ids = [id_ for talker in summary.talkers for id_ in (talker.id, *talker.was) if id_ is not None]
        return not any(map(self._floor.knows, ids)) and 0 < (summary.people or 0) <= len(ids)

    @cached_property
    def _spans(self) -> dict[int, list[Interval]]:
        return self._floor.spans()

    @cached_property
    def shares(self) -> Shares:
        return shares_of(self._spans)

    @cached_property
    def extent_s(self) -> Interval:
        """From the first word to the last. If its talk lies before the history, it has no length."""
        start_s = min((spans[0][0] for spans in self._spans.values()), default=self.summaries[0].extent_s[0])
        return start_s, self.end_s or start_s

    def unix_s(self, time_s: float) -> float:
        """By the board's wall clock as it stood just then."""
        summary = self.summaries[max(bisect_right(self._starts_s, time_s) - 1, 0)]
        return summary.unix_s + time_s - summary.time_s

    def on_the_wall(self) -> list[Interval]:
        """Its extent, in pieces since the wall clock can jump."""
        start_s, end_s = self.extent_s
        edges = [start_s, *(edge for edge in self._starts_s if start_s < edge < end_s), end_s]
        return self.dated(list(pairwise(edges)))

    def dated(self, spans: Sequence[Interval]) -> list[Interval]:
        return [(at := self.unix_s(start), at + end - start) for start, end in spans]

    @cached_property
    def _starts_s(self) -> list[float]:
        return [summary.extent_s[0] for summary in self.summaries]


def find_sittings(summaries: Sequence[Summary], gap_s: float) -> list[Sitting]:
    sittings: list[Sitting] = []
    current: Sitting | None = None
    for place, summary in enumerate(summaries):
        if current and summary.run_id != current.run_id:
            current = None
        elif current and (summary.people == 0 or current.gives_way_to(summary, gap_s)):
            current.ended, current = True, None
        if summary.people and not current:
            sittings.append(current := Sitting(place, summary))
        if current:
            current.add(summary)
    return sittings
