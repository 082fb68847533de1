"""What an array hears in a room, with the truth kept beside it."""

from dataclasses import dataclass

import numpy as np
import soundfile
import soxr
from scipy.signal import lfilter, oaconvolve

from tools.scenes import rooms, sounds
from tools.scenes.activity import TICKS_PER_S
from tools.scenes.sounds import RATE

TALKER_RMS = 0.02


@dataclass(frozen=True)
class Scene:
    mics: np.ndarray  # [samples, mics]
    references: np.ndarray  # [samples, 0 to 2]: what the loudspeakers were sent
    images: np.ndarray  # [samples, talkers]: each talker alone at the first mic
    echo: np.ndarray  # [samples, mics]: the loudspeakers alone
    talking: np.ndarray  # [talkers, ticks], boolean
    room: rooms.Room  # Talker i sits in seat i.

    @property
    def audio(self):
        """The mics, then the references: the processor's input."""
        return np.hstack([self.mics, self.references])

    def save(self, path, subtype=None):
        """Write `audio` to a file, a WAV in float by default, and return the path."""
        soundfile.write(path, self.audio, RATE, subtype or ("FLOAT" if str(path).endswith(".wav") else None))
        return path


def compose(
    talking,
    room=None,
    *,
    seed=0,
    speech=None,
    levels_db=None,
    snr_db=30,
    fan_db=None,
    noise=None,
    echo_db=None,
    playback=None,
    delay_s=0.0,
    drift_ppm=0.0,
):
    """Build a scene. Levels are in dB over an average talker, whose RMS at the first mic is 0.02.

    talking:    who talks when, from `tools.scenes.activity`.
    speech:     a folder with one file a voice; by default the five synthetic ones.
    levels_db:  each talker's level; by default within 3 dB of average.
    snr_db:     how far the diffuse background lies under a talker.
    fan_db:     the level of a fan in the last seat, or of the mono sound `noise` played there.
    echo_db:    the level of the loudspeaker. It plays one more voice, or `playback` (`[samples]` or
                `[samples, 2]`), `delay_s` after the reference and on a clock that is `drift_ppm` slow.
    """
    room = room or rooms.room()
    samples = talking.shape[1] * RATE // TICKS_PER_S
    # A stream of random numbers for each part, so that adding a fan or a loudspeaker changes nothing else.
    voice_rng, background_rng, fan_rng, echo_rng = np.random.default_rng(seed).spawn(4)
    voices = list(voice_rng.permutation(sounds.voices(speech)))

    mics = at_level(_background(background_rng, room, samples), -snr_db)
    images = np.zeros((samples, len(talking)), np.float32)
    for talker, ticks in enumerate(talking):
        words = sounds.looped(voice_rng, sounds.continuous_speech(voices.pop()), samples)
        level_db = voice_rng.uniform(-3, 3) if levels_db is None else levels_db[talker]
        image = _talker(words, ticks, room.seats[talker], level_db)
        images[:, talker] = image[:, 0]
        mics += image
    if fan_db is not None:
        sound = sounds.fan(samples / RATE, seed) if noise is None else sounds.looped(fan_rng, noise, samples)
        mics += at_level(heard(sound, room.seats[-1]), fan_db)

    references, echo = np.zeros((samples, 0), np.float32), np.zeros_like(mics)
    if echo_db is not None:
        if playback is None:
            playback = sounds.looped(echo_rng, sounds.continuous_speech(voices.pop()), samples)
        playback = playback.reshape(len(playback), -1)
        references = at_level(np.resize(playback, (samples, playback.shape[1])), 6)
        echo = at_level(_echo(references, room, delay_s, drift_ppm), echo_db)
    return Scene(mics + echo, references, images, echo, talking, room)


def heard(sound, response):
    """A mono sound through a response `[taps, mics]`."""
    return oaconvolve(sound[:, None].astype(np.float32), response, axes=0)[: len(sound)]


def at_level(sound, level_db):
    return (sound * (TALKER_RMS * 10 ** (level_db / 20) / sound.std())).astype(np.float32)


def _talker(words, ticks, seat, level_db):
    gain = TALKER_RMS * 10 ** (level_db / 20) / heard(words, seat[:, :1]).std()
    gate = oaconvolve(np.repeat(ticks, RATE // TICKS_PER_S).astype(np.float32), np.hanning(321) / 160, "same")
    return gain * heard(words * gate, seat)


def _background(rng, room, samples):
    """Low-pitched noise through the room's reverberant tails, and sensor hiss 20 dB under it."""
    lead = room.seats.shape[1]  # The room is already ringing when the scene starts.
    diffuse = 0
    for seat in room.seats:
        rumble = lfilter([1], [1, -0.9], rng.standard_normal(lead + samples))
        diffuse += heard(rumble, seat[np.abs(seat[:, 0]).argmax() + 200 :])[lead:]
    return diffuse / diffuse.std() + 0.1 * rng.standard_normal(diffuse.shape, np.float32)


def _echo(references, room, delay_s, drift_ppm):
    played = soxr.resample(references, RATE, RATE * (1 + drift_ppm * 1e-6), "VHQ") if drift_ppm else references
    played = np.pad(played, ((round(delay_s * RATE), RATE), (0, 0)))[: len(references)]
    return sum(heard(channel, response) for channel, response in zip(played.T, room.loudspeakers, strict=False))
