"""Made-up household sounds: the sound font's effects and percussion, alarms, chimes and clatter."""

import numpy as np
from scipy import signal

from tools.training.material.synth import RATE, Audio, Note, Part, play

EFFECTS_KIT = 56
LAUGH, SCREAM = 52, 53
# The kit and key of each one-shot sound.
HITS = [(EFFECTS_KIT, key) for key in range(39, 85) if key not in (LAUGH, SCREAM)]
HITS += [(0, key) for key in (37, 39, 53, 54, 56, 58, 67, 69, 71, 73, 74, 75, 76, 78, 79, 80, 81, 83, 84, 85)]


def hit(rng: np.random.Generator, kit: int, key: int) -> Audio:
    return play(rng, [Part(kit, [Note(0, 3, key, 110)], drums=True)], 4)


def alarm(rng: np.random.Generator) -> Audio:
    """A few beeps, rings or chirps, repeated like a timer's or a telephone's."""
    program, lowest = [(80, 72), (79, 76), (81, 66), (124, 54), (124, 60), (123, 54), (78, 76)][rng.integers(7)]
    pitches = np.resize(lowest + rng.integers(0, 18, rng.integers(1, 3)), rng.integers(1, 6))
    gap, held = rng.uniform(0.08, 0.6), rng.uniform(0.4, 0.95)
    starts = np.arange(0, 4, gap * len(pitches) + rng.uniform(0, 1.2))
    notes = [Note(at + gap * i, gap * held, int(pitch), 110) for at in starts for i, pitch in enumerate(pitches)]
    return play(rng, [Part(program, notes)], 5)


def chime(rng: np.random.Generator) -> Audio:
    """A doorbell or a notification."""
    gap = rng.uniform(0.08, 0.7)
    notes = [Note(gap * i, 1.5, int(rng.integers(62, 92)), 110) for i in range(rng.integers(1, 5))]
    return play(rng, [Part(int(rng.choice([8, 9, 11, 12, 14, 98, 112, 113])), notes)], 4)


def clatter(rng: np.random.Generator) -> Audio:
    """A few hard objects, from dull keys to ringing glass, that are struck and bounce."""
    times, sound = np.arange(RATE) / RATE, np.zeros(5 * RATE)
    ring, lowest = np.exp(rng.uniform(np.log(0.004), np.log(0.2))), rng.uniform(200, 2500)
    for _ in range(rng.integers(2, 6)):
        hertz, decays = rng.uniform(lowest, 7800, (8, 1)), ring * rng.uniform(0.2, 1, (8, 1))
        modes = rng.normal(size=8) @ (np.sin(2 * np.pi * hertz * times) * np.exp(-times / decays))
        strike = modes + rng.normal(0, 2, RATE) * np.exp(-times / rng.uniform(0.001, 0.01))
        impacts = np.zeros(4 * RATE)
        for start in rng.uniform(0, 3, rng.integers(1, 6)):
            bounces = 0.6 ** np.arange(rng.integers(1, 6))
            impacts[((start + rng.uniform(0.03, 0.3) * bounces.cumsum()) * RATE).astype(int)] = rng.random() * bounces
        sound[:-1] += signal.oaconvolve(impacts, strike)
    return sound
