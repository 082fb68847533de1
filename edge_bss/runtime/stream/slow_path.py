"""The work done once a second: health, count, and what the separator learns."""

from typing import Any, NamedTuple

from edge_bss.runtime.health.monitor import ChannelHealth
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stages import CounterStage, Decision, Second, SeparatorStage, Setup
from edge_bss.wire.records import Echo, Record
from edge_bss.wire.thresholds import Thresholds

OVERLOADED = "overloaded"


class Findings(NamedTuple):
    record: Record
    evidence: Floats
    learnt: Any


class SlowPath:
    def __init__(self, setup: Setup, counter: CounterStage, separator: SeparatorStage | None) -> None:
        self._health = ChannelHealth(setup)
        self._counter, self._separator = counter, separator

    def __call__(
        self, second: Second, time_s: float, thresholds: Thresholds, revision: int | None, echo: Echo | None
    ) -> Findings:
        health = self._health.assess(second)
        evidence = self._counter.analyse(second, health.live).copy()
        decision: Decision | None = self._counter.decide(evidence, thresholds) if health.countable else None
        record = Record(
            time_s=time_s,
            count=decision.count if decision else None,
            votes=decision.votes if decision else [],
            health=health.summary,
            probabilities=decision.probabilities if decision else [],
            saturated=decision.saturated if decision else False,
            levels_dbfs=health.levels_dbfs,
            mic_health=health.mic_health,
            echo=echo,
            revision=revision,
        )
        learnt = self._separator.learn(second, health.live, decision) if self._separator else None
        return Findings(record, evidence, learnt)
