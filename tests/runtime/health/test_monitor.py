"""Channel health as the records show it."""

from functools import cache
from itertools import islice

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from edge_bss import Processor
from edge_bss.dimensions import HOP_SAMPLES
from edge_bss.runtime.health.monitor import MISPLACED_REFERENCE, NO_SIGNAL, ONLY_HUM, ChannelHealth
from edge_bss.runtime.stream.captured import CapturedSeconds
from edge_bss.runtime.stream.recording import seconds_of
from edge_bss.runtime.stream.stages import Setup
from tools.scenes import RATE, UMA_8, circle, clatter, compose, in_stages, line, music, room, taking_turns, throughout

SECONDS = 8
TIME_S = np.arange(SECONDS * RATE) / RATE
HISS = np.random.default_rng(0).standard_normal((SECONDS * RATE, 8))
BUZZ = sum(np.sin(2 * np.pi * 50.02 * harmonic * TIME_S) / harmonic for harmonic in (1, 2, 3, 5, 7))
COMING_AND_GOING = in_stages([0, 1, 2, 0], SECONDS / 4)


@cache
def talk():
    return compose(throughout(2, SECONDS), snr_db=25).mics


@cache
def long_talk():
    return compose(throughout(2, 2 * SECONDS)).mics


@cache
def talk_in_noise():
    return compose(throughout(1, SECONDS), room(1, UMA_8), snr_db=10).mics


