"""The echo stage: keeps the reference aligned, cancels its echo, and rests while there is none."""

import math
from copy import copy
from typing import NamedTuple

from edge_bss.dimensions import HOP_SAMPLES, RATE_HZ
from edge_bss.runtime.echo.align import DelayLine, DriftTracker
from edge_bss.runtime.echo.delay_search import DelaySearch
from edge_bss.runtime.echo.filter import REVIEW_FRAMES, TAPS, EchoFilter, LearntFilter
from edge_bss.runtime.echo.learning import Learning
from edge_bss.runtime.echo.levels import ReferenceLevel, choose_mics
from edge_bss.runtime.machine.kernel import Floats, KernelKey, Kernels
from edge_bss.runtime.stream.stages import Findings, Hop, Setup, Stage
from edge_bss.wire.records import Echo

# Work is spread over a cycle of hops, so that no hop costs much more than the others.
_CYCLE_HOPS = 2 * REVIEW_FRAMES
_CORRELATE_HOP, _LOCATE_HOP, _CHOOSE_MICS_HOP, _REVIEW_HOP = 7, 9, 11, _CYCLE_HOPS - 1
_HEAVY_HOPS = (_CORRELATE_HOP, _LOCATE_HOP, _REVIEW_HOP)
_WAKING_HOP = 10  # A cold filter learns nothing before its first review.

_MARGIN_SAMPLES = HOP_SAMPLES + 64  # How far the delayed reference stays ahead of its echo: the second tap's centre.
_EARLY_SAMPLES = 32  # An echo this far ahead of the reference is reported.
_SEARCHED_HOPS = 32
_COASTING_HOPS = 30 * RATE_HZ // HOP_SAMPLES
_CONFIRMATIONS = 3
_SEARCH_CYCLES, _REST_CYCLES = 8, 32  # Without a sign of echo.

NO_ECHO = (
    "the mics hear no echo of the reference within 500 ms; if the loudspeaker is playing, "
    "check that the reference channel carries its signal, or shorten its buffer"
)
LATE_REFERENCE = (
    "the reference comes {early_ms:.0f} ms after its echo, too late to cancel it; "
    "take the reference from earlier in the playback chain, or delay the loudspeaker by more than that"
)


class LearntEcho(NamedTuple):
    """The delay is that of the moment. Where it no longer holds, the canceller finds the echo anew."""

    filter: LearntFilter
    learning: Learning
    tracker: DriftTracker
    delay_samples: float
    margin_samples: float | None
    sure: bool


