"""Notices a mic on the reference channel, as when a driver rotates the channels."""

import numpy as np

from edge_bss.dimensions import FRAME_SAMPLES
from edge_bss.runtime.health.faults import Doubles, correlation
from edge_bss.runtime.machine.kernel import Floats

_BASS = slice(4, 40)  # 60 to 625 Hz, in which nearby mics move together.
_KEPT = 0.8  # Of what earlier seconds showed.


class RotationWatch:
    """A misplaced reference moves with the mics, sample for sample, and some mic does not.

    Playback reaches the mics late, so a true reference follows them far less closely than they follow each other.
    """

    def __init__(self, mics: int, references: int) -> None:
        self._mics = mics
        self._plain, self._whitened = np.zeros((2, mics + references, mics + references))

    def is_rotated(self, samples: Floats, covariance: Doubles, a_mic_is_none: bool) -> bool:
        """After one more second of `[channels, samples]`."""
        if self._mics < 3:
            return False
        self._plain = _KEPT * self._plain + correlation(covariance)
        self._whitened *= _KEPT
        if not self._looks_rotated(self._plain, a_mic_is_none):
            return False
        # A chime follows its own echo closely at any delay, so the likeness must also hold at every frequency.
        self._whitened += _whitened_correlation(samples)
        return self._looks_rotated(self._whitened, a_mic_is_none, least=0.35)

    def _looks_rotated(self, covariance: Doubles, a_mic_is_none: bool, least: float = 0.5) -> bool:
        mics = self._mics
        likeness = np.abs(correlation(covariance)[:, :mics])
        np.fill_diagonal(likeness, 0)
        to_most_mics = np.sort(likeness)[:, (mics + 1) // 2].tolist()
        best_reference, of_mics = max(to_most_mics[mics:]), to_most_mics[:mics]
        like_a_mic = best_reference > max(least, 0.8 * sorted(of_mics)[mics // 2])
        return bool(like_a_mic and (a_mic_is_none or min(of_mics) < best_reference - 0.3))


def _whitened_correlation(samples: Floats) -> Doubles:
    """In the bass, with every frame and every bin counting alike."""
    frames = samples[:, : samples.shape[1] // FRAME_SAMPLES * FRAME_SAMPLES].reshape(len(samples), -1, FRAME_SAMPLES)
    spectra = np.fft.rfft(frames * np.hanning(FRAME_SAMPLES))[:, :, _BASS].reshape(len(samples), -1)
    phases = spectra / (np.abs(spectra) + 1e-30)
    return correlation((phases @ phases.conj().T).real)
