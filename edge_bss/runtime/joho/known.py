"""H, which takes the known sources out of the mics."""

from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import BINS
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels, SharedBuffers, Snapshot
from edge_bss.runtime.stream.stages import Hop

TAPS = 16  # A hop apart: 256 ms.
BLOCK_HOPS = 8  # H and W take a step this often, on every second frame.


class LearntCanceller(NamedTuple):
    canceller: Snapshot
    progress: Snapshot


class KnownSources:
    """The processor's canceller aligns the references and says whether they are heard. Its filter is not used."""

    def __init__(self, mics: int, references: int, kernels: Kernels) -> None:
        self._shared, self._references = SharedBuffers(), references
        self._cancel, self._adapt = (Kernel(kernels[key], self._shared) for key in self.kernel_keys(mics, references))
        self._history = self._cancel.inputs.history
        self._cancelled_hops = 0  # In a row.
        self.write = self._adapt.write
        self.write(live=1)

    @staticmethod
    def kernel_keys(mics: int, references: int) -> list[KernelKey]:
        sizes = {"mics": mics, "references": references, "taps": TAPS, "hops": BLOCK_HOPS}
        return [KernelKey.of("joho.echo.cancel", **sizes), KernelKey.of("joho.echo.adapt", **sizes)]

    def cancel(self, hop: Hop) -> Floats:
        """The mics' spectra less the echo."""
        references, newest = self._references, hop.reference_spectra[:, :BINS]
        for plane, part in ((self._history.re, newest.real), (self._history.im, newest.imag)):
            plane[references:] = plane[:-references]
            plane[:references] = 0 if hop.reference_frames is None else part
        if hop.echo_free is hop.spectra:
            self._cancelled_hops = 0
            return hop.spectra
        cancelled = self._cancel(spectra=hop.spectra)
        self._cancelled_hops += 1
        age, block = -self._cancelled_hops % BLOCK_HOPS, self._adapt.inputs
        if age % 2 == 0:
            block.spectra[:, :, age // 2], block.errors[:, :, age // 2] = hop.spectra, cancelled.errors
        if age == 0:
            self._adapt()
        echo_free: Floats = cancelled.echo_free
        return echo_free

    def direct_tap(self) -> slice:
        """The lags of the loudspeakers' direct sound, which the alignment puts in the first tap or the second."""
        taps = (slice(0, self._references), slice(self._references, 2 * self._references))
        return max(taps, key=lambda lags: float(np.square(self.paths(lags)).sum()))

    def paths(self, lags: slice) -> tuple[Floats, Floats]:
        """These columns of H: the real plane, and the imaginary one."""
        canceller = self._cancel.inputs.canceller
        return canceller.re[:, lags], canceller.im[:, lags]

    def frames(self, lags: slice) -> tuple[Floats, Floats]:
        """What they multiply."""
        return self._history.re[lags], self._history.im[lags]

    def hand_over(self) -> LearntCanceller:
        return LearntCanceller(self._shared.snapshot("canceller"), self._adapt.snapshot())

    def take_back(self, learnt: LearntCanceller) -> None:
        self._shared.restore(learnt.canceller)
        self._adapt.restore(learnt.progress)
