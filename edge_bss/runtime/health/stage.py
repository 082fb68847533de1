"""The stage that tells the later ones which mics to use."""

from edge_bss.runtime.health.monitor import ChannelHealth
from edge_bss.runtime.machine.kernel import Kernels
from edge_bss.runtime.stream.stages import Findings, Second, Setup, Stage


class HealthCheck(Stage):
    """It hands nothing over: a fault belongs to its moment."""

    name = "health"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._channels = ChannelHealth(setup)

    def analyse(self, second: Second, findings: Findings) -> None:
        health, record = self._channels.assess(second), findings.record
        findings.live, findings.countable = health.live, health.countable
        record.health, record.mic_health, record.levels_dbfs = health.summary, health.mic_health, health.levels_dbfs
