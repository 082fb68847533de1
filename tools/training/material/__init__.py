"""Music, songs and everyday sounds for training, rebuilt from named sources and a seed."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile

from tools.training.material import effects
from tools.training.material.composer import SONG_STYLES, STYLES, Style, compose, compose_song
from tools.training.material.packages import SOURCES, recordings
from tools.training.material.singer import Singer, mix
from tools.training.material.synth import RATE, Audio, play, read

PIECE_SECONDS = 24
LYRIC_SECONDS = 8
SILENCE = 10 ** (-50 / 20)  # of the peak

Recipe = Callable[[np.random.Generator], Audio]


def gather(folder: Path, speech_files: list[Path], seed: int, minutes: float = 110) -> None:
    """Fill the folder's music/, songs/ and sounds/ with mono FLAC at 16 kHz, keeping what is there.

    `minutes` is the length of what is composed, a third of it songs. The packages' recordings come on top.
    """
    for package in SOURCES:
        done = folder / f".{package}.done"
        if not done.exists():
            for kind, name, sound in recordings(package):
                save(folder / kind / f"{name}.flac", sound)
            done.touch()
    for name, recipe in recipes(speech_files, minutes):
        if not (path := folder / f"{name}.flac").exists():
            # A generator for each file, so that none depends on which others were made.
            save(path, recipe(np.random.default_rng([seed, zlib.crc32(name.encode())])))


def recipes(speech_files: list[Path], minutes: float) -> Iterator[tuple[str, Recipe]]:
    styles, song_styles = cycle(STYLES), cycle(SONG_STYLES)
    for index in range(round(minutes * 60 / PIECE_SECONDS)):
        if index % 3 == 2:
            style = next(song_styles)
            yield f"songs/sung_{style}_{index:03}", partial(song, style=STYLES[style], speech_files=speech_files)
        else:
            style = next(styles)
            yield f"music/composed_{style}_{index:03}", partial(piece, style=STYLES[style])
        if index % 2 == 0:
            effect = (effects.clatter, effects.alarm, effects.clatter, effects.chime)[index // 2 % 4]
            yield f"sounds/made_{effect.__name__}_{index:03}", effect
    for kit, key in effects.HITS:
        yield f"sounds/font_kit{kit}_key{key}", partial(effects.hit, kit=kit, key=key)


def piece(rng: np.random.Generator, style: Style) -> Audio:
    return play(rng, compose(rng, style, PIECE_SECONDS), PIECE_SECONDS)


def song(rng: np.random.Generator, style: Style, speech_files: list[Path]) -> Audio:
    singer = Singer(read(speech_files[rng.integers(len(speech_files))], LYRIC_SECONDS))
    melody, parts = compose_song(rng, style, PIECE_SECONDS, singer.octave)
    accompaniment = play(rng, parts, PIECE_SECONDS)
    return mix(rng, singer.sing(rng, melody, PIECE_SECONDS)[: len(accompaniment)], accompaniment)


def save(path: Path, sound: Audio) -> None:
    peak = np.abs(sound).max()
    if not peak > 1e-5:
        raise ValueError(f"{path.name} came out silent")
    audible = np.flatnonzero(np.abs(sound) > SILENCE * peak)
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    soundfile.write(unfinished, sound[audible[0] : audible[-1] + 1] * 0.9 / peak, RATE, format="FLAC")
    unfinished.replace(path)
