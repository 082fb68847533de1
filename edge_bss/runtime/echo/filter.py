"""The echo filter's kernels, and the memory that they share."""

import math
from typing import NamedTuple

from edge_bss.dimensions import BINS, TINY
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.stream.stft import Spectra

TAPS = 20  # A hop apart: 320 ms.
REVIEW_FRAMES = 8


class Fit(NamedTuple):
    """How the filter did on the frames of one review."""

    heard_power: float
    error_power: float
    predicted_power: float
    reference_power: float
    residual_power: float  # The estimate of the echo in the error.
    lateness_samples: float  # Of the echo against the prediction.
    lateness_precision: float
    misfit: float  # About 0 if the error holds no echo that could be learnt, and up to 1 if it holds nothing else.


class LearntFilter(NamedTuple):
    shared: Snapshot
    adapt: Snapshot
    review: Snapshot
    least_variance: Floats


class EchoFilter:
    """Each hop, `cancel`. Then perhaps `adapt`; and `note` on every second hop, with a `review` after the last."""

    def __init__(self, mics: int, references: int, kernels: Kernels) -> None:
        self.shared = SharedBuffers()
        self._cancel, self._adapt, self._inflate, self._review = (
            Kernel(kernels[key], self.shared) for key in self.kernel_keys(mics, references)
        )
        history = self._cancel.inputs.history
        self._newest_real, self._newest_imaginary = history.re[:references], history.im[:references]
        # Memory views move overlapping data several times faster than NumPy does.
        flat, row = [plane.reshape(-1).data for plane in (history.re, history.im)], references * BINS
        self._shifts = [(plane[row:], plane[:-row]) for plane in flat]
        self.watch(0, [1 / mics] * mics)

    @staticmethod
    def kernel_keys(mics: int, references: int) -> list[KernelKey]:
        sizes = {"references": references, "taps": TAPS}
        return [
            KernelKey.of("echo.cancel.cancel", mics=mics, **sizes),
            KernelKey.of("echo.kalman.adapt", mics=mics, **sizes),
            KernelKey.of("echo.kalman.inflate", **sizes),
            KernelKey.of("echo.review.review", frames=REVIEW_FRAMES, **sizes),
        ]

    def watch(self, mic: int, mic_weights: list[float]) -> None:
        """Choose the mic that reviews judge by, and how much each one counts towards the talkers' power."""
        self._adapt.write(mic_weights=mic_weights)
        frames, heard, cancelled = self._review.inputs, self._cancel.inputs.heard, self._cancel.outputs
        self._notes = [
            (frames.heard.re, heard[0, mic]),
            (frames.heard.im, heard[1, mic]),
            (frames.echo.re, cancelled.predicted.re[mic]),
            (frames.echo.im, cancelled.predicted.im[mic]),
            (frames.envelope, cancelled.reference_envelope),
            (frames.echo_envelope, cancelled.echo_envelope),
        ]

    def cancel(self, spectra: Floats, references: Spectra) -> tuple[Floats, Floats]:
        """The echo-free spectra, and the power of the echo that is left in the first mic."""
        for older, newer in self._shifts:
            older[:] = newer
        self._newest_real[...], self._newest_imaginary[...] = references.real, references.imag
        cancelled = self._cancel(heard=spectra)
        return cancelled.echo_free, cancelled.residual

    def adapt(self) -> None:
        self._adapt()

    def note(self, age: int) -> None:
        """Keep this frame for the review, which will come after `age` more."""
        for frames, newest in self._notes:
            frames[age] = newest

    def review(self) -> Fit:
        sums = self._review()
        precision = float(sums.precision)
        return Fit(
            heard_power=float(sums.heard_power),
            error_power=float(sums.error_power),
            predicted_power=float(sums.predicted_power),
            reference_power=float(sums.reference_power),
            residual_power=float(sums.residual_power),
            lateness_samples=float(sums.turn) / (precision + TINY),
            lateness_precision=precision,
            misfit=float(sums.agreement) / math.sqrt(float(sums.gradient_power) * float(sums.remembered_power) + TINY),
        )

    def inflate(self, error_share: float, echo_share: float) -> None:
        """Take these shares of the last review's error and prediction for echo that is not known."""
        self._inflate(error_share=error_share, echo_share=echo_share)

    def scale(self, gain: float) -> None:
        weights = self._cancel.inputs.weights
        weights.re *= gain
        weights.im *= gain

    def expect_coupling(self, echo_over_reference: float) -> None:
        """No error is believed to be more than 60 dB under such an echo."""
        self._adapt.write(least_variance=min(1e-6 * echo_over_reference, 1 / TINY))

    def forget(self) -> None:
        self.shared.clear()
        for kernel in (self._cancel, self._adapt, self._review):
            kernel.reset()

    def hand_over(self) -> LearntFilter:
        shared = self.shared.snapshot("weights", "low_covariance", "high_covariance", "unlearnt", "unmodelled")
        least_variance = self._adapt.inputs.least_variance.copy()
        return LearntFilter(shared, self._adapt.snapshot(), self._review.snapshot(), least_variance)

    def take_back(self, learnt: LearntFilter) -> None:
        self.shared.restore(learnt.shared)
        self._adapt.restore(learnt.adapt)
        self._review.restore(learnt.review)
        self._adapt.write(least_variance=learnt.least_variance)
