"""A sung voice, made by stretching a talker's syllables onto notes with the WORLD vocoder."""

from itertools import cycle, pairwise

import numpy as np
import pyworld
from scipy import ndimage, signal

from tools.training.material.synth import RATE, Audio, Note, inflection

FRAME = 0.01
HOP = int(FRAME * RATE)
CONSONANT_FRAMES = 9


class Singer:
    def __init__(self, speech: Audio) -> None:
        rough, times = pyworld.dio(speech, RATE, frame_period=1000 * FRAME, speed=4, allowed_range=0.2)
        pitch = pyworld.stonemask(speech, rough, times, RATE)
        # Every second bin: synthesis takes half the time.
        self.envelope = pyworld.cheaptrick(speech, pitch, times, RATE)[:, ::2]
        self.aperiodicity = pyworld.d4c(speech, pitch, times, RATE)[:, ::2]
        self.voiced = pitch > 0
        level = ndimage.gaussian_filter1d(10 * np.log10(self.envelope[:, 8:100].sum(axis=1)), 1.5)
        peaks = signal.find_peaks(level, height=level.max() - 18, prominence=3, distance=10)[0]
        dips = [a + np.argmin(level[a:b]) for a, b in pairwise([0, *peaks, len(level)])]
        # The first frame, the vowel's peak and the last frame of each syllable.
        self.syllables = [
            (max(start, peak - CONSONANT_FRAMES - 2), peak, min(end, peak + CONSONANT_FRAMES + 2))
            for peak, (start, end) in zip(peaks, pairwise(dips), strict=True)
            if self.voiced[peak] and self.aperiodicity[peak, 8] < 0.5
        ]
        if not self.syllables:
            raise ValueError("the speech has no voiced syllable to sing")
        self.octave = 3 if np.median(pitch[self.voiced]) < 165 else 4

    def sing(self, rng: np.random.Generator, melody: list[Note], seconds: float) -> Audio:
        voice = np.zeros(int((max(seconds, melody[-1].start + melody[-1].length) + 2) * RATE))
        syllables = cycle(self.syllables)
        rests = [i + 1 for i, (a, b) in enumerate(pairwise(melody)) if b.start - a.start - a.length > 0.06]
        for first, last in pairwise([0, *rests, len(melody)]):
            notes = melody[first:last]
            phrase = self.phrase(rng, notes, [next(syllables) for _ in notes])
            start = max(0, int((notes[0].start - 0.04) * RATE))  # consonants come before the beat
            breath = 0.003 * np.hanning(RATE // 4) * np.convolve(rng.normal(size=RATE // 4), [1, 1, -1, -1], "same")
            if start > len(breath) and not voice[start - len(breath) : start].any():
                voice[start - len(breath) : start] = breath * rng.uniform(0, 1)
            voice[start : start + len(phrase)] += phrase
        return voice[: int(seconds * RATE)]

    def phrase(self, rng: np.random.Generator, notes: list[Note], syllables: list[tuple[int, int, int]]) -> Audio:
        edges = np.round(np.array([*(note.start for note in notes), notes[-1].start + notes[-1].length]) / FRAME)
        places, semitones, gains, vowels = [], [], [], []
        for note, previous, (start, peak, end), count in zip(
            notes, notes[:1] + notes, syllables, np.diff(edges), strict=False
        ):
            # Consonants keep their speed, and the vowel takes the rest of the note.
            frames, head, tail = np.arange(count), min(peak - start, count / 3), min(end - peak, count / 4)
            vowel = max(start, peak - 1), min(end, peak + 2)
            places.append(np.interp(frames, [0, head, count - tail, count], [start, *vowel, end]))
            vowels.append((frames >= head) & (frames <= count - tail))
            semitones.append(note.pitch + rng.normal(0, 0.1) + inflection(rng, note, previous, frames * FRAME))
            gains.append(np.full(len(frames), (note.velocity / 100) ** 2 / self.envelope[peak].sum()))
        place = np.concatenate(places)
        below, above, share = np.floor(place).astype(int), np.ceil(place).astype(int), (place % 1)[:, None]
        envelope = (self.envelope[below] * (1 - share) + self.envelope[above] * share) * np.concatenate(gains)[:, None]
        envelope /= np.maximum(envelope.sum(axis=1, keepdims=True), 0.02) ** rng.uniform(0.2, 0.6)  # compression
        wander = ndimage.gaussian_filter1d(rng.normal(0, 0.25, len(place)), 3)
        hertz = 440 * 2 ** ((ndimage.gaussian_filter1d(np.concatenate(semitones), 1) + wander - 69) / 12)
        vowel = np.concatenate(vowels)
        aperiodicity = self.aperiodicity[below]
        aperiodicity[vowel] = np.minimum(aperiodicity[vowel], np.geomspace(0.003, 0.9, aperiodicity.shape[1]))
        sound = pyworld.synthesize(hertz * (self.voiced[below] | vowel), envelope, aperiodicity, RATE, 1000 * FRAME)
        return np.asarray(sound * signal.windows.tukey(len(sound), 4 * HOP / len(sound)))


def mix(rng: np.random.Generator, voice: Audio, accompaniment: Audio) -> Audio:
    """The voice, perhaps doubled, with reverb, at -3 to +8 dB over the accompaniment."""
    times = np.arange(len(voice)) / RATE
    if rng.random() < 0.3:
        delay = 0.025 + 0.004 * np.sin(2 * np.pi * rng.uniform(0.2, 0.6) * times)
        voice = voice + 0.7 * np.interp(times - delay, times, voice)
    tail = rng.normal(size=RATE) * 1000 ** (-times[:RATE] / rng.uniform(0.5, 2))
    reverb = signal.oaconvolve(voice, tail / np.linalg.norm(tail))[: len(voice)]
    voice = voice + rng.uniform(0.03, 0.45) * reverb
    return np.asarray(accompaniment + voice * accompaniment.std() / voice.std() * 10 ** (rng.uniform(-3, 8) / 20))
