"""What the echo stage concludes from levels alone: whether the reference plays, and which mics are sound."""

import statistics

import numpy as np

from edge_bss.dimensions import HOP_SAMPLES, SILENT_POWER
from edge_bss.runtime.machine.kernel import Floats

_VOICE_BINS = slice(0, 128)


class ReferenceLevel:
    """Judges each hop of the reference by its own past, so that any gain will do."""

    def __init__(self) -> None:
        self.silent_hops = 1 << 30  # For how long it has been 50 dB under its loud passages.
        self.rose = False  # Whether this hop is 10 dB over the last few seconds.
        self._loud_energy = SILENT_POWER
        self._peak_energy = 0.0

    def update(self, hop: Floats) -> None:
        energy = float(np.vdot(hop, hop))
        # The loud level rises slowly, so that a click cannot make what follows pass for silence.
        self._loud_energy = max(SILENT_POWER, 0.9995 * self._loud_energy, min(energy, 1.05 * self._loud_energy))
        self.silent_hops = 0 if energy > 1e-5 * self._loud_energy else self.silent_hops + 1
        self.rose = energy > 10 * self._peak_energy
        self._peak_energy = max(energy, 0.99 * self._peak_energy)

    @property
    def is_audible(self) -> bool:
        """Over -50 dBFS, and so more than the hiss of an idle line. This only decides what is reported."""
        return self._peak_energy > 1e-5 * HOP_SAMPLES


def choose_mics(spectra: Floats, watched: int) -> tuple[int, list[float]]:
    """A mic of ordinary level, `watched` if it is one, and weights that keep a roaring mic from spoiling the rest."""
    powers: list[float] = np.square(spectra[:, :, _VOICE_BINS]).sum((0, 2)).tolist()
    usual = statistics.median_high(powers)
    if not usual / 10 <= powers[watched] <= usual * 10:
        watched = powers.index(usual)
    return watched, [(1 if power <= 4 * usual else usual / power) / len(powers) for power in powers]
