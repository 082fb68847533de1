"""Channel health as the records show it."""

from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_bss import Processor
from edge_bss.dimensions import BINS, FRAME_SAMPLES, HOP_SAMPLES, SECOND_FRAMES
from edge_bss.runtime.health.monitor import MISPLACED_REFERENCE, NO_SIGNAL, ChannelHealth
from edge_bss.runtime.stream.captured import CapturedSeconds
from edge_bss.runtime.stream.stages import Second, Setup
from edge_bss.runtime.stream.stft import ANALYSIS_WINDOW
from tools.scenes import RATE, UMA_8, circle, clatter, compose, in_stages, line, music, room, throughout

SECONDS = 8
TIME_S = np.arange(SECONDS * RATE) / RATE
HISS = np.random.default_rng(0).standard_normal((SECONDS * RATE, 8))
BUZZ = sum(np.sin(2 * np.pi * 50.02 * harmonic * TIME_S) / harmonic for harmonic in (1, 2, 3, 5, 7))
COMING_AND_GOING = in_stages([0, 1, 2, 0], SECONDS / 4)


@cache
def talk():
    return compose(throughout(2, SECONDS), snr_db=25).mics


def assess(audio, references=0):
    """Each second's health, without the rest of the processor, so that any array can be tried without a compile."""
    mics = audio.shape[1] - references
    health = ChannelHealth(Setup(mics=mics, references=references))
    planar = np.pad(audio.T.astype(np.float32), ((0, 0), (FRAME_SAMPLES - HOP_SAMPLES, 0)))
    frames = np.lib.stride_tricks.sliding_window_view(planar[:mics], FRAME_SAMPLES, 1)[:, ::HOP_SAMPLES]
    found = []
    for first in np.arange(len(audio) // RATE) * RATE // HOP_SAMPLES:
        spectra = np.fft.rfft(frames[:, first : first + SECOND_FRAMES] * ANALYSIS_WINDOW)[..., :BINS].swapaxes(0, 1)
        samples = audio[first * HOP_SAMPLES : (first + SECOND_FRAMES) * HOP_SAMPLES].T.astype(np.float32)
        found.append(health.assess(Second(SECOND_FRAMES, samples, np.stack([spectra.real, spectra.imag], 1), None)))
    return found


def summaries(audio, references=0):
    """Of the seconds that get a record."""
    return {health.summary for health in assess(audio, references)[2:]}


def records(audio, **options):
    processor = Processor(audio.shape[1], separator=None, **options)
    return processor.process(audio).records + processor.flush().records


FAULTS = {
    "zeros": ("dead", lambda mics: 0),
    "a constant": ("stuck", lambda mics: 0.3),
    "a looping buffer": ("stuck", lambda mics: np.resize(mics[5000:5777, 0], len(mics))),
    "a copy": ("duplicated", lambda mics: mics[:, 0]),
    "an inverted, quieter copy": ("duplicated", lambda mics: -0.3 * mics[:, 0]),
    "flat tops at full scale": ("clipping", lambda mics: np.clip(40 * mics[:, 1], -1, 1)),
    "flat tops far under it": ("clipping", lambda mics: np.clip(mics[:, 1], -0.02, 0.02)),
    "loud hiss": ("noise-only", lambda mics: 0.2 * HISS[:, 0]),
    "faint hiss": ("noise-only", lambda mics: 1e-5 * HISS[:, 0]),
    "hum": ("noise-only", lambda mics: 0.05 * np.sin(2 * np.pi * 60.01 * TIME_S)),
    "buzz": ("noise-only", lambda mics: 0.05 * BUZZ + 1e-4 * HISS[:, 0]),
}


def broken(kind, mics=4):
    audio = talk()[:, :mics].copy()
    audio[:, 1] = FAULTS[kind][1](audio)
    return audio


@pytest.mark.parametrize("gain", [1e-3, 30])
@pytest.mark.parametrize("kind", FAULTS)
def test_a_faulty_mic_is_named_and_left_out_at_any_gain(kind, gain):
    for health in assess(gain * broken(kind))[2:]:
        assert (health.summary, health.countable) == (f"mic 1 {FAULTS[kind][0]}", True)
        assert health.live.tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize("kind", FAULTS)
def test_one_good_mic_of_two_supports_no_count(kind):
    health = assess(broken(kind, mics=2))[-1]
    assert (health.mic_health, health.countable) == (["ok", FAULTS[kind][0]], False)


def test_a_mic_goes_in_the_second_it_fails_and_comes_back_a_window_after():
    audio = talk().copy()
    audio[RATE // 2 : 3 * RATE, 2] = 0
    assert [health.live[2] for health in assess(audio)] == [0, 0, 0, 0, 0, 1, 1, 1]


def test_zeros_are_a_fault_once_they_fill_the_window():
    audio = talk().copy()
    audio[:RATE] = audio[3 * RATE - HOP_SAMPLES :] = 0
    assert [health.summary for health in assess(audio)] == [NO_SIGNAL, *["ok"] * 4, *[NO_SIGNAL] * 3]


ARRAYS = {
    "two": line(2, 60),
    "seven": UMA_8,
    "dense line": line(8, 10),
    "uneven line": ((113, 0), (-36, 0), (-76, 0), (-113, 0)),
    "wide": circle(4, 600),
}


@pytest.mark.parametrize(("array", "rt60_s"), list(zip(ARRAYS, [0.3, 0.15, 0.15, 0.3, 0.5], strict=True)))
def test_healthy_arrays_raise_no_alarm(array, rt60_s):
    audio = compose(COMING_AND_GOING, room(1, ARRAYS[array], rt60_s), snr_db=45).mics
    mics = audio.shape[1]
    mismatch = np.resize([-1, 2, 0.5, 1], mics)
    assert summaries(audio) == {"ok"}
    assert summaries(audio * mismatch + 1e-3 * HISS[:, :mics]) == {"ok"}
    assert summaries(audio + 0.2 * BUZZ[:, None] + 0.1) == {"ok"}


def test_quiet_rooms_raise_no_alarm():
    assert summaries(1e-6 * HISS[:, :4]) == {"ok"}
    assert summaries(np.round(0.16 * HISS[:, :4] * [1, 1, 1.5, 0.1]) / 128) == {"ok"}  # Barely moves the last bit.
    assert summaries(compose(throughout(0, SECONDS), fan_db=0, noise=clatter(SECONDS)).mics) == {"ok"}


@pytest.mark.parametrize("delay_samples", [0, 30, 900])
def test_a_processed_channel_is_no_microphone(delay_samples):
    processed = 3 * np.roll(talk().mean(1), delay_samples)
    assert summaries(np.column_stack([processed, talk()])) == {"mic 0 not a microphone"}


@pytest.mark.parametrize("playback", [None, music(SECONDS)], ids=["speech", "music"])
def test_a_playback_channel_is_no_microphone(playback):
    audio = compose(throughout(1, SECONDS), echo_db=6, playback=playback).audio
    assert summaries(audio) == {"mic 4 not a microphone"}
    assert summaries(audio, references=1) == {"ok"}


@pytest.mark.parametrize("playing", [False, True])
def test_rotated_channels_are_noticed(playing):
    scene = compose(throughout(1, SECONDS), room(1, circle(6, 46)), echo_db=6 if playing else None)
    audio = np.column_stack([scene.mics, *[scene.references if playing else 0 * TIME_S] * 2])
    assert summaries(audio, references=2) == {"ok"}
    for rotation in (2, 4, 6):
        health = assess(np.roll(audio, rotation, axis=1), references=2)[-1]
        assert MISPLACED_REFERENCE in health.summary
        assert not health.countable


def test_clipping_is_seen_before_resampling_and_named_by_its_channel():
    audio = soxr.resample(talk()[: 4 * RATE], RATE, 44_100)
    audio[:, 3] = np.clip(audio[:, 3], -0.03, 0.03)
    assert {record.health for record in records(audio, rate=44_100, channel_numbers=[1, 2, 3, 4])} == {"mic 4 clipping"}


def test_all_zeros_is_no_count():
    assert {(record.count, record.health) for record in records(np.zeros((4 * RATE, 4)))} == {(None, NO_SIGNAL)}


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.lists(st.integers(0, 24_000), max_size=6))
def test_captured_seconds_do_not_depend_on_the_blocks(cuts):
    audio = np.arange(48_000, dtype=np.float32).reshape(-1, 2)
    captured, taken, added = CapturedSeconds(1, 8000), 0, 0
    for block in np.split(audio, sorted(cuts)):
        captured.add(block)
        added += len(block)
        while added >= 8000 * (taken + 1) - HOP_SAMPLES // 4:  # The earliest that a second can end.
            np.testing.assert_array_equal(captured.take()[0], audio[8000 * taken :][:7872, 0])
            taken += 1
    assert taken == 3
