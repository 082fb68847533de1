"""The separator `room` and the voice, through the whole processor, in simulated rooms."""

from dataclasses import replace

import numpy as np
import pytest

import edge_bss
from tools.scenes import (
    RATE,
    RESPEAKER,
    compose,
    during,
    erle_db,
    line,
    room,
    sdr_db,
    sdr_gain_db,
    taking_turns,
    throughout,
    voices,
)
from tools.scenes.paths import pacing
from tools.scenes.speech import continuous_speech
from tools.streams import joined, process


def channel_of(output, image, span_s):
    return int(np.argmax([sdr_db(source, image, span_s) for source in output.sources.T]))


@pytest.mark.parametrize(("talkers", "least_gain_db"), [(2, 8.5), (3, 7)])
def test_talkers_who_never_pause_are_separated_and_located(talkers, least_gain_db):
    scene = compose(throughout(talkers, 14), room(seed=2), seed=2)
    output = process(scene.audio, geometry_mm=RESPEAKER)
    assert sdr_gain_db(output.sources, scene, (8, 14)) > least_gain_db
    assert sdr_gain_db(output.sources, scene, (3, 8)) > 4.5
    assert not output.sources[:, talkers:].any()
    truths = {
        channel_of(output, scene.images[:, talker], (8, 14)): scene.room.bearings_deg[talker]
        for talker in range(talkers)
    }
    heard = [talker for record in output.records for talker in record.talkers]
    assert {talker.channel for talker in heard} == truths.keys()
    assert np.median([abs((talker.bearing_deg - truths[talker.channel] + 180) % 360 - 180) for talker in heard]) < 5


def test_talkers_are_separated_under_a_louder_loudspeaker():
    scene = compose(throughout(2, 14), echo_db=6)
    assert sdr_gain_db(process(scene.audio, 1).sources, scene, (8, 14)) > 13.5


@pytest.mark.parametrize("start_s", [0, 2.6])
def test_the_loudspeaker_keeps_no_channel_from_before_its_echo_was_found(start_s):
    playback = np.resize(continuous_speech(voices()[0]), 12 * RATE) * (np.arange(12 * RATE) > start_s * RATE)
    scene = compose(during(12, (0, 12)), room(seed=1), seed=1, echo_db=6, playback=playback)
    sources = process(scene.audio, 1).sources
    assert sources[9 * RATE :].any(0).sum() == 1


def test_a_talker_keeps_their_channel_through_a_pause_and_it_is_quiet_meanwhile():
    scene = compose(during(30, [(0, 5), (25, 30)], (5, 10), (10, 20)))
    output = process(scene.audio)
    assert [channel_of(output, image, (0, 25)) for image in scene.images.T] == [0, 1, 2]
    assert sdr_db(output.sources[:, 0], scene.images[:, 0], (25, 30)) > 15
    assert erle_db(output.sources[:, 0], scene.mics[:, 0], (13, 20)) > 20
    active = {record.time_s: [talker.channel for talker in record.talkers] for record in output.records}
    assert [active[time_s] for time_s in (4, 9, 16, 24, 28)] == [[0], [1], [2], [], [0]]


def test_people_who_take_turns_keep_their_channels_clean():
    scene = compose(taking_turns(3, 30, seed=2), room(seed=2), seed=2)
    assert sdr_gain_db(process(scene.audio).sources, scene, (15, 30)) > 18


def test_a_talker_who_changes_seats_is_separated_again_within_five_seconds():
    before = room(seed=2)
    moved = replace(before, seats=before.seats[[0, 2, 1, 3, 4]])
    first, second = (compose(throughout(2, 22), place) for place in (before, moved))
    audio = np.concatenate([first.audio[: 12 * RATE], second.audio[12 * RATE :]])
    settled_db = sdr_gain_db(process(second.audio).sources, second, (17, 22))
    assert sdr_gain_db(process(audio).sources, second, (17, 22)) > settled_db - 2


def test_a_newcomer_gets_the_channel_that_has_been_silent_for_longest():
    scene = compose(during(26, [(0, 4), (8, 12)], (4, 8), (12, 16), (16, 20), (20, 26)), room(seed=3))
    output = process(scene.audio)
    spans_s = [(9, 12), (6, 8), (14, 16), (18, 20), (22.5, 26)]
    assert [channel_of(output, *pair) for pair in zip(scene.images.T, spans_s, strict=True)] == [0, 1, 2, 3, 1]
    assert sdr_db(output.sources[:, 1], scene.images[:, 4], spans_s[4]) > 12


def test_a_dead_first_mic_is_replaced_by_the_next():
    scene = compose(throughout(2, 12), room(seed=1))
    audio = np.insert(scene.mics[:, :3], 0, 0, axis=1)
    assert sdr_gain_db(process(audio).sources, scene, (7, 12)) > 6


def test_two_mics_separate_two_talkers():
    scenes = [
        compose(throughout(2, 12), room(seed, line(2, 60), bearings_deg=(50, 125)), seed=seed) for seed in range(3)
    ]
    assert np.mean([sdr_gain_db(process(scene.audio).sources, scene, (7, 12)) for scene in scenes]) > 5


