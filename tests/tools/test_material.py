import numpy as np
import pytest
import pyworld
from scipy import signal

from tools.training.material.composer import STYLES, compose, compose_song
from tools.training.material.singer import Singer
from tools.training.material.synth import RATE


@pytest.mark.parametrize("style", STYLES)
def test_a_seed_gives_one_playable_piece(style):
    first, again, other = (compose(np.random.default_rng(seed), STYLES[style], 10) for seed in (1, 1, 2))
    assert first == again != other
    for part in first + other:
        assert part.notes
        assert all(note.start >= 0 and note.length > 0 and 21 <= note.pitch <= 108 for note in part.notes)


@pytest.mark.parametrize(("hertz", "octave"), [(110, 3), (220, 4)])
def test_a_monotone_talker_sings_the_tune_in_their_own_range(hertz, octave):
    rng, times = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    syllables = signal.sawtooth(2 * np.pi * hertz * times) * np.sin(2 * np.pi * 2 * times) ** 2
    singer = Singer(0.3 * syllables + rng.normal(0, 1e-4, len(times)))
    assert singer.octave == octave

    melody, _ = compose_song(rng, STYLES["pop"], 8, singer.octave)
    sung, _ = pyworld.dio(singer.sing(rng, melody, 12), RATE, frame_period=10)
    heard = np.array([np.median(sung[int(100 * note.start) :][: int(100 * note.length)]) for note in melody])
    written = np.array([440 * 2 ** ((note.pitch - 69) / 12) for note in melody])
    assert len(set(written)) > 3
    assert np.mean(np.abs(heard / written - 1) < 0.04) > 0.7


def test_silence_cannot_be_sung():
    with pytest.raises(ValueError, match="no voiced syllable"):
        Singer(np.zeros(RATE))
