"""What the separator's network is told of each class, once a second."""

from math import log1p

import numpy as np

from edge_bss.dimensions import SECOND_SLOTS
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stages import Findings

LONGEST_S = 20  # A model gets no better after this.
KNOWN_S, EXPECTED = 4, (0.7, 0.25)
MOST_MICS = 4  # More say the same, more clearly.


def traits_of(heard_s: list[int], live: Floats, findings: Findings | None = None, *, expectant: bool = False) -> Floats:
    """`[classes, TRAITS]`, from how long each channel's model has been learnt: 0 if there is none.

    Without `findings`, anyone who has a model may be the first to speak.

    Most who fall silent in a short training scene stay so, but in life they answer. `expectant` says so of those who
    are well known, which is worth 4 dB in a conversation.
    """
    if findings:
        counted = {
            channel: (talker.presence, talker.speaking[-SECOND_SLOTS // 2 :].mean())
            for channel, talker in findings.counted.items()
        }
        uncounted = sum(talker.presence for talker in findings.heard) - len(counted)
        speech = findings.speech.likelihood
    else:
        counted = {channel: (1, 0.5) for channel, seconds in enumerate(heard_s) if seconds}
        uncounted, speech = 0, 1 if counted else 0.5
    own = []
    for channel, seconds in enumerate(heard_s):
        presence, speaking = counted.get(channel, EXPECTED if expectant and seconds >= KNOWN_S else (0, 0))
        own.append((seconds > 0, 0, 0, log1p(min(seconds, LONGEST_S)) - 2, 2 * presence - 1, 2 * speaking))
    stranger, rest = (1, 1, 0, 0, 2 * uncounted, 0), (1, 0, 1, 0, 0, 0)
    common = (4 / min(live.sum(), MOST_MICS) - 1, len(counted) - 1, 2 * speech - 1)
    return np.array([(*traits, *common) for traits in (*own, stranger, rest)], np.float32)
