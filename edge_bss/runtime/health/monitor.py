"""Decides each second which mics to use, and whether they can support a count."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edge_bss.dimensions import HOP_SAMPLES
from edge_bss.runtime.health import faults as mic_faults
from edge_bss.runtime.health.agreement import Agreement
from edge_bss.runtime.health.faults import Doubles, Fault
from edge_bss.runtime.stream.stages import Health, Second, Setup
from edge_bss.wire.records import HEALTHY, Record

NO_SIGNAL = "no signal on any mic"
TOO_FEW_MICS = "too few good mics"
MISPLACED_REFERENCE = "the reference channel carries a mic"

MIC_REMEDIES = {
    Fault.DEAD: "gives only zeros; check its wiring, or leave it out with --mics",
    Fault.STUCK: "repeats one value or one buffer; reconnect the array",
    Fault.CLIPPING: "is clipping; lower the capture gain",
    Fault.DUPLICATED: "is a copy of another; record the array's raw channels, or leave it out with --mics",
    Fault.NOISE: "gives only noise or hum; check its wiring, or leave it out with --mics",
    Fault.FOREIGN: "carries processed or played-back audio, not a microphone; pass --array, or --mics and --reference",
}
ARRAY_REMEDIES = {
    NO_SIGNAL: "check that the array is not muted, and that these are its microphone channels",
    MISPLACED_REFERENCE: "the channels are rotated or misnamed, so reopen the array, or check --mics and --reference",
}

_SILENCE_DBFS = -200.0
_FOREIGN_AFTER_S = 2  # One odd second proves little.


class ChannelHealth:
    """A faulty mic is left out at once, and comes back after a whole window without the fault."""

    def __init__(self, setup: Setup) -> None:
        self._mics, self._window_s = setup.mics, setup.window_s
        self._numbers = setup.channel_numbers or range(setup.mics)
        self._faults: dict[int, Fault] = {}
        self._clean_s = [0] * setup.mics
        self._foreign_s = [0] * setup.mics
        self._silent_s = setup.window_s  # Before the stream there was no signal either.
        self._likeness = np.zeros((setup.mics + setup.references,) * 2)
        self._misplaced_reference = False

    def assess(self, second: Second) -> Health:
        samples = second.samples[:, : second.frames * HOP_SAMPLES]
        values, slopes = mic_faults.covariances(samples)
        powers = values.diagonal()[: self._mics].tolist()
        captured = samples[: self._mics] if second.captured is None else second.captured
        found = mic_faults.waveform_faults(captured)

        if all(fault is Fault.DEAD for fault in found):
            self._silent_s += 1
        else:
            self._silent_s = 0
            verdicts = self._verdicts(second, found, mic_faults.correlation(slopes), powers)
            news = any(fault and mic not in self._faults for mic, fault in verdicts.items())
            if not (news and not all(found) and mic_faults.is_faint(captured)):
                self._update(verdicts)
            if len(samples) > self._mics:
                self._watch_reference(values)
        levels_dbfs = [round(10 * math.log10(power), 1) if power > 1e-20 else _SILENCE_DBFS for power in powers]
        return self._report(levels_dbfs)

    def _verdicts(
        self, second: Second, found: list[Fault | None], slope_correlation: Doubles, powers: list[float]
    ) -> dict[int, Fault | None]:
        """A fault, or None for "sound", for each mic of which this second says anything."""
        verdicts: dict[int, Fault | None] = {mic: fault for mic, fault in enumerate(found) if fault}
        rest = [mic for mic in range(self._mics) if mic not in verdicts]
        verdicts |= dict.fromkeys(mic_faults.copies(slope_correlation, rest), Fault.DUPLICATED)
        rest = [mic for mic in rest if mic not in verdicts]
        verdicts |= dict.fromkeys(mic_faults.mix_of_others(slope_correlation, rest), Fault.FOREIGN)
        rest = [mic for mic in rest if mic not in verdicts]
        if len(rest) > 1:
            trusted = [mic for mic in rest if mic not in self._faults]
            verdicts |= Agreement(second.spectra[: second.frames], powers).verdicts(rest, trusted)
        # Only agreement can clear a mic of disagreeing; the other faults are gone when they do not show.
        cleared = [mic for mic in rest if self._faults.get(mic) not in (None, Fault.NOISE, Fault.FOREIGN)]
        return dict.fromkeys(cleared) | verdicts

    def _update(self, verdicts: dict[int, Fault | None]) -> None:
        for mic, fault in verdicts.items():
            if fault is None:
                self._clean_s[mic] += 1
                if self._clean_s[mic] >= self._window_s:
                    self._faults.pop(mic, None)
                    self._foreign_s[mic] = 0
                continue
            self._clean_s[mic] = 0
            self._foreign_s[mic] += fault is Fault.FOREIGN
            if self._foreign_s[mic] >= _FOREIGN_AFTER_S:
                self._faults[mic] = Fault.FOREIGN  # Even in its pauses, when it looks dead.
            elif fault is not Fault.FOREIGN:
                self._faults[mic] = fault

    def _watch_reference(self, covariance: Doubles) -> None:
        self._likeness = 0.8 * self._likeness + mic_faults.correlation(covariance)
        a_mic_is_none = not {Fault.DEAD, Fault.FOREIGN}.isdisjoint(self._faults.values())
        likeness = mic_faults.correlation(self._likeness)
        self._misplaced_reference = mic_faults.reference_is_a_mic(likeness, self._mics, a_mic_is_none)

    def _report(self, levels_dbfs: list[float]) -> Health:
        if self._silent_s >= self._window_s:
            return Health(
                np.ones(self._mics, np.float32), False, NO_SIGNAL, [str(Fault.DEAD)] * self._mics, levels_dbfs
            )
        good = [mic not in self._faults for mic in range(self._mics)]
        blocking = [MISPLACED_REFERENCE] * self._misplaced_reference + [TOO_FEW_MICS] * (sum(good) < min(2, self._mics))
        named = [f"mic {self._numbers[mic]} {fault}" for mic, fault in sorted(self._faults.items())]
        return Health(
            live=np.array(good if any(good) else [True] * self._mics, np.float32),  # Bad audio beats none.
            countable=not blocking,
            summary=", ".join(named + blocking) or HEALTHY,
            mic_health=[str(self._faults.get(mic, HEALTHY)) for mic in range(self._mics)],
            levels_dbfs=levels_dbfs,
        )


def remedies(record: Record, mic_channels: Sequence[int]) -> Iterator[str]:
    """A sentence for each problem in the record, with what to do about it."""
    if causes := [cause for cause in ARRAY_REMEDIES if cause in record.health]:
        yield from (f"{cause}; {ARRAY_REMEDIES[cause]}" for cause in causes)
        return
    for channel, health in zip(mic_channels, record.mic_health, strict=False):
        if health != HEALTHY:
            yield f"channel {channel} {MIC_REMEDIES[Fault(health)]}"
    if record.echo and record.echo.problem:
        yield record.echo.problem
