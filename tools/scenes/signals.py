"""The units of every scene, and the small pieces that its sounds are made of."""

import numpy as np
import soxr
from scipy.ndimage import uniform_filter1d

RATE = 16_000
TICKS_PER_S = 100  # Who talks when is kept in ticks.
TICK = RATE // TICKS_PER_S
TALKER_RMS = 0.02  # Levels are in dB over this.
COLOUR_OCTAVES = np.linspace(-4, 3, 12)  # From 1 kHz. A colour is a complex logarithmic gain at each of these.
COLOURLESS = np.zeros(len(COLOUR_OCTAVES))
NEPERS_PER_DB = np.log(10) / 20


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


def white(rng: np.random.Generator, samples: int) -> np.ndarray:
    return (rng.random(samples, np.float32) - 0.5) * np.float32(12**0.5)


def wander(rng: np.random.Generator, ticks: int, changes_per_s: float) -> np.ndarray:
    """A slow random curve of about unit spread."""
    knots = rng.standard_normal(int(ticks / TICKS_PER_S * changes_per_s) + 2)
    return np.interp(np.linspace(0, len(knots) - 1, ticks), np.arange(len(knots)), knots).astype(np.float32)


def by_sample(by_tick: np.ndarray, samples: int | None = None) -> np.ndarray:
    """A gain for each tick as one for each sample, without steps."""
    return uniform_filter1d(np.repeat(by_tick.astype(np.float32), TICK), TICK)[:samples]


def swell(rng: np.random.Generator, samples: int, depth: float, changes_per_s: float) -> np.ndarray:
    """A gain that wanders by about `depth` nepers."""
    return by_sample(np.exp(depth * wander(rng, -(-samples // TICK), changes_per_s)), samples)


def tick_powers(sound: np.ndarray) -> np.ndarray:
    return np.square(sound[: len(sound) // TICK * TICK]).reshape(-1, TICK).mean(1)


def colour(rng: np.random.Generator, slope_db_per_octave: float, ripple_db: float) -> np.ndarray:
    return NEPERS_PER_DB * (slope_db_per_octave * COLOUR_OCTAVES + rng.normal(0, ripple_db, len(COLOUR_OCTAVES)))


def gains_of(colours: np.ndarray, bins: int) -> np.ndarray:
    """`[rows, bins]` of a real FFT."""
    octaves = np.log2(np.linspace(0, RATE / 2, bins).clip(60) / 1000)
    return np.array([np.interp(octaves, COLOUR_OCTAVES, np.exp(row)) for row in np.atleast_2d(colours)], np.complex64)


def at_level(sound: np.ndarray, level_db: float) -> np.ndarray:
    return (sound * (TALKER_RMS * 10 ** (level_db / 20) / (sound.std() + 1e-20))).astype(np.float32)


def looped(rng: np.random.Generator, sound: np.ndarray, samples: int) -> np.ndarray:
    """`samples` of the sound, from a random start."""
    start = rng.integers(len(sound))
    return np.resize(
        np.concatenate([sound[start : start + samples], sound[:start][:samples]]), (samples, *sound.shape[1:])
    )


def sped_up(sound: np.ndarray, speed: float) -> np.ndarray:
    """As on a tape: higher in pitch too."""
    return soxr.resample(sound, round(RATE * speed, -2), RATE, "MQ")