class EchoCanceller(Stage):
    name = "echo"

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        self._level = ReferenceLevel()
        self._line = DelayLine(setup.references)
        self._search = DelaySearch(REVIEW_FRAMES, kernels)
        self._tracker = DriftTracker()
        self._filter = EchoFilter(setup.mics, setup.references, kernels)
        self._learning = Learning()
        self._phase = 0  # Which hop of the cycle this is.
        self._sounding = False  # Whether the reference's echo could still be heard.
        self._idle_hops = 1  # For how long the filter has rested.
        self._mic = 0
        self._confirmations_due = _CONFIRMATIONS  # The search runs until it has found the echo this many times.
        self._cycles_without_echo = 0
        self._margin_samples: float | None = None  # By which the echo lags the delayed reference, once it is found.
        self._sure = False  # Whether the search has ever seen the echo clearly.
        self._early_samples = self._early_cycles = 0
        self._removed_power = self._left_power = 0.0
        self._passed_frames = 0

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return [*EchoFilter.kernel_keys(setup.mics, setup.references), *DelaySearch.kernel_keys(REVIEW_FRAMES)]

    def on_samples(self, hop: Hop) -> None:
        self._line.push(hop.references)
        self._level.update(hop.references)
        if self._level.rose:
            self._cycles_without_echo = 0
        self._sounding = self._level.silent_hops < TAPS + max(_SEARCHED_HOPS, self._line.whole_samples // HOP_SAMPLES)
        working = self._sounding and self._cycles_without_echo < _REST_CYCLES
        if self._idle_hops or not working:
            self._coast(working)
        hop.reference_frames = self._line.frames() if working else None

    def on_spectra(self, hop: Hop) -> None:
        if not self._sounding:
            self._passed_frames = 0
            return
        self._phase = (self._phase + 1) % _CYCLE_HOPS
        if self._phase == _CHOOSE_MICS_HOP:
            self._mic, weights = choose_mics(hop.spectra, self._mic)
            self._filter.watch(self._mic, weights)
        if not self._idle_hops:
            self._filter_step(hop)
        if self._confirmations_due:
            self._search_step(hop.spectra)

    def report(self, findings: Findings) -> None:
        findings.record.echo = self._echo_since_last_report()

    def hand_over(self) -> LearntEcho:
        learning, tracker, delay_samples = copy(self._learning), copy(self._tracker), self._line.delay_samples
        return LearntEcho(self._filter.hand_over(), learning, tracker, delay_samples, self._margin_samples, self._sure)

    def take_back(self, learnt: LearntEcho) -> None:
        self._filter.take_back(learnt.filter)
        self._learning, self._tracker = copy(learnt.learning), copy(learnt.tracker)
        self._line.steer(learnt.delay_samples, self._tracker.drift)
        self._margin_samples, self._sure, self._idle_hops = learnt.margin_samples, learnt.sure, 0

    def _coast(self, working: bool) -> None:
        """The clocks drift on through a pause, but the longer it is, the less a guess at that is worth."""
        drift = self._tracker.drift
        if working:
            self._line.steer(self._line.delay_samples, drift)
            self._phase, self._idle_hops = _WAKING_HOP - 1, 0
            return
        if self._idle_hops == (_COASTING_HOPS if abs(drift) > 2e-6 else 0):
            self._line.steer(self._line.delay_samples, 0)
        self._idle_hops += 1

    def _filter_step(self, hop: Hop) -> None:
        echo_free, residual = self._filter.cancel(hop.spectra, self._line.turn(hop.reference_spectra))
        phase = self._phase
        if phase % self._learning.stride_hops == 0 and phase not in _HEAVY_HOPS:
            self._filter.adapt()
        if phase % 2 == 0:
            self._filter.note((_REVIEW_HOP - phase) // 2)
        elif phase == _REVIEW_HOP:
            self._review_filter()
        if self._subtracting:
            hop.echo_free, hop.residual = echo_free, residual
            hop.missed_frames, self._passed_frames = self._passed_frames, 0
            return
        self._passed_frames += 1
        if self._sure and self._cycles_without_echo < _SEARCH_CYCLES:
            hop.residual = residual

    @property
    def _subtracting(self) -> bool:
        """Until there is evidence of an echo, the filter only learns: what it has fitted so far may be a talker."""
        return self._learning.helps and (self._margin_samples is not None or self._learning.proven)

    def _review_filter(self) -> None:
        fit, delay_samples, upset = self._filter.review(), self._line.delay_samples, False
        self._cycles_without_echo += 1
        if not math.isfinite(sum(fit)):
            self._start_over(delay_samples)
        elif self._learning.is_telling(fit):
            # Where the error is far more than the estimate of the residual echo, it is somebody talking.
            self._left_power += min(fit.error_power, 4 * fit.residual_power)
            self._removed_power += fit.heard_power - fit.error_power if self._subtracting else 0
            if cancelling := fit.error_power < 0.5 * fit.heard_power:
                self._cycles_without_echo = 0
            if cancelling or self._margin_samples is not None:
                elapsed_samples = _CYCLE_HOPS * HOP_SAMPLES
                delay_samples += self._tracker.update(elapsed_samples, fit.lateness_samples, fit.lateness_precision)
            upset = self._learning.judge(fit, self._filter)
        if upset or self._cycles_without_echo >= _SEARCH_CYCLES:
            if not self._confirmations_due:
                self._search.reset()
            self._confirmations_due = _CONFIRMATIONS
        self._line.steer(delay_samples, self._tracker.drift)

    def _search_step(self, spectra: Floats) -> None:
        if self._phase % 2 == 0:
            self._search.hear((_CORRELATE_HOP - self._phase) % _CYCLE_HOPS // 2, spectra, self._mic)
        elif self._phase == _CORRELATE_HOP:
            self._search.correlate(self._line)
        elif self._phase == _LOCATE_HOP:
            peak = self._search.locate(self._lag_samples)
            self._early_cycles = max(0, self._early_cycles - 1)
            if peak and peak.lag_samples >= -_EARLY_SAMPLES:
                self._align(peak.lag_samples)
                self._sure |= peak.sure
            elif peak and peak.sure:
                self._early_samples, self._early_cycles = -peak.lag_samples, _REST_CYCLES
                self._margin_samples, self._sure = None, False

    @property
    def _lag_samples(self) -> float | None:
        return None if self._margin_samples is None else self._line.delay_samples + self._margin_samples

    def _align(self, lag_samples: int) -> None:
        """Moving the delay costs all that was learnt, so it stays while the echo is near its place."""
        best_samples = max(0, lag_samples - _MARGIN_SAMPLES)
        if not -100 < self._line.delay_samples - best_samples < 170 or self._idle_hops:
            self._start_over(best_samples)
        self._margin_samples = lag_samples - self._line.delay_samples
        self._cycles_without_echo = self._early_cycles = 0
        self._confirmations_due -= 1
        self._learning.confirm_echo()

    def _start_over(self, delay_samples: float) -> None:
        self._line.steer(delay_samples, self._tracker.drift)
        self._filter.forget()
        self._learning.start_over()

    def _echo_since_last_report(self) -> Echo:
        removed_power, left_power = max(0, self._removed_power), self._left_power
        self._removed_power = self._left_power = 0.0
        if self._early_cycles:
            early_ms = 1000 * self._early_samples / RATE_HZ
            return Echo(delay_ms=-round(early_ms, 1), problem=LATE_REFERENCE.format(early_ms=early_ms))
        if self._cycles_without_echo >= _REST_CYCLES and self._level.is_audible:
            return Echo(problem=NO_ECHO)
        reduction_db = round(10 * math.log10(1 + removed_power / left_power), 1) if left_power else None
        if (lag_samples := self._lag_samples) is None or not (self._sure or self._subtracting):
            return Echo(reduction_db=reduction_db)
        delay_ms, drift_ppm = 1000 * max(0, lag_samples) / RATE_HZ, 1e6 * self._tracker.drift
        return Echo(delay_ms=round(delay_ms, 1), drift_ppm=round(drift_ppm, 1), reduction_db=reduction_db)
