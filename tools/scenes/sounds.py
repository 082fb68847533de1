"""Dry mono sounds at 16 kHz: speech, music, a fan and clatter."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.signal import butter, lfilter, sosfilt

RATE = 16_000
VOICES = Path(__file__).parent / "voices"


def voices(folder=None):
    """The speech files in a folder, one talker each; by default the five synthetic ones."""
    return sorted(path for path in Path(folder or VOICES).rglob("*") if path.suffix in {".flac", ".wav", ".ogg"})


@cache
def continuous_speech(path):
    """The recording without rumble, and with every pause shortened to 0.25 s."""
    recording, rate = soundfile.read(path, always_2d=True)
    speech = soxr.resample(recording[:, 0], rate, RATE)
    speech = sosfilt(butter(4, 70, "high", fs=RATE, output="sos"), speech).astype(np.float32)
    frame = RATE // 100
    frames = speech[: len(speech) // frame * frame].reshape(-1, frame)
    power = (frames**2).mean(1)
    loud = power > np.percentile(power, 95) * 10**-2.5
    return frames[np.convolve(loud, np.ones(25), "same") > 0].ravel()


def looped(rng, sound, samples):
    """`samples` of the sound, from a random start."""
    return np.resize(np.roll(sound, -rng.integers(len(sound)), axis=0), (samples, *sound.shape[1:]))


def fan(seconds, seed=0):
    """Steady rushing air with the harmonics of a blade."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(seconds * RATE)) / RATE
    air = lfilter([1], [1, -0.85], rng.standard_normal(len(time_s)))
    blade_hz = rng.uniform(90, 160)
    whine = sum(np.sin(2 * np.pi * (blade_hz * k * time_s + rng.random())) / k for k in range(1, 6))
    return _unit(air + 0.5 * whine)


def music(seconds, seed=0):
    """Plucked chords over a hi-hat, four beats a second."""
    rng = np.random.default_rng(seed)
    beat = RATE // 4
    time_s = np.arange(3 * beat) / RATE
    harmonics = np.arange(1, 7)[:, None]
    sound = np.zeros(round(seconds * RATE) + len(time_s))
    for start in range(0, round(seconds * RATE), beat):
        pitches_hz = 110 * 2 ** (rng.choice([0, 3, 5, 7, 10], 3) / 12 + np.arange(3))
        chord = sum((np.sin(2 * np.pi * hz * harmonics * time_s) / harmonics).sum(0) for hz in pitches_hz)
        hat = rng.standard_normal(len(time_s)) * np.exp(-30 * time_s)
        sound[start : start + len(time_s)] += chord * np.exp(-6 * time_s) + 0.7 * hat
    return _unit(sound[: round(seconds * RATE)])


def clatter(seconds, seed=0):
    """Crockery: about three ringing knocks a second, of very different strengths."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(RATE // 4) / RATE
    sound = np.zeros(round(seconds * RATE) + len(time_s))
    for start in rng.integers(0, round(seconds * RATE), round(3 * seconds) + 1):
        modes_hz, decays = rng.uniform(900, 7000, (6, 1)), rng.uniform(20, 90, (6, 1))
        ring = (np.sin(2 * np.pi * modes_hz * time_s) * np.exp(-decays * time_s)).sum(0)
        knock = 3 * rng.standard_normal(len(time_s)) * np.exp(-200 * time_s)
        sound[start : start + len(time_s)] += 10 ** rng.uniform(-1, 0) * (ring + knock)
    return _unit(sound[: round(seconds * RATE)])


def _unit(sound):
    return (sound / sound.std()).astype(np.float32)
