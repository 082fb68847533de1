"""Notes, played through FluidSynth."""

import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import mido
import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray

Audio = NDArray[np.float64]

RATE = 16000
RENDER_RATE = 22050  # FluidSynth has no anti-aliasing filter; from here, little folds down to below 8 kHz
FONTS = [Path("/usr/share/sounds/sf2", name) for name in ("FluidR3_GS.sf2", "FluidR3_GM.sf2")]
DRUM_CHANNEL = 9
BEND_SEMITONES = 12
TICKS_PER_SECOND = 960  # mido's 480 ticks a beat, at MIDI's default tempo


class Note(NamedTuple):
    start: float
    length: float
    pitch: int
    velocity: float


class Part(NamedTuple):
    program: int
    notes: list[Note]
    drums: bool = False
    expressive: bool = False


def inflection(rng: np.random.Generator, note: Note, previous: Note, times: Audio) -> Audio:
    """Semitones off the note's pitch at times from its start: a glide or scoop in, vibrato, perhaps a fall."""
    joined = previous is not note and note.start - previous.start - previous.length < 0.06
    onset = previous.pitch - note.pitch if joined else -rng.uniform(0, 3)
    glide = onset * (rng.random() < 0.6) * np.exp(-times / rng.uniform(0.015, 0.08))
    depth = rng.uniform(0.05, 0.6) * np.clip(times / rng.uniform(0.15, 0.6), 0, 1)
    fall = rng.uniform(-4, 1.5) * (rng.random() < 0.15) * (times / note.length) ** 4
    return glide + depth * np.sin(2 * np.pi * rng.uniform(4.5, 7) * times) + fall


def play(rng: np.random.Generator, parts: list[Part], seconds: float) -> Audio:
    events: list[tuple[float, mido.Message]] = []

    def send(time: float, kind: str, channel: int, **values: int) -> None:
        events.append((time, mido.Message(kind, skip_checks=True, channel=channel, **values)))

    reverb = int(rng.integers(0, 110))
    for index, part in enumerate(parts):
        channel = DRUM_CHANNEL if part.drums else index
        send(0, "program_change", channel, program=part.program)
        for control, value in ((101, 0), (100, 0), (6, BEND_SEMITONES), (91, reverb), (7, int(rng.integers(85, 120)))):
            send(0, "control_change", channel, control=control, value=value)
        for previous, note in zip(part.notes[:1] + part.notes, part.notes, strict=False):
            if part.expressive:
                times = np.arange(0, note.length, 0.025)
                bends = np.clip(inflection(rng, note, previous, times) / BEND_SEMITONES, -1, 1) * 8191
                swells = 127 - rng.uniform(0, 45) * np.abs(times / note.length - rng.random())
                for time, bend, swell in zip(note.start + times, bends, swells, strict=True):
                    send(time, "pitchwheel", channel, pitch=int(bend))
                    send(time, "control_change", channel, control=11, value=int(swell))
            send(note.start, "note_on", channel, note=note.pitch, velocity=int(min(127, max(20, note.velocity))))
            send(note.start + note.length, "note_off", channel, note=note.pitch)
    return render(sorted(events, key=lambda event: event[0]), seconds)


def render(events: Iterable[tuple[float, mido.Message]], seconds: float) -> Audio:
    """The first seconds of MIDI messages, given in order with their times."""
    track, now = mido.MidiTrack(), 0
    for time, message in events:
        if time >= seconds:
            break
        tick = int(time * TICKS_PER_SECOND)
        message.time, now = tick - now, tick
        track.append(message)
    # FluidSynth goes on for as long as any note sounds.
    track.append(mido.MetaMessage("marker", time=int(seconds * TICKS_PER_SECOND) - now))
    track.extend(mido.Message("control_change", channel=channel, control=120) for channel in range(16))
    with tempfile.TemporaryDirectory() as scratch:
        score, sound = Path(scratch, "score.mid"), Path(scratch, "sound.wav")
        mido.MidiFile(tracks=[track]).save(score)
        for font in FONTS:
            font.stat()  # without its font FluidSynth still succeeds
        options = f"-niq -C0 -O float -r {RENDER_RATE} -o synth.dynamic-sample-loading=1 -o synth.polyphony=48"
        subprocess.run(["fluidsynth", *options.split(), "-F", sound, *FONTS, score], check=True, capture_output=True)
        return read(sound)[: int(seconds * RATE)]


def read(source: Path | BinaryIO, seconds: float = np.inf) -> Audio:
    """Mono at RATE; of a longer recording, the middle seconds."""
    with soundfile.SoundFile(source) as file:
        frames = int(min(file.frames, seconds * file.samplerate))
        file.seek((file.frames - frames) // 2)
        mono = file.read(frames, always_2d=True) @ np.full(file.channels, 1 / file.channels)
        return np.asarray(soxr.resample(mono, file.samplerate, RATE))
