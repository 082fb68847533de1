"""Dry voices: recordings of one person each, and other ways of speaking made from them."""

from functools import cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import butter, istft, sosfilt, stft

from tools.scenes.signals import RATE, TICK, by_sample, looped, sped_up, tick_powers, white

SYNTHETIC_VOICES = Path(__file__).parent / "voices"
AUDIO_SUFFIXES = {".flac", ".wav", ".ogg", ".mp3"}
LONGEST_PAUSE_TICKS = 25  # A shorter one is part of the speech.


def audio_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix.lower() in AUDIO_SUFFIXES)


def voices(folder: Path | None = None) -> list[Path]:
    """The speech files in a folder, one talker each; by default the five synthetic ones."""
    return audio_files(Path(folder or SYNTHETIC_VOICES))


def read_mono(path: Path) -> np.ndarray:
    recording, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(recording[:, 0], rate, RATE)


@cache
def continuous_speech(path: Path) -> np.ndarray:
    """The recording without rumble, and with every pause shortened to 0.25 s."""
    speech = sosfilt(butter(4, 70, "high", fs=RATE, output="sos"), read_mono(path)).astype(np.float32)
    power = tick_powers(speech)
    speaking = maximum_filter1d(power > np.percentile(power, 95) * 10**-2.5, LONGEST_PAUSE_TICKS)
    return speech[: len(power) * TICK].reshape(-1, TICK)[speaking].ravel()


def whispered(rng: np.random.Generator, speech: np.ndarray) -> np.ndarray:
    """Breath in the shape of the speech's formants, without its pitch."""
    shape = uniform_filter1d(np.abs(stft(np.diff(speech, prepend=0), nperseg=160)[2]), 3, axis=0)
    return istft(shape * stft(white(rng, len(speech)), nperseg=160)[2], nperseg=160)[1][: len(speech)].astype(
        np.float32
    )


def laughing(rng: np.random.Generator, speech: np.ndarray) -> np.ndarray:
    """The loudest vowels, raised in pitch, breathy and cut into about five bursts a second."""
    power = tick_powers(speech)
    vowels = speech[: len(power) * TICK].reshape(-1, TICK)[uniform_filter1d(power, 9) > np.median(power)].ravel()
    vowels = looped(rng, sped_up(vowels, rng.uniform(1.1, 1.4)), len(speech))
    breath = whispered(rng, vowels)
    phase = np.cumsum(rng.uniform(0.03, 0.075, -(-len(speech) // TICK))) % 1
    bursts = by_sample(np.sin(np.pi * phase) ** 4, len(speech))
    return vowels * bursts + breath * (rng.uniform(0.1, 0.5) * vowels.std() / breath.std()) * (bursts + 0.3)


def random_speech(rng: np.random.Generator, path: Path, samples: int) -> np.ndarray:
    """One voice at a random speed, which makes it another's."""
    speed = rng.uniform(0.82, 1.2)
    speech = sped_up(looped(rng, continuous_speech(path), int(samples * speed * 1.01) + TICK), speed)[:samples]
    manner = rng.random()
    if manner < 0.04:
        return whispered(rng, speech)
    if manner < 0.08:
        start = rng.integers(max(samples - 2 * RATE, 1))
        laugh = laughing(rng, speech)[: rng.integers(RATE, 3 * RATE)][: samples - start]
        speech[start : start + len(laugh)] = laugh * (speech.std() / laugh.std())
    return speech
