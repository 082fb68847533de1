"""Makes a piece of music freer and more like speech, so that telling the two apart cannot rest on a steady pitch."""

import numpy as np

from tools.scenes.signals import RATE, TICK, log_uniform, swell, tick_powers, wander

GRAIN, SEARCH = 2 * TICK, 100  # In samples.


def _warped(rng: np.random.Generator, sound: np.ndarray, depth: float, changes_per_s: float) -> np.ndarray:
    """With a speed, and so a pitch, that wanders by about the share `depth`."""
    speeds = np.repeat(1 + depth * wander(rng, len(sound) // TICK + 1, changes_per_s), TICK)[: len(sound)]
    return np.interp(speeds.cumsum(dtype=float) % len(sound), np.arange(len(sound)), sound).astype(np.float32)


def performed(rng: np.random.Generator, music: np.ndarray) -> np.ndarray:
    """By several players who are not quite together, with slides, or with strong accents."""
    if rng.random() < 0.35:
        music = sum(_warped(rng, music, log_uniform(rng, 0.002, 0.012), 12) for _ in range(rng.integers(2, 5)))
    if rng.random() < 0.3:
        music = _warped(rng, music, log_uniform(rng, 0.008, 0.05), log_uniform(rng, 3, 14))
    if rng.random() < 0.35:
        music = music * swell(rng, len(music), rng.uniform(0.3, 1), log_uniform(rng, 1, 10))
    return music


def drawled(rng: np.random.Generator, speech: np.ndarray) -> np.ndarray:
    """As long as the speech, with its vowels held as in a song, by WSOLA (Verhelst and Roelands, 1993)."""
    power = tick_powers(speech)
    holds = 1 + log_uniform(rng, 1.5, 6) * np.exp(0.5 * wander(rng, len(power), 5)) * (power > np.median(power))
    ticks = np.interp(np.arange(len(power) - 3), holds.cumsum(), np.arange(len(power)))
    window, sung, start = np.hanning(GRAIN + 1)[:-1].astype(np.float32), np.zeros_like(speech), 0
    for index, wanted in enumerate((ticks * TICK).astype(int).clip(0, len(speech) - RATE // 10)):
        follows = speech[start + TICK : start + TICK + GRAIN]
        start = wanted + np.correlate(speech[wanted : wanted + GRAIN + 2 * SEARCH], follows).argmax()
        sung[index * TICK : index * TICK + GRAIN] += window * speech[start : start + GRAIN]
    return sung
