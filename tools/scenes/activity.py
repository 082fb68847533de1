"""Who talks when: boolean arrays `[talkers, ticks]`, at 100 ticks a second."""

from collections.abc import Sequence

import numpy as np

from tools.scenes.signals import TICKS_PER_S

Span = tuple[float, float]


def throughout(talkers: int, seconds: float) -> np.ndarray:
    """Everyone talks all the time; with 0 talkers, an empty room."""
    return np.ones((talkers, round(seconds * TICKS_PER_S)), bool)


def during(seconds: float, *spans_s: Span | list[Span]) -> np.ndarray:
    """One talker for each argument, which is a span `(start_s, end_s)` or a list of them."""
    talking = ~throughout(len(spans_s), seconds)
    for talker, spans in zip(talking, spans_s, strict=True):
        for start_s, end_s in np.reshape(spans, (-1, 2)):
            talker[round(start_s * TICKS_PER_S) : round(end_s * TICKS_PER_S)] = True
    return talking


def in_stages(counts: Sequence[int], stage_s: float = 6) -> np.ndarray:
    """`counts[i]` people talk at once in stage i."""
    stages = np.arange(max(counts))[:, None] < np.array(counts)
    return np.repeat(stages, round(stage_s * TICKS_PER_S), axis=1)


def taking_turns(talkers: int, seconds: float, seed: int = 0) -> np.ndarray:
    """Turns of 1.5 to 5 s that overlap a little or leave a short gap."""
    rng = np.random.default_rng(seed)
    turns: list[list[Span]] = [[] for _ in range(talkers)]
    start_s, who = 0.0, 0
    while start_s < seconds:
        end_s = start_s + rng.uniform(1.5, 5)
        turns[who].append((start_s, end_s))
        start_s = end_s + rng.uniform(-0.8, 0.4)
        who = (who + rng.integers(1, talkers)) % talkers
    return during(seconds, *turns)


def random_spells(rng: np.random.Generator, talkers: int, seconds: float) -> np.ndarray:
    """Spells of some seconds, in each of which a random set of people talk at once."""
    odds = np.array([0.1, 0.17, 0.23, 0.3, 0.2, 0.01])[: talkers + 1]
    talking = ~throughout(talkers, seconds)
    start = -rng.integers(200)
    while start < talking.shape[1]:
        end = start + rng.integers(400, 900)
        talking[rng.permutation(talkers)[: rng.choice(talkers + 1, p=odds / odds.sum())], max(start, 0) : end] = True
        start = end
    return talking


def random_conversation(rng: np.random.Generator, talkers: int, seconds: float) -> np.ndarray:
    """Turns that overlap a little or leave a gap, some no more than a word, and remarks from those who listen."""
    talking = ~throughout(talkers, seconds)
    start, who = rng.integers(100), 0
    while start < talking.shape[1]:
        end = start + (rng.integers(40, 150) if rng.random() < 0.25 else rng.integers(150, 600))
        talking[who, start:end] = True
        who = (who + rng.integers(1, max(talkers, 2))) % talkers
        if end - start > 250 and rng.random() < 0.35:
            remark = rng.integers(start + 50, end - 100)
            talking[rng.integers(talkers), remark : remark + rng.integers(40, 110)] = True
        start = max(start + 30, end + (rng.integers(100, 500) if rng.random() < 0.15 else rng.integers(-80, 70)))
    return talking


def with_pauses(rng: np.random.Generator, talking: np.ndarray) -> np.ndarray:
    """People stop for breath and thought."""
    talking = talking.copy()
    for ticks in talking:
        for start in rng.integers(len(ticks), size=rng.poisson(len(ticks) / 350)):
            ticks[start : start + rng.integers(20, 120)] = False
    return talking
