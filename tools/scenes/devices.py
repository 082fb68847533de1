"""What real loudspeakers and recorders do to sound."""

import numpy as np
import soxr
from scipy.ndimage import uniform_filter
from scipy.signal import butter, istft, lfilter, sosfilt, stft

from tools.scenes.signals import RATE, TICK, TICKS_PER_S, by_sample, log_uniform, swell, tick_powers, white


def _envelope(sound: np.ndarray, memory_s: float) -> np.ndarray:
    """The RMS of the recent past, for each tick."""
    kept = np.exp(-1 / (memory_s * TICKS_PER_S))
    return np.sqrt(lfilter([1 - kept], [1, -kept], tick_powers(np.pad(sound, (0, -len(sound) % TICK)))))


def distorted(rng: np.random.Generator, sent: np.ndarray, severity: float) -> np.ndarray:
    """A small loudspeaker: a limiter, a cone that saturates unevenly, a rattle and no bass. `severity` is 0 to 1."""
    sound = sent / (sent.std() + 1e-20)
    if rng.random() < 0.7:
        excess = np.maximum(_envelope(sound, log_uniform(rng, 0.01, 0.4)) / rng.uniform(0.4, 1.3), 1)
        sound = sound * by_sample(excess ** -rng.uniform(0, 0.3 + 0.6 * severity), len(sound))
    ceiling = np.float32(7 * 0.07 ** (severity * rng.uniform(0.6, 1)))
    sound = np.tanh(sound / ceiling) if rng.random() < 0.7 else np.clip(sound / ceiling, -1, rng.uniform(0.6, 1.2))
    sound /= sound.std() + 1e-20
    sound += np.float32(rng.uniform(0, 0.12 * severity)) * sound**2
    if rng.random() < 0.4 * severity:
        sound += (
            white(rng, len(sound)) * np.maximum(np.abs(sound) - rng.uniform(0, 1.5), 0) * log_uniform(rng, 0.03, 0.5)
        )
    return sosfilt(butter(2, log_uniform(rng, 70, 700), "high", fs=RATE, output="sos"), sound).astype(np.float32)


def delayed(sent: np.ndarray, delay_s: float, drift_ppm: float) -> np.ndarray:
    """Played late, on a clock that is `drift_ppm` slow. Time is the first axis."""
    played = soxr.resample(sent, RATE, RATE * (1 + drift_ppm * 1e-6), "VHQ") if drift_ppm else sent
    return np.pad(played, [(round(delay_s * RATE), RATE), *[(0, 0)] * (sent.ndim - 1)])[: len(sent)]


def random_playback(rng: np.random.Generator, sent: np.ndarray) -> np.ndarray:
    """What leaves a loudspeaker, from a faithful one to a phone's whose buffers slip and whose volume changes."""
    if rng.random() < 0.2:
        return sent
    played = distorted(rng, sent, rng.random())
    if rng.random() < 0.55:
        played = delayed(played, rng.uniform(0, 0.3), rng.choice([0, rng.normal(0, 40), rng.normal(0, 200)]))
    if rng.random() < 0.2:
        for start in rng.integers(len(played), size=rng.integers(1, 5)):
            played[start:] = delayed(played[start:], log_uniform(rng, 0.0001, 0.03), 0)
    if rng.random() < 0.25:
        played = played * swell(rng, len(played), log_uniform(rng, 0.05, 0.7), log_uniform(rng, 0.3, 10))
    if rng.random() < 0.1:
        played[rng.integers(len(played)) :] *= log_uniform(rng, 0.1, 4)
    return played


def sensor_noise(rng: np.random.Generator, mics: int, samples: int) -> np.ndarray:
    """Each mic's own: even white hiss, or that of cheap electronics, duller and louder in some mics than in others."""
    noise = white(rng, mics * samples).reshape(mics, samples)
    if rng.random() < 0.4:
        noise = lfilter(np.float32([1]), np.float32([1, -rng.uniform(0, 0.97)]), noise)
        noise *= rng.lognormal(0, 0.4, (mics, 1)).astype(np.float32)
    return noise


def buffeting(rng: np.random.Generator, mics: int, samples: int) -> np.ndarray:
    """Wind or handling: low gusts that each mic feels in its own way."""
    rumble = butter(2, log_uniform(rng, 30, 300), fs=RATE, output="sos").astype(np.float32)
    gusts = swell(rng, samples, rng.uniform(0.3, 1.2), log_uniform(rng, 0.5, 8))
    return sosfilt(rumble, white(rng, mics * samples).reshape(mics, samples)) * gusts


def recorder_gain(rng: np.random.Generator, sound: np.ndarray) -> np.ndarray:
    """For each sample: an automatic gain control that evens the level, or a gate that deepens the pauses."""
    level = _envelope(sound, log_uniform(rng, 0.02, 0.5)) / sound.std()
    if rng.random() < 0.5:
        return by_sample(np.maximum(level, 0.2) ** -rng.uniform(0.2, 0.7), len(sound))
    return by_sample(np.clip(level / log_uniform(rng, 0.05, 0.5), 0.1, 1) ** rng.uniform(0.5, 2), len(sound))


def denoised(rng: np.random.Generator, mics: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Through a noise suppressor that keeps only the first mic's loud points. Each is `[n, samples]`."""
    power = uniform_filter(np.abs(stft(mics[0])[2]) ** 2, (rng.integers(2, 9), rng.integers(2, 9)))
    usual = np.quantile(power, rng.uniform(0.3, 0.9), axis=1, keepdims=True) + 1e-20
    gains = np.maximum((power / (power + usual)) ** rng.uniform(2, 8), log_uniform(rng, 1e-4, 0.1))
    return [istft(stft(part)[2] * gains)[1][:, : part.shape[1]].astype(np.float32) for part in (mics, *others)]


def band_limited(mics: np.ndarray, saved_rate: int) -> np.ndarray:
    """`[mics, samples]`, as if they had been saved at a lower rate."""
    saved = soxr.resample(np.pad(mics.T, ((0, TICK), (0, 0))), RATE, saved_rate)
    return soxr.resample(saved, saved_rate, RATE)[: mics.shape[1]].T
