"""Synthetic dry sounds that are no talkers, in mono."""

import numpy as np
from scipy import fft
from scipy.signal import lfilter

from tools.scenes.signals import RATE, log_uniform, swell, white


def machine(rng: np.random.Generator, samples: int) -> np.ndarray:
    """A fan, a motor or mains hum: noise and steady tones, perhaps throbbing, rattling or drifting."""
    sound = white(rng, samples) * log_uniform(rng, 0.05, 1)
    if rng.random() < 0.6:
        spectrum = np.zeros(RATE // 2 + 1, np.complex64)
        pitch_hz = rng.choice([50, 60, int(log_uniform(rng, 25, 500))])
        tones = np.r_[pitch_hz * np.arange(1, rng.integers(2, 16)), rng.integers(100, 6000, rng.integers(4))]
        spectrum[tones] = rng.lognormal(0, 1, len(tones)) * np.exp(2j * np.pi * rng.random(len(tones)))
        cycle = fft.irfft(spectrum)
        sound += np.resize(cycle / cycle.std(), samples) * log_uniform(rng, 0.1, 1)
    if rng.random() < 0.4:
        phase = np.arange(samples, dtype=np.float32) * np.float32(2 * np.pi * log_uniform(rng, 0.7, 25) / RATE)
        sound *= np.exp(np.float32(rng.uniform(0, 0.9)) * np.sin(phase))
    return sound * swell(rng, samples, log_uniform(rng, 0.02, 0.5), log_uniform(rng, 0.3, 5))


def knock(rng: np.random.Generator) -> np.ndarray:
    """A click, a thump, or the ring of a plate or a glass."""
    ring_s = log_uniform(rng, 0.004, 0.25)
    time_s = np.arange(int(min(5 * ring_s + 0.03, 0.7) * RATE), dtype=np.float32) / RATE
    modes = rng.integers(2, 10)
    lowest_hz = log_uniform(rng, 80, 3000)
    pitches_hz = np.exp(rng.uniform(np.log(lowest_hz), np.log(7800), (modes, 1))).astype(np.float32)
    decays_s = (ring_s * rng.uniform(0.2, 1, (modes, 1))).astype(np.float32)
    rings = rng.lognormal(0, 0.8, modes) @ (np.sin(2 * np.pi * pitches_hz * time_s) * np.exp(-time_s / decays_s))
    burst = lfilter([1], [1, rng.uniform(-0.97, 0.5)], white(rng, len(time_s)))
    burst *= np.exp(-time_s / log_uniform(rng, 0.001, 0.04))
    return rings / np.abs(rings).max() * log_uniform(rng, 0.05, 2) + burst / np.abs(burst).max()


def rustle(rng: np.random.Generator) -> np.ndarray:
    """Paper, running water or a scrape: a swell of noise with a resonance or two."""
    samples = int(log_uniform(rng, 0.08, 2.5) * RATE)
    sound = white(rng, samples) * swell(rng, samples, rng.uniform(0, 1.2), log_uniform(rng, 5, 80))
    for _ in range(rng.integers(1, 4)):
        radius, angle = 1 - log_uniform(rng, 0.01, 0.6), 2 * np.pi * log_uniform(rng, 150, 7000) / RATE
        sound = lfilter([1, -rng.random()], [1, -2 * radius * np.cos(angle), radius**2], sound)
    sound *= np.hanning(samples) ** rng.uniform(0.2, 1)
    return sound / np.abs(sound).max() * 0.6


def note(rng: np.random.Generator) -> np.ndarray:
    """A plucked or bowed note, a chord or a beep: harmonic, as a voice is, but without its glides and formants."""
    time_s = np.arange(int(log_uniform(rng, 0.1, 1.2) * RATE), dtype=np.float32) / RATE
    vibrato = rng.choice([0, 0.0003]) * np.sin(35 * time_s)
    sound = np.zeros(len(time_s))
    for pitch_hz in 55 * 2 ** (rng.integers(0, 66, rng.integers(1, 4)) / 12):
        orders = np.arange(1, min(int(7500 / pitch_hz), 30) + 1)
        spectrum = np.zeros(513, complex)
        spectrum[orders] = rng.lognormal(0, 0.6, len(orders)) / orders ** rng.uniform(0.5, 2.5)
        sound += fft.irfft(spectrum * 1j)[((time_s + vibrato) * pitch_hz * 1024).astype(int) % 1024]
    sound *= np.minimum(time_s / log_uniform(rng, 0.003, 0.08), 1) * np.exp(-time_s / log_uniform(rng, 0.08, 2))
    return sound * np.minimum(time_s[::-1] / 0.02, 1) / np.abs(sound).max()


def strewn(
    rng: np.random.Generator, events: list[np.ndarray], samples: int, per_s: float, spread: float = 1
) -> np.ndarray:
    """The events at random times, with strengths that differ by some `spread` nepers."""
    sound = np.zeros(samples, np.float32)
    for start in rng.integers(samples, size=1 + rng.poisson(per_s * samples / RATE)):
        event = events[rng.integers(len(events))][: samples - start]
        sound[start : start + len(event)] += event * np.float32(rng.lognormal(0, spread))
    return sound


def fan(seconds: float, seed: int = 0) -> np.ndarray:
    """Steady rushing air with the harmonics of a blade."""
    rng = np.random.default_rng(seed)
    time_s = np.arange(round(seconds * RATE)) / RATE
    air = lfilter([1], [1, -0.85], rng.standard_normal(len(time_s)))
    blade_hz = rng.uniform(90, 160)
    whine = sum(np.sin(2 * np.pi * (blade_hz * k * time_s + rng.random())) / k for k in range(1, 6))
    return _unit(air + 0.5 * whine)


def music(seconds: float, seed: int = 0) -> np.ndarray:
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


def clatter(seconds: float, seed: int = 0) -> np.ndarray:
    """Crockery: about three knocks a second, of very different strengths."""
    rng = np.random.default_rng(seed)
    return _unit(strewn(rng, [knock(rng) for _ in range(12)], round(seconds * RATE), per_s=3))


def _unit(sound: np.ndarray) -> np.ndarray:
    return (sound / sound.std()).astype(np.float32)
