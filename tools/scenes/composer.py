"""What an array hears in a room, with the truth kept beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import lfilter

from tools.scenes import acoustics, devices, rooms, sounds
from tools.scenes.paths import Path as Route
from tools.scenes.signals import RATE, TALKER_RMS, TICK, at_level, by_sample, looped
from tools.scenes.speech import continuous_speech, voices


@dataclass(frozen=True)
class Scene:
    mics: np.ndarray  # [samples, mics]
    references: np.ndarray  # [samples, 0 to 2]: what the loudspeakers were sent
    images: np.ndarray  # [samples, talkers]: each talker alone at the first mic
    echo: np.ndarray  # [samples, mics]: the loudspeakers alone
    talking: np.ndarray  # [talkers, ticks], boolean
    room: rooms.Room | None = None  # Talker i sits in seat i.

    @property
    def audio(self) -> np.ndarray:
        """The mics, then the references: the processor's input."""
        return np.hstack([self.mics, self.references])

    def save(self, path: Path, subtype: str | None = None) -> Path:
        """Write `audio` to a file, a WAV in float by default, and return the path."""
        soundfile.write(path, self.audio, RATE, subtype or ("FLOAT" if str(path).endswith(".wav") else None))
        return path


def compose(
    talking: np.ndarray,
    room: rooms.Room | None = None,
    *,
    seed: int = 0,
    speech: Path | None = None,
    levels_db: Sequence[float] | np.ndarray | None = None,
    snr_db: float = 30,
    fan_db: float | None = None,
    noise: np.ndarray | None = None,
    echo_db: float | None = None,
    playback: np.ndarray | None = None,
    delay_s: float = 0.0,
    drift_ppm: float = 0.0,
    distortion: float | None = None,
    paths: dict[int, Route] | None = None,
) -> Scene:
    """Build a scene. Levels are in dB over an average talker, whose RMS at the first mic is 0.02.

    talking:    who talks when, from `tools.scenes.activity`.
    speech:     a folder with one file a voice; by default the five synthetic ones.
    levels_db:  each talker's level; by default within 3 dB of average.
    snr_db:     how far the diffuse background lies under a talker.
    fan_db:     the level of a fan in the last seat, or of the mono sound `noise` played there.
    echo_db:    the level of the loudspeaker. It plays one more voice, or `playback` (`[samples]` or
                `[samples, 2]`), `delay_s` after the reference and on a clock that is `drift_ppm` slow.
    distortion: how poor that loudspeaker is, from 0 to 1.
    paths:      for talkers who leave their seats, by number, from `tools.scenes.paths`.
    """
    room = room or rooms.room()
    samples = talking.shape[1] * TICK
    # A stream of random numbers for each part, so that adding a fan or a loudspeaker changes nothing else.
    voice_rng, background_rng, fan_rng, echo_rng = np.random.default_rng(seed).spawn(4)
    cast = list(voice_rng.permutation(voices(speech)))

    mics = at_level(_background(background_rng, room, samples), -snr_db)
    images = np.zeros((samples, len(talking)), np.float32)
    for talker, ticks in enumerate(talking):
        words = looped(voice_rng, continuous_speech(cast.pop()), samples)
        level_db = voice_rng.uniform(-3, 3) if levels_db is None else levels_db[talker]
        gain = TALKER_RMS * 10 ** (level_db / 20) / heard(words, room.seats[talker][:, :1]).std()
        words = words * by_sample(ticks) * np.float32(gain)
        if paths and talker in paths:
            image = acoustics.heard(np.random.default_rng(seed), room.space, words, paths[talker]).T
        else:
            image = heard(words, room.seats[talker])
        images[:, talker] = image[:, 0]
        mics += image
    if fan_db is not None:
        sound = sounds.fan(samples / RATE, seed) if noise is None else looped(fan_rng, noise, samples)
        mics += at_level(heard(sound, room.seats[-1]), fan_db)

    references, echo = np.zeros((samples, 0), np.float32), np.zeros_like(mics)
    if echo_db is not None:
        if playback is None:
            playback = looped(echo_rng, continuous_speech(cast.pop()), samples)
        playback = playback.reshape(len(playback), -1)
        references = at_level(np.resize(playback, (samples, playback.shape[1])), 6)
        played = devices.delayed(references, delay_s, drift_ppm).T
        if distortion is not None:
            played = [devices.distorted(echo_rng, channel, distortion) for channel in played]
        echo = at_level(sum(map(heard, played, room.loudspeakers)), echo_db)
    return Scene(mics + echo, references, images, echo, talking, room)


def heard(sound: np.ndarray, response: np.ndarray) -> np.ndarray:
    """A mono sound through a response `[taps, mics]`."""
    return np.ascontiguousarray(acoustics.through(sound, response.T).T)


def _background(rng: np.random.Generator, room: rooms.Room, samples: int) -> np.ndarray:
    """Low-pitched noise from all round, and sensor hiss 20 dB under it."""
    diffuse = 0
    for _ in range(3):
        rumble = lfilter([1], [1, -0.9], rng.standard_normal(samples))
        diffuse += acoustics.through(rumble, acoustics.diffuse_response(rng, room.space), steady=True).T
    return diffuse / diffuse.std() + 0.1 * rng.standard_normal(diffuse.shape, np.float32)
