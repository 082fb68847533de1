"""Seeded pieces in many styles. Programs are General MIDI's, counted from 0."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tools.training.material.synth import Note, Part

STEPS = 4  # to a beat
MAJOR, MINOR = (0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10)
SCALES = (MAJOR, MAJOR, MINOR, (0, 2, 3, 5, 7, 8, 11), (0, 2, 3, 5, 7, 9, 10), (0, 2, 4, 5, 7, 9, 10))
# Plucked and struck instruments that cannot bend a note.
FIXED_PITCH = {*range(24), 45, 46, 108, 114}
# Each drum's key, and its chance in tenths at each step of two beats.
GROOVES = {
    "rock": {36: "90310020", 38: "00009001", 42: "91919191", 49: "10000000", 45: "00000011"},
    "dance": {36: "90009000", 39: "00009000", 42: "55055505", 46: "00900090"},
    "funk": {36: "91240231", 38: "01119113", 42: "97979797"},
    "swing": {51: "90009090", 44: "00009000", 38: "00200030", 36: "30000010"},
    "latin": {63: "30603066", 62: "06050400", 70: "97979797", 75: "90090090", 60: "22222222"},
    "march": {36: "90009000", 38: "50955595", 57: "20000000"},
}


class Style(NamedTuple):
    tempo: tuple[int, int]
    leads: tuple[int, ...]
    chords: tuple[int, ...] = ()
    basses: tuple[int, ...] = ()
    textures: tuple[str, ...] = ("held", "stabs", "broken")
    groove: str = ""
    kits: tuple[int, ...] = (0, 8, 16)


STYLES = {
    "strings": Style((50, 190), (48, 49, 40, 44), (48, 49, 44, 45), (48, 43, 45), ("held", "stabs", "offbeat")),
    "quartet": Style((50, 170), (40, 41, 42), (40, 41, 45), (42,)),
    "orchestra": Style((50, 170), (48, 73, 68, 71, 60, 56), (48, 60, 46, 61), (43, 70, 47)),
    "violin": Style((50, 170), (40, 40, 110, 41, 42)),
    "solo": Style((50, 160), (56, 57, 59, 64, 65, 66, 68, 70, 71, 73, 77, 22, 26, 29)),
    "jazz": Style((70, 230), (65, 66, 67, 56, 59, 11, 57), (0, 4, 26, 11), (32,), ("stabs",), "swing", (32, 40)),
    "blues": Style((60, 140), (22, 27, 29, 66), (0, 17, 27), (32, 33), ("stabs", "strummed"), "swing"),
    "piano": Style((45, 180), (0, 1, 0, 6), (0,), (0,)),
    "folk": Style((70, 160), (24, 25, 110, 22, 105, 73), (24, 25, 105), (32, 24), ("strummed", "broken")),
    "polka": Style((100, 190), (21, 23, 71, 110), (21, 3, 24), (58, 32), ("offbeat",)),
    "rock": Style((85, 190), (29, 30, 18, 27), (29, 30, 27), (33, 34), ("strummed", "held"), "rock"),
    "pop": Style((70, 135), (0, 4, 27, 65, 80), (0, 4, 5, 25, 50), (33, 35, 38), groove="rock"),
    "funk": Style((80, 120), (61, 65, 7, 62), (7, 28, 4, 16), (36, 33), ("stabs", "offbeat"), "funk", (0, 25)),
    "electronic": Style((100, 175), (80, 81, 84, 85, 87), (81, 90, 62, 95), (38, 39), groove="dance", kits=(24, 25)),
    "latin": Style((85, 140), (56, 73, 24, 114, 12), (0, 24, 61), (32, 33), ("stabs", "offbeat"), "latin"),
    "brass": Style((80, 150), (56, 57, 61, 71), (61, 60, 57), (58,), ("offbeat", "held"), "march"),
    "choir": Style((45, 100), (52, 53, 54, 19), (52, 53, 91, 89, 19), (52, 19), ("held",)),
    "chimes": Style((55, 150), (8, 9, 10, 11, 12, 13, 14, 108), (10, 8, 46, 11), (), ("broken",)),
    "eastern": Style((55, 150), (104, 106, 107, 109, 111, 77, 75), (107, 15, 104), (), ("broken", "held"), "latin"),
}
SONG_STYLES = ("pop", "folk", "rock", "piano", "jazz", "folk", "funk", "electronic", "blues", "strings", "latin")


class Form:
    """What the players share: the key, the chord of each bar and the time of each step."""

    def __init__(self, rng: np.random.Generator, style: Style, seconds: float) -> None:
        self.rng = rng
        self.step_seconds = 60 / rng.uniform(*style.tempo) / STEPS
        self.bar = STEPS * (3 if not style.groove and rng.random() < 0.3 else 4)
        self.steps = int(seconds / self.step_seconds)
        self.key, self.scale = int(rng.integers(-5, 7)), SCALES[rng.integers(len(SCALES))]
        self.roots = [0, *rng.choice([0, 1, 2, 3, 3, 4, 4, 5], rng.choice([3, 7]))]
        steps = np.arange(self.steps + 4 * self.bar)
        rubato = 0 if style.groove else rng.uniform(0, 0.35)
        lengths = self.step_seconds * np.exp(rubato * np.sin(2 * np.pi * steps / self.bar / rng.uniform(2, 6)))
        if style.groove == "swing":
            lengths *= np.where(steps % STEPS < 2, 1.3, 0.7)
        self.times = np.cumsum(lengths) - lengths
        self.dynamics = rng.uniform(0, 20) * np.sin(2 * np.pi * steps / self.bar / rng.uniform(2, 9))

    def root(self, step: int) -> int:
        return int(self.roots[step // self.bar % len(self.roots)])

    def pitch(self, degree: int, octave: int) -> int:
        return 12 * (octave + 1 + degree // 7) + self.key + self.scale[degree % 7]

    def note(self, step: int, steps: int, held: float, pitch: int, velocity: float, late: float = 0) -> Note:
        start = self.times[step] + late + self.rng.uniform(0, 0.012)
        length = max(0.03, held * (self.times[step + steps] - self.times[step]) - 0.013 - late)
        return Note(start, length, pitch, velocity + self.dynamics[step] + self.rng.normal(0, 6))

    def melody(self, octave: int, shortest: float) -> list[Note]:
        """Phrases that move mostly by step, land on the chord, and rest in between."""
        rng, notes, step, degree = self.rng, [], 0, 2
        unit = int(np.ceil(shortest / self.step_seconds))
        unit += unit == 3
        while step < self.steps:
            motif = unit * rng.choice([1, 1, 1, 2, 2, 3, 4], rng.integers(2, 6))
            held = rng.choice([1, 1, 1, 0.85, 0.5])
            for steps in [*np.resize(motif, rng.integers(3, 12)), unit * rng.integers(2, 7)]:
                if step >= self.steps:
                    break
                degree += rng.choice([-4, -2, -1, -1, -1, 0, 0, 1, 1, 1, 2, 3]) - (degree > 7) * 2 + (degree < -1) * 2
                degree -= step % STEPS == 0 and (degree - self.root(step)) % 7 not in (0, 2, 4)
                notes.append(self.note(step, min(steps, 2 * self.bar), held, self.pitch(int(degree), octave), 100))
                step += steps
            step += rng.choice([2, 2, 4, 8])
            step += -step % 2
        return notes

    def figure(self, onsets: list[int]) -> Iterator[tuple[int, int]]:
        """A bar's rhythm, repeated through the piece: each note's step and length."""
        for bar in range(0, self.steps, self.bar):
            for onset, end in pairwise([*onsets, self.bar]):
                yield bar + onset, end - onset

    def syncopation(self) -> list[int]:
        return [0, *(step for step in range(2, self.bar, 2) if self.rng.random() < 0.5)]

    def chords(self, texture: str) -> list[Note]:
        rng, notes = self.rng, []
        onsets, held = {
            "held": ([0], 1.0),
            "stabs": (self.syncopation(), rng.uniform(0.3, 0.9)),
            "strummed": (sorted({*self.syncopation(), *range(0, self.bar, STEPS)}), 1.0),
            "offbeat": (list(range(2, self.bar, STEPS)), 0.4),
            "broken": (list(range(0, self.bar, rng.choice([1, 2, 2]))), 1.0),
        }[texture]
        tones, octave = rng.permutation([0, 2, 4, rng.choice([6, 7, 7])]), int(rng.choice([3, 3, 4]))
        for index, (step, steps) in enumerate(self.figure(onsets)):
            for string, tone in enumerate([tones[index % 4]] if texture == "broken" else sorted(tones)):
                pitch = self.pitch((self.root(step) + 3) % 7 - 3 + int(tone), octave)
                notes.append(self.note(step, steps, held, pitch, 72, 0.012 * string * (texture == "strummed")))
        return notes

    def bass(self, walking: bool) -> list[Note]:
        onsets = list(range(0, self.bar, STEPS)) if walking else self.syncopation()
        held, notes = self.rng.uniform(0.5, 1), []
        for step, steps in self.figure(onsets):
            tone = int(self.rng.choice([0, 1, 2, 4, -1] if walking else [0, 0, 4, -3])) if step % self.bar else 0
            notes.append(self.note(step, steps, held, self.pitch(self.root(step) + tone, 2), 88))
        return notes

    def drums(self, groove: str) -> list[Note]:
        return [
            self.note(step, 1, 1, key, 50 + 4 * chance)
            for key, chances in GROOVES[groove].items()
            for step in range(self.steps)
            if self.rng.random() < (chance := int(chances[step % 8])) / 9
        ]


def accompany(form: Form, style: Style) -> list[Part]:
    rng, parts = form.rng, []
    for _ in range(rng.choice([1, 1, 2]) if style.chords else 0):
        parts.append(Part(int(rng.choice(style.chords)), form.chords(rng.choice(style.textures))))
    if style.basses and rng.random() < 0.85:
        parts.append(Part(int(rng.choice(style.basses)), form.bass(walking=style.groove == "swing")))
    if style.groove and rng.random() < 0.85:
        parts.append(Part(int(rng.choice(style.kits)), form.drums(style.groove), drums=True))
    return parts


def compose(rng: np.random.Generator, style: Style, seconds: float) -> list[Part]:
    form = Form(rng, style, seconds)
    parts = accompany(form, style)
    for program in rng.choice(style.leads, rng.choice([1, 1, 2]) if parts else 1):
        octave = 3 if program in (42, 57, 66, 67, 70) else int(rng.choice([4, 4, 5]))
        melody = form.melody(octave, rng.uniform(0.05, 0.2))
        parts.append(Part(int(program), melody, expressive=program not in FIXED_PITCH))
    return parts


def compose_song(rng: np.random.Generator, style: Style, seconds: float, octave: int) -> tuple[list[Note], list[Part]]:
    """A tune slow enough to sing, and its accompaniment."""
    form = Form(rng, style, seconds)
    return form.melody(octave, rng.uniform(0.13, 0.26)), accompany(form, style)
