"""Decides each second which mics to use, and whether they can support a count."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from edge_bss.dimensions import HOP_SAMPLES
from edge_bss.runtime.health import faults as mic_faults
from edge_bss.runtime.health.agreement import Agreement
from edge_bss.runtime.health.clocks import ClockWatch
from edge_bss.runtime.health.faults import Doubles, Fault
from edge_bss.runtime.health.hum import hears_only_hum, may_hum
from edge_bss.runtime.health.patterns import Patterns
from edge_bss.runtime.health.rotation import RotationWatch
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stages import Health, Second, Setup
from edge_bss.wire.records import HEALTHY, Record

NO_SIGNAL = "no signal on any mic"
ONLY_HUM = "only mains hum on every mic"
TOO_FEW_MICS = "too few good mics"
MISPLACED_REFERENCE = "the reference channel carries a mic"

MIC_REMEDIES = {
    Fault.DEAD: "gives only zeros; check its wiring, or leave it out with --mics",
    Fault.STUCK: "repeats one value or one buffer; reconnect the array",
    Fault.CLIPPING: "is clipping; lower the capture gain",
    Fault.DUPLICATED: "is a copy of another; record the array's raw channels, or leave it out with --mics",
    Fault.NOISE: "gives only noise or hum; check its wiring, or leave it out with --mics",
    Fault.FAINT: "is far quieter than the others; check its gain and that nothing covers it",
    Fault.OTHER_CLOCK: "drifts against the others, as on a second sound card; use the mics of one card, with --mics",
    Fault.FOREIGN: "carries processed or played-back audio, not a microphone; pass --array, or --mics and --reference",
}
ARRAY_REMEDIES = {
    NO_SIGNAL: "check that the array is not muted, and that these are its microphone channels",
    ONLY_HUM: "check the array's cable, power and earthing, and that these are its microphone channels",
    MISPLACED_REFERENCE: "the channels are rotated or misnamed, so reopen the array, or check --mics and --reference",
}

_SILENCE_DBFS = -200.0
_FOREIGN_AFTER_S = 2  # One odd second proves little.
_LEAST_FRAMES = 48  # For comparing mics. Only the end of a short clip has fewer.
_PAUSE_S = 7  # For so long after mics were heard to work through their hum, silence is only a pause.
_RECHECK_S = 3  # How often a costly test runs while all seems well.
_DISAGREEMENTS = (Fault.NOISE, Fault.FOREIGN, Fault.FAINT)


class ChannelHealth:
    """A faulty mic is left out at once, and comes back after a whole window without the fault."""

    def __init__(self, setup: Setup) -> None:
        self._mics, self._window_s = setup.mics, setup.window_s
        self._numbers = setup.channel_numbers or range(setup.mics)
        self._faults: dict[int, Fault] = {}
        self._clean_s = [0] * setup.mics
        self._foreign_s = [0] * setup.mics
        self._silent_s = setup.window_s  # Before the stream there was no signal either.
        self._hum_proof_s = 1  # How many more seconds of nothing but hum would prove it.
        self._uncompared_s = -1
        self._agreement = Agreement()
        self._clocks = ClockWatch(setup.mics)
        self._rotation = RotationWatch(setup.mics, setup.references)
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
            verdicts = self._verdicts(second, found, values, mic_faults.correlation(slopes))
            news = any(fault and mic not in self._faults for mic, fault in verdicts.items())
            if not (news and not all(found) and mic_faults.is_faint(captured)):
                self._update(verdicts)
            if second.frames >= _LEAST_FRAMES:
                sound = [mic for mic in range(self._mics) if mic not in self._faults]
                self._watch_hum([samples[mic] for mic in sound])
                if len(sound) > 1:
                    self._clocks.hear(second.spectra[: second.frames], sound)
            if len(samples) > self._mics:
                a_mic_is_none = not {Fault.DEAD, Fault.FOREIGN}.isdisjoint(self._faults.values())
                self._misplaced_reference = self._rotation.is_rotated(samples, values, a_mic_is_none)
        levels_dbfs = [round(10 * math.log10(power), 1) if power > 1e-20 else _SILENCE_DBFS for power in powers]
        return self._report(levels_dbfs)

    def _verdicts(
        self, second: Second, found: list[Fault | None], covariance: Doubles, slope_correlation: Doubles
    ) -> dict[int, Fault | None]:
        """A fault, or None for "sound", for each mic of which this second says anything."""
        verdicts: dict[int, Fault | None] = {mic: fault for mic, fault in enumerate(found) if fault}
        rest = [mic for mic in range(self._mics) if mic not in verdicts]
        verdicts |= dict.fromkeys(mic_faults.copies(slope_correlation, rest), Fault.DUPLICATED)
        rest = [mic for mic in rest if mic not in verdicts]
        verdicts |= dict.fromkeys(mic_faults.mix_of_others(slope_correlation, rest), Fault.FOREIGN)
        rest = [mic for mic in rest if mic not in verdicts]
        if len(rest) > 1 and second.frames >= _LEAST_FRAMES and self._is_comparison_due(covariance):
            verdicts |= self._agreement.verdicts(Patterns(second.spectra[: second.frames]), rest, self._faults)
        # Only agreement can clear a mic of disagreeing; the other faults are gone when they do not show.
        cleared = [mic for mic in rest if self._faults.get(mic) not in (None, *_DISAGREEMENTS)]
        return dict.fromkeys(cleared) | verdicts

    def _is_comparison_due(self, covariance: Doubles) -> bool:
        """Mics whose samples plainly move together need it only now and then, in case what they share is hum."""
        of_mics = covariance[: self._mics, : self._mics]
        powers = of_mics.diagonal()
        is_plain = np.abs(mic_faults.correlation(of_mics)).min() > 0.7 and powers.max() < 30 * powers.min()
        in_doubt = self._faults or any(self._foreign_s) or self._agreement.has_suspects
        self._uncompared_s = self._uncompared_s + 1 if is_plain and not in_doubt else 0
        return self._uncompared_s % _RECHECK_S == 0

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
            elif fault is not Fault.FOREIGN and (fault, self._faults.get(mic)) != (Fault.NOISE, Fault.FAINT):
                self._faults[mic] = fault

    def _watch_hum(self, waves: list[Floats]) -> None:
        """The costly test rests for as long as its answer could not fill the window."""
        if not (waves and all(map(may_hum, waves))):
            self._hum_proof_s = self._window_s
        elif self._hum_proof_s > self._window_s or (only_hum := hears_only_hum(np.array(waves))):
            self._hum_proof_s -= 1
        else:
            self._hum_proof_s = self._window_s + (_RECHECK_S - 1 if only_hum is None else _PAUSE_S)

    def _report(self, levels_dbfs: list[float]) -> Health:
        if self._silent_s >= self._window_s:
            return Health(
                np.ones(self._mics, np.float32), False, NO_SIGNAL, [str(Fault.DEAD)] * self._mics, levels_dbfs
            )
        faults = self._faults | dict.fromkeys(self._clocks.astray, Fault.OTHER_CLOCK)
        good = [mic not in faults for mic in range(self._mics)]
        blocking = [MISPLACED_REFERENCE] * self._misplaced_reference + [TOO_FEW_MICS] * (sum(good) < min(2, self._mics))
        blocking += [ONLY_HUM] * (self._hum_proof_s <= 0)
        named = [f"mic {self._numbers[mic]} {fault}" for mic, fault in sorted(faults.items())]
        return Health(
            live=np.array(good if any(good) else [True] * self._mics, np.float32),  # Bad audio beats none.
            countable=not blocking,
            summary=", ".join(named + blocking) or HEALTHY,
            mic_health=[str(faults.get(mic, HEALTHY)) for mic in range(self._mics)],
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
