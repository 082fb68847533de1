"""What the separator's network is told of each class, once a second."""

from math import log1p

import numpy as np

from edge_bss.dimensions import SECOND_SLOTS
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stages import Findings, Heard

LONGEST_S = 20  # A model gets no better after this.
MOST_MICS = 4  # More say the same, more clearly.


def traits_of(heard_s: list[int], live: Floats, findings: Findings | None = None) -> Floats:
    """`[classes, TRAITS]`, from how long each channel's model has been learnt: 0 if there is none.

    Without `findings`, anyone may be the first to speak.
    """
    counted: dict[int, Heard] = findings.counted if findings else {}
    talkers = [
        (
            seconds > 0,
            0,
            0,
            log1p(min(seconds, LONGEST_S)) - 2,
            2 * counted[channel].presence - 1 if channel in counted else -1,
            2 * counted[channel].speaking[-SECOND_SLOTS // 2 :].mean() if channel in counted else 0,
        )
        for channel, seconds in enumerate(heard_s)
    ]
    uncounted = sum(talker.presence for talker in findings.heard) - len(counted) if findings else 0
    others = [(1, 1, 0, 0, 2 * uncounted, 0), (1, 0, 1, 0, 0, 0)]
    common = (
        4 / min(max(live.sum(), 1), MOST_MICS) - 1,
        len(counted) - 1,
        2 * findings.speech.likelihood - 1 if findings else 0,
    )
    return np.array([(*own, *common) for own in (*talkers, *others)], np.float32)
