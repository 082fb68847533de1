"""Faults that show only in how a mic's sound agrees with the others'.

Agreement is never demanded for its own sake: sensor hiss and the far ends of a wide array agree with nothing. A mic is
suspect only when others prove that there is something to hear.
"""

from statistics import median

import numpy as np

from edge_bss.runtime.health.faults import Fault
from edge_bss.runtime.machine.kernel import Floats

_BAND = slice(8, 48)  # 125 to 750 Hz, where speech is strong and nearby mics are coherent.
# Two spans of its bass. Up to 400 Hz a compact array's mics are nearly in phase. An inverted one must be opposite up to
# 560 Hz, since a delay of 2 ms also looks like an inversion over the narrower span.
_UPRIGHT_AND_INVERTED = np.array([np.arange(40) < 18, np.arange(40) < 28], np.float32)
_MIN_FRAMES = 48

# Mean squared coherence. Unrelated signals give about 0.035 over a second.
_UNRELATED, _RELATED, _COHERENT = 0.08, 0.12, 0.4
# The standard deviation of the band's level over a second, in dB. Steady noise gives about 1.
_STEADY_DB, _LIVELY_DB, _SPEECH_DB = 1.6, 2.5, 5.0
# The mean cosine of the phase difference in the bass.
_OUT_OF_PHASE, _IN_PHASE = 0.35, 0.9
_LEVEL_GAP = 10  # As a ratio of powers.


class Agreement:
    """Compares the mics over one second of spectra `[frames, 2, mics, BINS]`."""

    def __init__(self, spectra: Floats, powers: list[float]) -> None:
        self._powers = powers
        self._enough = len(spectra) >= _MIN_FRAMES
        planes = spectra[::2, :, :, _BAND].transpose(1, 3, 2, 0)  # Neighbouring frames say the same.
        band = np.empty(planes.shape[1:], np.complex64)  # [bins, mics, frames]
        band.real, band.imag = planes
        conjugate = band.conj()
        cross = band @ conjugate.transpose(0, 2, 1)
        # Each bin counts alike, so a few lines of hum decide nothing. The floor hides the leakage around them.
        floor = np.array(powers, np.float32) * 0.1 + np.float32(1e-30)
        weights = 1 / (cross.real.diagonal(axis1=1, axis2=2) + floor)  # [bins, mics]
        scale = np.sqrt(weights)
        coherency = cross * (scale[:, :, None] * scale[:, None, :])
        magnitude = np.abs(coherency)
        self._coherence: list[list[float]] = np.square(magnitude).mean(0).tolist()
        real, total = (_UPRIGHT_AND_INVERTED @ part.reshape(len(part), -1) for part in (coherency.real, magnitude))
        upright, inverted = real / (total + 1e-9)
        self._in_phase: list[list[float]] = np.maximum(upright, -inverted).reshape(len(powers), -1).tolist()
        envelope = np.einsum("bmf,bm->mf", (band * conjugate).real, weights)
        self._spread_db: list[float] = (10 * np.log10(envelope + 1e-3).std(1)).tolist()

    def verdicts(self, mics: list[int], trusted: list[int]) -> dict[int, Fault | None]:
        """A fault, or None for "sound", for each of `mics` of which this second says anything.

        `trusted` are those that are not under suspicion already.
        """
        if not self._enough:
            return {}
        verdicts: dict[int, Fault | None] = {mic: None for mic in mics if self._link(mic, trusted) > _RELATED}
        lively = [mic for mic in mics if self._spread_db[mic] > _LIVELY_DB]
        if witnesses := self._coherent(lively):
            verdicts |= self._judge_by_speech(mics, witnesses)
        elif 2 * len(witnesses := self._coherent(mics)) > len(mics):
            verdicts |= dict.fromkeys(self._deaf_to_background(mics, witnesses), Fault.NOISE)
        elif all(self._link(mic, lively) < _UNRELATED for mic in mics) and self._speech_on_one(lively):
            verdicts |= {mic: Fault.NOISE for mic in mics if self._spread_db[mic] < _STEADY_DB}
        return verdicts

    def _link(self, mic: int, others: list[int]) -> float:
        return max((self._coherence[mic][other] for other in others if other != mic), default=0)

    def _coherent(self, mics: list[int]) -> list[int]:
        return [mic for mic in mics if self._link(mic, mics) > _COHERENT]

    def _judge_by_speech(self, mics: list[int], witnesses: list[int]) -> dict[int, Fault | None]:
        groups = [[other for other in witnesses if self._in_phase[mic][other] > _IN_PHASE] for mic in witnesses]
        core = max(groups, key=len)
        compact = len(core) >= 3 and 2 * len(core) > len(mics)
        verdicts: dict[int, Fault | None] = {}
        for mic in mics:
            link = self._link(mic, witnesses)
            astray = compact and max(self._in_phase[mic][other] for other in core) < _OUT_OF_PHASE
            if astray and (link > _RELATED or self._spread_db[mic] > _LIVELY_DB):
                verdicts[mic] = Fault.FOREIGN
            elif link < _UNRELATED:
                verdicts[mic] = Fault.NOISE
            elif link > _RELATED:
                verdicts[mic] = None
        return verdicts

    def _deaf_to_background(self, mics: list[int], witnesses: list[int]) -> list[int]:
        """A distant mic does not share the others' background either, but it hears one about as loud."""
        usual = median(self._powers[mic] for mic in witnesses)
        odd_level = [mic for mic in mics if not usual / _LEVEL_GAP < self._powers[mic] < usual * _LEVEL_GAP]
        steady = [mic for mic in odd_level if self._spread_db[mic] < _LIVELY_DB]
        return [mic for mic in steady if self._link(mic, witnesses) < _UNRELATED]

    def _speech_on_one(self, lively: list[int]) -> bool:
        return any(self._spread_db[mic] > _SPEECH_DB for mic in lively)