def test_with_one_mic_the_only_channel_is_the_talker():
    scene = compose(throughout(1, 8))
    output = process(scene.audio[:, :1])
    assert sdr_db(output.sources[:, 0], scene.images[:, 0], (3, 8)) > 18


@pytest.mark.parametrize("talkers", [1, 2])
def test_in_a_quiet_room_the_voice_is_the_talkers_unchanged(talkers):
    scene = compose(throughout(talkers, 10), snr_db=45)
    voice = process(scene.audio).voice
    assert sdr_db(voice, scene.images.sum(1)) > 20
    gains = np.linalg.lstsq(scene.images, voice)[0]
    assert np.abs(20 * np.log10(gains)).max() < 1


def test_the_voice_is_silent_under_the_loudspeaker_and_keeps_an_interruption_whole():
    scene = compose(during(12, (8, 12)), echo_db=10, snr_db=35)
    voice = process(scene.audio, 1).voice
    assert erle_db(voice, scene.mics[:, 0], (4, 7.9)) > 46
    assert sdr_gain_db(voice, scene, (8, 12)) > 31
    assert sdr_db(voice, scene.images[:, 0], (8, 8.3)) > 15


def test_the_voice_loses_a_fan():
    scene = compose(during(16, (0, 13)), fan_db=-5)
    voice = process(scene.audio).voice
    assert sdr_gain_db(voice, scene, (7, 13)) > 5
    assert erle_db(voice, scene.mics[:, 0], (14, 16)) > 20


def test_changing_filters_do_not_click():
    scene = compose(throughout(2, 8), snr_db=60)
    spectrum = np.fft.rfft(scene.audio, axis=0)
    spectrum *= np.clip((5000 - np.linspace(0, RATE / 2, len(spectrum))) / 500, 0, 1)[:, None]
    sources = process(np.fft.irfft(spectrum, axis=0)).sources[RATE:-RATE, :2]
    power = np.abs(np.fft.rfft(sources * np.hanning(len(sources))[:, None], axis=0)) ** 2
    assert power[len(power) * 3 // 4 :].sum() < 1e-7 * power.sum()  # A click would spread above the input's band.


@pytest.mark.parametrize("gain", [1e-4, 3e4])
def test_the_gain_changes_nothing_but_the_level(gain):
    audio = compose(throughout(2, 6)).audio
    assert sdr_db(process(audio * gain).sources / gain, process(audio).sources) > 30


def test_no_input_does_lasting_harm():
    scene = compose(throughout(2, 36), echo_db=6)
    broken = scene.audio[: 2 * RATE].copy()
    broken[::997] = np.resize([np.nan, np.inf, -1e30, 9e5], broken[::997].shape)
    identical = np.repeat(scene.audio[: 2 * RATE, :1], 5, axis=1)
    output = process(np.concatenate([scene.audio[: 6 * RATE], broken, identical, np.ones((RATE, 5)), scene.audio]), 1)
    assert all(np.isfinite(audio).all() for audio in (output.sources, output.voice, output.echo_free))
    fresh_db = sdr_gain_db(process(scene.audio, 1).sources, scene, (28, 36))
    assert sdr_gain_db(output.sources[-36 * RATE :], scene, (28, 36)) > fresh_db - 2


def test_ten_minutes_of_digital_silence_change_nothing():
    scene = compose(throughout(2, 10), echo_db=6)
    processor = edge_bss.Processor(4, 1, outputs=["sources"])
    before = processor.process(scene.audio).sources
    for _ in range(60):
        silence = processor.process(np.zeros((10 * RATE, 5), np.int16)).sources
    after = joined([processor.process(scene.audio), processor.flush()]).sources[-10 * RATE :]
    assert not silence.any()
    assert sdr_gain_db(after, scene, (5, 9)) > sdr_gain_db(before, scene, (5, 9)) - 1


def test_a_newcomer_is_on_their_channel_within_a_third_of_a_second():
    scene = compose(during(14, (0, 14), (9, 12)), room(seed=1), levels_db=(-5, 0))
    sources = process(scene.audio).sources
    assert sdr_db(sources[:, 1], scene.images[:, 1], (9.3, 10.3)) > 7
    assert sdr_db(sources[:, 1], scene.images[:, 1], (9.3, 12)) > 8
    assert erle_db(sources[:, 1], scene.mics[:, 0], (3, 9)) > 25


def test_the_very_first_word_is_on_the_first_channel():
    scene = compose(during(8, (6, 6.8)))
    assert sdr_db(process(scene.audio).sources[:, 0], scene.images[:, 0], (6, 7)) > 15


def test_a_walker_stays_separated_on_one_channel():
    paths = {0: pacing(16 * RATE, (0, 100), 12)}
    scene = compose(throughout(2, 16), room(seed=1, bearings_deg=(50, 220)), paths=paths)
    assert sdr_gain_db(process(scene.audio).sources, scene, (4, 16)) > 7.5


def test_a_far_talker_is_separated_beside_a_near_one():
    scene = compose(throughout(2, 12), room(seed=1), levels_db=(0, -12), snr_db=40)
    assert sdr_gain_db(process(scene.audio).sources, scene, (6, 12)) > 10
