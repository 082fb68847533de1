"""The counter: puts the thresholds to those whom the tracker heard, and writes the record of who is left."""

from copy import deepcopy

import numpy as np

from edge_bss.dimensions import TRACKED_SECONDS, talker_channels
from edge_bss.runtime.counting.bearing import bearing_deg
from edge_bss.runtime.counting.channels import Channels
from edge_bss.runtime.counting.decision import Decider
from edge_bss.runtime.counting.evidence import Evidence
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.sawada.components import ComponentWindow
from edge_bss.runtime.stream.stages import Findings, Heard, Second, Setup, Stage
from edge_bss.wire.records import Talker


class Counter(Stage):
    name = "counting"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._decider = Decider(setup, kernels)
        self._channels = Channels(talker_channels(setup.mics))
        self._places_mm = None if setup.geometry_mm is None else np.array(setup.geometry_mm, np.float32)
        # The vote is over the count's own window, and can share the tracker's components only if that is the same.
        self._components = None
        if setup.window_s != TRACKED_SECONDS:
            self._components = ComponentWindow(setup.mics, setup.window_s, kernels)

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [*Decider.kernel_keys(setup), ComponentWindow.kernel_key(setup.mics, setup.window_s)]

    def analyse(self, second: Second, findings: Findings) -> None:
        components = self._components(findings.speech, findings.live) if self._components else findings.components
        findings.evidence = Evidence.of(findings.heard, findings.steady, components).flat()
        decision, record = self._decider.decide(findings.evidence, findings.thresholds), findings.record
        accepted = zip(findings.heard, decision.accepted, strict=False)
        counted = {talker.id: talker for talker, is_accepted in accepted if is_accepted and talker.id is not None}
        channels = self._channels.seat(list(counted), findings.known_ids)
        findings.holders, findings.next_channel = self._channels.holders.copy(), self._channels.next_channel()
        findings.counted = dict(sorted(zip(channels, counted.values(), strict=True)))
        if findings.countable:
            record.count, record.saturated = decision.count, decision.saturated
            record.votes, record.probabilities = decision.votes, decision.probabilities
            record.talkers = [
                Talker(channel, self._bearing_deg(talker, findings.steady > 0), talker.id)
                for channel, talker in findings.counted.items()
            ]

    def hand_over(self) -> Channels:
        return deepcopy(self._channels)

    def take_back(self, learnt: Channels) -> None:
        self._channels = deepcopy(learnt)

    def _bearing_deg(self, talker: Heard, live: np.ndarray) -> float | None:
        return None if self._places_mm is None else bearing_deg(talker.delays[live], self._places_mm[live])
