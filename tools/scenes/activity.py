"""Who talks when: boolean arrays `[talkers, ticks]`, at 100 ticks a second."""

import numpy as np

TICKS_PER_S = 100


def throughout(talkers, seconds):
    """Everyone talks all the time; with 0 talkers, an empty room."""
    return np.ones((talkers, round(seconds * TICKS_PER_S)), bool)


def during(seconds, *spans_s):
    """One talker for each argument, which is a span `(start_s, end_s)` or a list of them."""
    talking = ~throughout(len(spans_s), seconds)
    for talker, spans in zip(talking, spans_s, strict=True):
        for start_s, end_s in np.reshape(spans, (-1, 2)):
            talker[round(start_s * TICKS_PER_S) : round(end_s * TICKS_PER_S)] = True
    return talking


def in_stages(counts, stage_s=6):
    """`counts[i]` people talk at once in stage i."""
    stages = np.arange(max(counts))[:, None] < np.array(counts)
    return np.repeat(stages, round(stage_s * TICKS_PER_S), axis=1)


def taking_turns(talkers, seconds, seed=0):
    """Turns of 1.5 to 5 s that overlap a little or leave a short gap."""
    rng = np.random.default_rng(seed)
    turns = [[] for _ in range(talkers)]
    start_s, who = 0.0, 0
    while start_s < seconds:
        end_s = start_s + rng.uniform(1.5, 5)
        turns[who].append((start_s, end_s))
        start_s = end_s + rng.uniform(-0.8, 0.4)
        who = (who + rng.integers(1, talkers)) % talkers
    return during(seconds, *turns)
