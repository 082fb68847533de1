"""The recordings that random scenes draw on, and the sounds that are made of them."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from tools.scenes import sounds
from tools.scenes.activity import throughout, with_pauses
from tools.scenes.performance import drawled, performed
from tools.scenes.signals import RATE, at_level, by_sample, log_uniform, looped, sped_up, swell
from tools.scenes.speech import continuous_speech, random_speech, read_mono


@cache
def _recording(path: Path) -> np.ndarray:
    sound = read_mono(path)
    return (sound / (np.abs(sound).max() + 1e-9)).astype(np.float16)


@cache
def _synthetic_events() -> dict:
    rng = np.random.default_rng(0)
    return {
        make: [make(rng).astype(np.float32) for _ in range(150)] for make in (sounds.knock, sounds.rustle, sounds.note)
    }


def _any_of(rng: np.random.Generator, choices: list, count: int = 1) -> list:
    return [choices[index] for index in rng.integers(len(choices), size=count)]


def _excerpt(rng: np.random.Generator, path: Path, samples: int, most_change: float) -> np.ndarray:
    """At another speed, so that a few recordings stand for many."""
    speed = log_uniform(rng, 1 / most_change, most_change)
    sound = sped_up(looped(rng, _recording(path), int(samples * speed * 1.02) + 200).astype(np.float32), speed)[
        :samples
    ]
    return sound / (sound.std() + 1e-4)


@dataclass(frozen=True)
class Stock:
    """Each list holds files. Synthetic sounds stand in for any but `voices` that is empty."""

    voices: list[Path]
    music: list[Path]
    songs: list[Path]
    noises: list[Path]  # Long recordings of places and things.
    events: list[Path]  # One short sound each.

    def some_music(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        pieces = self.songs if rng.random() < 0.3 else self.music
        if not pieces or rng.random() < 0.04:
            notes = _any_of(rng, _synthetic_events()[sounds.note], rng.integers(1, 30))
            return sounds.strewn(rng, notes, samples, log_uniform(rng, 0.5, 10), spread=0.4)
        return _excerpt(rng, *_any_of(rng, pieces), samples, 1.12 if pieces is self.songs else 1.35)

    def some_lyrics(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        """Words half spoken, as in many a song: only their place tells them from a talker's."""
        return random_speech(rng, *_any_of(rng, self.voices), samples) * by_sample(
            with_pauses(rng, throughout(1, samples / RATE))[0]
        )

    def some_performance(self, rng: np.random.Generator, samples: int, spoken_odds: float) -> np.ndarray:
        """Music at its most like speech, perhaps with words that are drawn out or half spoken."""
        music = at_level(performed(rng, self.some_music(rng, samples)), 0)
        if rng.random() < 0.2:
            music += at_level(performed(rng, self.some_music(rng, samples)), rng.uniform(-10, 0))
        if (words := rng.random()) < 0.3 + spoken_odds:
            lyrics = self.some_lyrics(rng, samples)
            music += at_level(drawled(rng, lyrics) if words < 0.3 else lyrics, rng.uniform(-4, 8))
        return music

    def some_noise(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        if not self.noises:
            return sounds.machine(rng, samples)
        return _excerpt(rng, *_any_of(rng, self.noises), samples, 1.4)

    def some_clatter(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        if self.events and rng.random() < 0.55:
            files = _any_of(rng, self.events, rng.integers(1, 8))
            events = [
                sped_up(_recording(path)[: 6 * RATE].astype(np.float32), log_uniform(rng, 0.7, 1.4)) for path in files
            ]
            sound = sounds.strewn(rng, events, samples, log_uniform(rng, 0.3, 4), spread=0.6)
        else:
            sound = sum(
                sounds.strewn(rng, _any_of(rng, _synthetic_events()[kind], rng.integers(2, 30)), samples, per_s)
                for kind, per_s in (
                    (sounds.knock, log_uniform(rng, 0.4, 10)),
                    (sounds.rustle, log_uniform(rng, 0.05, 2)),
                )
            )
        if rng.random() < 0.4:
            sound += sounds.machine(rng, samples) * np.float32(sound.std() * log_uniform(rng, 0.05, 1))
        return sound

    def some_babble(self, rng: np.random.Generator, samples: int) -> np.ndarray:
        talk = (looped(rng, continuous_speech(path), samples) for path in _any_of(rng, self.voices, rng.integers(3, 7)))
        return sum(one * swell(rng, samples, 0.2, 0.5) / one.std() for one in talk)