def assess(audio, references=0):
    """Each second's health, without the rest of the processor, so that any array can be tried without a compile."""
    setup = Setup(mics=audio.shape[1] - references, references=references)
    return list(map(ChannelHealth(setup).assess, islice(seconds_of(audio, setup, kernels=None), len(audio) // RATE)))


def summaries(audio, references=0):
    """Of the seconds that get a record."""
    return {health.summary for health in assess(audio, references)[2:]}


def records(audio, **options):
    processor = Processor(audio.shape[1], separator=None, **options)
    return processor.process(audio).records + processor.flush().records


def crackle(kind, seed):
    """What a bad contact adds to a channel."""
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal(len(TIME_S))
    noise *= {
        "clicks": rng.random(len(noise)) < 20 / RATE,
        "bursts": rng.lognormal(0, 1.2, len(noise) // 800).repeat(800),
        "roar": 1,
    }[kind]
    noise = lfilter([1], [1, -0.8], noise)
    return noise / noise.std()


def hum(mains_hz, harmonics):
    """Of unit power. The mains waver a little."""
    phase = 2 * np.pi * np.cumsum(mains_hz + 0.02 * np.sin(TIME_S)) / RATE
    wave = sum(np.sin(harmonic * (phase + harmonic)) / harmonic for harmonic in range(1, harmonics + 1))
    return (wave / wave.std())[:, None]


def on_another_clock(audio, mics, ppm):
    audio = audio.copy()
    resampled = soxr.resample(audio[:, mics], RATE, RATE * (1 + ppm * 1e-6), "VHQ")
    audio[:, mics] = np.pad(resampled, ((0, RATE), (0, 0)))[: len(audio)]
    return audio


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
    "crackle": ("noise-only", lambda mics: 0.05 * crackle("bursts", 0)),
    "30 dB down": ("faint", lambda mics: 10**-1.5 * mics[:, 1]),
    "30 dB down, with its own hiss": ("faint", lambda mics: 10**-1.5 * mics[:, 1] + 1e-4 * HISS[:, 0]),
    "dropouts": ("dead", lambda mics: mics[:, 1] * (abs(TIME_S % 1 - 0.4) > 0.03)),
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


@pytest.mark.parametrize("shared", [False, True], ids=["own", "shared"])
@pytest.mark.parametrize("kind", ["clicks", "bursts", "roar", "buzz"])
@pytest.mark.parametrize(("mics", "bad"), [(4, [0, 1]), (4, [1, 3]), (5, [1, 2]), (7, [0, 4, 6])])
def test_the_mics_that_hear_the_room_are_kept_when_up_to_half_are_broken(mics, bad, kind, shared):
    audio = talk_in_noise()[:, :mics].copy()
    for mic, gain in zip(bad, (0.1, 0.002, 0.02), strict=False):
        noise = hum(60.02, 30)[:, 0] if kind == "buzz" else crackle(kind, 0 if shared else mic)
        audio[:, mic] = gain * (noise + 0.03 * HISS[:, mic])
    found = assess(audio)
    assert all(set(np.flatnonzero(health.live == 0)) <= set(bad) for health in found)
    assert all(np.flatnonzero(health.live == 0).tolist() == bad and health.countable for health in found[2:])


@pytest.mark.parametrize("kind", ["clicks", "bursts"])
@pytest.mark.parametrize("bad", [[2], [0, 3]])
def test_crackle_in_a_silent_room_does_not_condemn_the_good_mics(bad, kind):
    audio = 1e-4 * HISS[:, :5]
    audio[:, bad] += 0.05 * crackle(kind, 1)[:, None]
    assert np.flatnonzero(assess(audio)[-1].live == 0).tolist() == bad


def test_a_mic_drowned_in_its_own_noise_is_left_out():
    assert assess(talk() + [0, 0, 0.3, 0] * HISS[:, :4])[-1].summary == "mic 2 noise-only"


@pytest.mark.parametrize(
    ("gains", "summary"), [([0.02, 1, 0.03, 1], "mic 0 faint, mic 2 faint"), ([0.1, 1, 1, 1], "ok")]
)
def test_faint_mics_are_named_and_one_that_is_turned_down_is_kept(gains, summary):
    assert summaries(talk() * gains) == {summary}


@pytest.mark.parametrize(
    ("moved", "ppm", "left_out"),
    [([2, 3], 20, [2, 3]), ([1, 3], -60, [1, 3]), ([0], 35, [0]), ([2], -200, [2]), ([1, 2, 3], 100, [0])],
)
def test_mics_on_another_clock_are_named_and_left_out(moved, ppm, left_out):
    for health in assess(on_another_clock(long_talk(), moved, ppm))[12:]:
        assert health.summary == ", ".join(f"mic {mic} on another clock" for mic in left_out)
        assert (np.flatnonzero(health.live == 0).tolist(), health.countable) == (left_out, True)


def test_a_slow_drift_is_noticed_while_people_take_turns():
    audio = compose(taking_turns(3, 50)).mics
    assert summaries(audio) == {"ok"}
    assert assess(on_another_clock(audio, [2, 3], 6))[-1].mic_health == ["ok", "ok", *["on another clock"] * 2]


def test_two_mics_on_two_clocks_support_no_count():
    assert not assess(on_another_clock(long_talk()[:, :2], [1], 50))[-1].countable


@pytest.mark.parametrize("mics", [1, 4])
@pytest.mark.parametrize(("mains_hz", "harmonics"), [(50, 1), (49.8, 40), (60.03, 1), (60.2, 7)])
def test_hum_alone_is_no_empty_room(mains_hz, harmonics, mics):
    audio = 1e-4 * (HISS[:, :mics] + hum(mains_hz, harmonics) * [10, 8, 15, 10][:mics])
    assert {(health.summary, health.countable) for health in assess(audio)} == {(ONLY_HUM, False)}


@pytest.mark.parametrize("harmonics", [1, 40])
def test_a_room_that_is_heard_under_hum_is_healthy(harmonics):
    empty_room = compose(throughout(0, SECONDS)).mics
    assert summaries(empty_room + 20 * empty_room.std() * hum(50, harmonics)) == {"ok"}
    assert summaries(talk()[:, :1] + 0.2 * hum(60, harmonics)) == {"ok"}
    assert summaries(1e-4 * (HISS[:, :4] + hum(50, harmonics))) == {"ok"}


def test_hum_is_a_fault_once_it_fills_the_window_and_no_longer_than_it_lasts():
    audio = talk().copy()
    audio[RATE : 6 * RATE] = (1e-4 * (HISS[:, :4] + 10 * hum(50, 5)))[RATE : 6 * RATE]
    assert [health.summary for health in assess(audio)] == [*["ok"] * 3, *[ONLY_HUM] * 3, "ok", "ok"]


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
    "wide": circle(4, 750),
    "one far from the rest": ((0, 0), (40, 0), (0, 40), (1200, 300)),
    "tiny": circle(4, 5),
}


@pytest.mark.parametrize(("array", "rt60_s"), list(zip(ARRAYS, [0.3, 0.15, 0.15, 0.3, 0.5, 0.4, 0.3], strict=True)))
def test_healthy_arrays_raise_no_alarm(array, rt60_s):
    audio = compose(COMING_AND_GOING, room(1, ARRAYS[array], rt60_s), snr_db=45).mics
    mics = audio.shape[1]
    mismatch = np.resize([-1, 2, 0.5, 1], mics)
    assert summaries(audio) == {"ok"}
    assert summaries(audio * mismatch + 1e-3 * HISS[:, :mics]) == {"ok"}
    assert summaries(audio + 0.2 * BUZZ[:, None] + 0.1) == {"ok"}


def test_wind_and_music_raise_no_alarm():
    gusts = np.column_stack([lfilter([1], [1, -1.96, 0.9604], crackle("bursts", mic)) for mic in range(4)])
    assert summaries(talk() + 0.1 * gusts / gusts.std() * [1, 0.1, 0.5, 1]) == {"ok"}
    assert summaries(compose(throughout(0, SECONDS), fan_db=0, noise=music(SECONDS)).mics) == {"ok"}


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


@pytest.mark.parametrize("dead", [False, True])
def test_a_chime_on_the_reference_is_no_mic(dead):
    for pitch_hz in (330, 880, 1320, 2000, 3100):
        chime = np.exp(-4 * (TIME_S % 1)) * np.sin(2 * np.pi * pitch_hz * TIME_S)
        audio = compose(throughout(0, SECONDS), room(1, UMA_8), echo_db=12, playback=chime).audio
        audio[:, 3] *= not dead
        assert summaries(audio, references=1) == {"mic 3 dead" if dead else "ok"}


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
