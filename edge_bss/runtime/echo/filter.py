"""The echo filter's kernels, and the memory that they share."""

import math
from typing import NamedTuple

from edge_bss.dimensions import BINS
from edge_bss.runtime.machine.kernel import Buffer, Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.stream.stft import Spectra

TAPS = 20  # A hop apart: 320 ms.
REVIEW_FRAMES = 8
_TINY = 1e-30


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


class EchoFilter:
    """Each hop, `cancel`. Then perhaps `adapt`; and `note` on every second hop, with a `review` after the last."""

    def __init__(self, mics: int, references: int, kernels: Kernels) -> None:
        cancel, adapt, loosen, review = (kernels[key] for key in self.kernel_keys(mics, references))
        frame = [Buffer(shape) for shape in cancel.input_shapes[:5]]
        weights, history, spectra = frame[:2], frame[2:4], frame[4]
        predicted = [Buffer((mics, BINS)) for _ in range(2)]
        unlearnt, unmodelled, *envelopes = (Buffer((BINS,)) for _ in range(4))
        *covariances, powers = map(Buffer, loosen.input_shapes[:-1])
        learnt = [*weights, *covariances, unlearnt]
        self._cancel = Kernel(cancel, [*frame, unlearnt, unmodelled, *envelopes], [*predicted, *envelopes])
        self._adapt = Kernel(adapt, [*frame, *predicted, envelopes[0], *covariances], learnt)
        self._loosen = Kernel(loosen, [*covariances, powers], covariances)
        self._review = Kernel(review, [*history, unlearnt], [unmodelled, powers])
        self._weights = [plane.array for plane in weights]
        self.covariances = [band.array for band in covariances]
        self._forgettable = [buffer.array for buffer in (*learnt, *history, unmodelled, *envelopes)]
        self._newest_real, self._newest_imaginary = (plane.array[:references] for plane in history)
        # Memory views move overlapping data several times faster than NumPy does.
        flat, row = [plane.array.reshape(-1).data for plane in history], references * BINS
        self._shifts = [(plane[row:], plane[:-row]) for plane in flat]
        self._spectra = spectra.array
        self._floor, self._mic_weights = self._adapt.inputs[-2:]
        self._results = self._cancel.outputs[-2], self._cancel.outputs[-1]
        self.listen(0, [1 / mics] * mics)

    @staticmethod
    def kernel_keys(mics: int, references: int) -> list[KernelKey]:
        sizes = {"references": references, "taps": TAPS}
        return [
            KernelKey.of("echo.cancel.cancel", mics=mics, **sizes),
            KernelKey.of("echo.kalman.adapt", mics=mics, **sizes),
            KernelKey.of("echo.kalman.loosen", **sizes),
            KernelKey.of("echo.review.review", frames=REVIEW_FRAMES, **sizes),
        ]

    def listen(self, mic: int, mic_weights: list[float]) -> None:
        """Choose the mic that reviews judge by, and how much each one counts towards the talkers' power."""
        self._mic_weights[:] = mic_weights
        echo_re, echo_im, *envelopes = self._cancel.outputs[:4]
        noted = [*self._spectra[:, mic], echo_re[mic], echo_im[mic], *envelopes]
        self._notes = list(zip(self._review.inputs[3:], noted, strict=True))

    def cancel(self, spectra: Floats, references: Spectra) -> tuple[Floats, Floats]:
        """The echo-free spectra, and the power of the echo that is left in the first mic."""
        for older, newer in self._shifts:
            older[:] = newer
        self._newest_real[...], self._newest_imaginary[...] = references.real, references.imag
        self._spectra[...] = spectra
        self._cancel()
        return self._results

    def adapt(self) -> None:
        self._adapt()

    def note(self, age: int) -> None:
        """Keep this frame for the review, which will come after `age` more."""
        for frames, newest in self._notes:
            frames[age] = newest

    def review(self) -> Fit:
        *powers, turn, precision, agreement, power, power_before = self._review()[2].tolist()
        misfit = agreement / math.sqrt(power * power_before + _TINY)
        return Fit._make([*powers, turn / (precision + _TINY), precision, misfit])

    def loosen(self, error_share: float, echo_share: float) -> None:
        """Take these shares of the last review's error and prediction for echo that is not known."""
        self._loosen.inputs[-1][:] = error_share, echo_share
        self._loosen()

    def scale(self, gain: float) -> None:
        for plane in self._weights:
            plane *= gain

    def expect_coupling(self, echo_over_reference: float) -> None:
        """No error is believed to be more than 60 dB under such an echo."""
        self._floor[:] = min(1e-6 * echo_over_reference, 1 / _TINY)

    def forget(self) -> None:
        for part in self._forgettable:
            part[...] = 0
        for kernel in (self._cancel, self._adapt, self._review):
            kernel.reset()
