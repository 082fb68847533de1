"""Keeps the mics' samples at the input's own rate for the health check, since resampling rounds off flat tops."""

import numpy as np

from edge_bss.dimensions import HOP_SAMPLES, RATE_HZ
from edge_bss.runtime.machine.kernel import Floats


class CapturedSeconds:
    def __init__(self, mics: int, rate: int) -> None:
        self._mics, self._rate = mics, rate
        # A second ends on a hop, up to half of one early, so only this much of it is sure to have arrived.
        self._sure_samples = rate * (RATE_HZ - HOP_SAMPLES) // RATE_HZ
        self._seconds = [np.empty((mics, rate), np.float32)]
        self._filled = 0
        self._taken = False  # The oldest second stays until the next `take`, as it may still be filling.

    def add(self, block: Floats) -> None:
        """`[samples, channels]`, with the mics first."""
        while len(block):
            part, block = block[: self._rate - self._filled], block[self._rate - self._filled :]
            self._seconds[-1][:, self._filled : self._filled + len(part)] = part[:, : self._mics].T
            self._filled = (self._filled + len(part)) % self._rate
            if not self._filled:
                self._seconds.append(np.empty((self._mics, self._rate), np.float32))

    def take(self) -> Floats:
        """The oldest second not yet taken, as `[mics, samples]`. Call it once at the end of each second."""
        self._seconds = self._seconds[self._taken :]
        self._taken = True
        return self._seconds[0][:, : self._sure_samples]
