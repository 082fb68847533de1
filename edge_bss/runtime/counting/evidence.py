"""What a count is decided from. The daemon stores it flat, so that calibration can decide it again."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from edge_bss.dimensions import BINS, FRAME_SAMPLES, MAX_TALKERS, RATE_HZ, SAWADA_BINS
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stages import Heard

SAWADA_HZ = (np.arange(BINS, dtype=np.float32) * RATE_HZ / FRAME_SAMPLES)[SAWADA_BINS]

# What 0.1.0 stored ends before the talkers' powers and correlations. With these, its talkers pass both tests.
_UNTESTED = np.repeat(np.array([1, 0], np.float32), MAX_TALKERS)


class Evidence(NamedTuple):
    """If there are N talkers, they are the first N candidates."""

    probabilities: Floats  # Of 0 to 4 talkers.
    talker_snrs_db: Floats  # How far each candidate is above the background.
    live_mics: Floats  # [1]
    powers: Floats  # Sawada's, `[components, bins]`, as are the correlations.
    correlations: Floats
    talker_powers: Floats  # The same, pooled for each candidate.
    talker_correlations: Floats

    @staticmethod
    def of(heard: Sequence[Heard], live: Floats, components: SimpleNamespace) -> "Evidence":
        rows = [(talker.presence, talker.snr_db, talker.power, talker.correlation) for talker in heard]
        presences, snrs_db, powers, correlations = np.array(
            (rows + [(0, 0, 0, 0)] * MAX_TALKERS)[:MAX_TALKERS], np.float32
        ).T
        probabilities = -np.diff(presences, prepend=np.float32(1), append=np.float32(0))
        return Evidence(
            probabilities,
            snrs_db,
            live.sum(keepdims=True),
            components.powers,
            components.correlations,
            powers,
            correlations,
        )

    @staticmethod
    def read(flat: Floats, mics: int) -> "Evidence":
        per_bin = mics * len(SAWADA_HZ)
        ends = np.cumsum([MAX_TALKERS + 1, MAX_TALKERS, 1, per_bin, per_bin, MAX_TALKERS]).tolist()
        if len(flat) == ends[-2]:
            flat = np.concatenate([flat, _UNTESTED])
        parts = Evidence(*(flat[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)))
        return parts._replace(powers=parts.powers.reshape(mics, -1), correlations=parts.correlations.reshape(mics, -1))

    def flat(self) -> Floats:
        return np.concatenate(self, axis=None)
