"""The pooled rule, through the processor, on voices and rooms that it was not trained on."""

from functools import cache
from operator import attrgetter

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_bss.api import Processor, load_kernels
from edge_bss.runtime.counting.decision import Decider
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.thresholds import LIMITS, Thresholds
from tools import scenes
from tools.scenes import RATE, compose, counts_right, during, in_stages, room, taking_turns, throughout
from tools.scenes.arrays import Array
from tools.scenes.performance import drawled
from tools.scenes.signals import at_level
from tools.scenes.speech import continuous_speech

SETUP = Setup(mics=4)
COUNTING_THRESHOLDS = [name for name, limits in LIMITS.items() if "pooled" in limits.used_by]
ROOMS = [(0, scenes.RESPEAKER, 0.3), (1, scenes.RESPEAKER, 0.2), (2, scenes.RESPEAKER, 0.45)]


def run(audio, **options):
    """The records, and the evidence behind each."""
    processor = Processor(4, audio.shape[1] - 4, separator=None, **options)
    first, last = processor.process(audio), processor.flush()
    return first.records + last.records, first.evidence + last.evidence


def counts(audio, **options):
    return [record.count for record in run(audio, **options)[0]]


def share_right(talking, rooms=ROOMS, start_s=4, presence_s=2, **options):
    right = []
    for seed, place in enumerate(rooms):
        records, _ = run(compose(talking, room(*place), seed=seed, **options).audio)
        right += counts_right(records, talking, start_s=start_s, presence_s=presence_s)
    return np.mean(right)


@cache
def comings_and_goings():
    scene = compose(in_stages([2, 0, 1]))
    return scene, *run(scene.audio)


@cache
def decider():
    return Decider(SETUP, load_kernels(Decider.kernel_keys(SETUP)))


def test_rooms():
    assert share_right(in_stages([1, 3, 0, 2])) >= 0.9


def test_crowd():
    assert share_right(in_stages([3, 4], stage_s=9)) >= 0.75


def test_conversation():
    assert share_right(taking_turns(3, 24), presence_s=1) >= 0.9


def test_a_fan_is_no_talker():
    assert share_right(in_stages([0, 2, 1]), fan_db=-8) >= 0.9


def test_the_loudspeaker_is_no_talker():
    assert share_right(in_stages([0, 0, 1, 2], stage_s=5), start_s=7, echo_db=6) >= 0.9


def test_a_loudspeaker_that_distorts_is_no_talker():
    assert share_right(in_stages([0, 0, 1, 2], stage_s=5), start_s=7, echo_db=15, distortion=0.5) >= 0.9


def test_a_far_talker_is_counted_beside_a_near_one():
    assert share_right(in_stages([1, 2, 3]), levels_db=(0, -10, -10), snr_db=35) >= 0.85


def test_a_hall():
    assert share_right(in_stages([1, 3, 0, 2]), [(seed, scenes.RESPEAKER, 0.9) for seed in range(2)]) >= 0.85


@pytest.mark.parametrize(
    "array",
    [
        pytest.param(scenes.circle(4, 7), id="1 cm apart"),
        pytest.param(scenes.circle(4, 500), id="1 m across"),
        pytest.param(Array.coincident(np.array([45, 135, 225, 315])), id="coincident"),
    ],
)
def test_arrays_of_any_size(array):
    assert share_right(in_stages([1, 0, 2]), [(seed, array, 0.3) for seed in range(2)]) >= 0.85


def test_a_song_is_nobody_but_a_talker_beside_it_is_counted():
    words = continuous_speech(scenes.voices()[0])[: 14 * RATE]
    song = at_level(drawled(np.random.default_rng(0), words), 0) + at_level(scenes.music(14), 0)
    assert share_right(in_stages([0, 1], stage_s=7), fan_db=-4, noise=song) >= 0.85


def test_mics_in_a_line():
    assert share_right(in_stages([1, 3, 0, 2]), [(0, scenes.PS_EYE, 0.3), (1, scenes.line(4, 50), 0.3)]) >= 0.85


@pytest.mark.parametrize("sound", [scenes.clatter, scenes.music])
def test_an_empty_room_with_other_sounds_holds_nobody(sound):
    assert share_right(throughout(0, 14), fan_db=0, noise=sound(14)) >= 0.9


@pytest.mark.parametrize(("dead", "stages"), [([3], [1, 3, 0, 2]), ([1, 3], [1, 0, 2])])
def test_fewer_mics_count_as_far_as_they_can(dead, stages):
    scene = compose(in_stages(stages))
    records, _ = run(scene.audio * ~np.isin(range(4), dead))
    assert np.mean(counts_right(records, scene.talking)) >= 0.85
    assert all(record.saturated == (record.count == 4 - len(dead)) for record in records if record.count is not None)


def test_half_a_second_of_speech_is_heard_and_then_forgotten():
    assert counts(compose(during(10, (4.2, 4.9))).audio) == [0, 0, 1, 1, 1, 0, 0, 0]


def hum(samples):
    return 0.02 * np.sin(2 * np.pi * 50 * np.arange(samples) / RATE)[:, None]


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda audio: audio * [1, 0.6, 1.5, 1], id="mismatched"),
        pytest.param(lambda audio: audio * [1, -1, 1, 1], id="inverted"),
        pytest.param(lambda audio: audio[:, [2, 0, 1, 3]], id="reordered"),
        pytest.param(lambda audio: audio + hum(len(audio)), id="hum"),
        pytest.param(lambda audio: audio + 0.1, id="offset"),
        pytest.param(lambda audio: soxr.resample(soxr.resample(audio, RATE, 8000), 8000, RATE), id="8 kHz"),
    ],
)
def test_the_count_survives(change):
    scene, _, _ = comings_and_goings()
    assert all(counts_right(run(change(scene.audio))[0], scene.talking))


@pytest.mark.parametrize("gain", [1e-4, 30])
def test_the_gain_changes_no_probability(gain):
    scene, records, _ = comings_and_goings()
    for record, scaled in zip(records, run(scene.audio * gain)[0], strict=True):
        assert scaled.probabilities == pytest.approx(record.probabilities, abs=0.01)


def test_digital_silence_before_the_speech_changes_nothing():
    speech = compose(throughout(2, 6)).audio
    assert counts(np.pad(speech, ((4 * RATE, 0), (0, 0))))[-3:] == counts(speech)[-3:] == [2, 2, 2]


def test_a_short_clip_is_counted():
    assert counts(compose(throughout(1, 1.6)).audio) == [1]


def test_min_snr_leaves_out_the_quieter_talker_first():
    talking = during(8, [(1, 2.2), (4, 5.2)], [(2.6, 3.6), (5.8, 6.9)])
    _, evidence = run(compose(talking, levels_db=(0, -14), snr_db=35).audio)
    answers = [decider().decide(evidence[4], Thresholds(min_snr_db=level)).count for level in range(0, 61, 2)]
    assert list(dict.fromkeys(answers)) == [2, 1, 0]


def test_confidence_decides_a_doubtful_window():
    evidence = comings_and_goings()[2][0].copy()
    evidence[:5] = 0.1, 0.3, 0.4, 0.15, 0.05
    answers = [decider().decide(evidence, Thresholds(confidence=level)).count for level in (0.04, 0.1, 0.5, 0.8, 0.95)]
    assert answers == [4, 3, 2, 1, 0]


@cache
def one_under_another(seed):
    """The evidence of two who talk at once, one 8 dB under the other."""
    return run(compose(throughout(2, 9), room(*ROOMS[seed]), seed=seed, levels_db=(0, -8)).audio)[1]


@pytest.mark.parametrize("changes", [{"noise_power": 0.4}, {"reverb_power": 0.45, "reverb_correlation": 0}])
def test_the_papers_thresholds_drop_a_talker_8_db_under_another(changes):
    windows = [evidence for seed in range(len(ROOMS)) for evidence in one_under_another(seed)]
    usual, strict = ([decider().decide(it, Thresholds(**given)).count for it in windows] for given in ({}, changes))
    assert usual.count(2) >= 0.9 * len(windows)
    assert strict.count(1) >= 0.9 * len(windows)
    assert 0 not in strict


def test_a_talker_whom_the_thresholds_drop_is_not_listed_either():
    scene = compose(throughout(2, 7), levels_db=(-8, 0))
    records, _ = run(scene.audio, thresholds=Thresholds(noise_power=0.4), geometry_mm=scenes.RESPEAKER)
    for record in records:
        (talker,) = record.talkers
        assert talker.bearing_deg == pytest.approx(scene.room.bearings_deg[1], abs=10)


@pytest.mark.parametrize("changes", [{"noise_power": 0.9}, {"reverb_power": 1, "reverb_correlation": 0}])
def test_the_papers_thresholds_leave_a_lone_talker(changes):
    assert set(counts(compose(throughout(1, 6)).audio, thresholds=Thresholds(**changes))) == {1}


@settings(deadline=None, derandomize=True, max_examples=60)
@given(
    name=st.sampled_from(COUNTING_THRESHOLDS),
    shares=st.tuples(st.floats(0, 1), st.floats(0, 1)).map(sorted),
    window=st.integers(0, 15),
)
def test_each_threshold_moves_the_count_only_one_way(name, shares, window):
    limits, evidence = LIMITS[name], comings_and_goings()[2][window]
    values = np.interp(shares, (0, 1), (limits.low, limits.high)).tolist()
    fewer, more = (
        decider().decide(evidence, Thresholds(**{name: value}))
        for value in (values[::-1] if "Higher counts fewer" in limits.meaning else values)
    )
    assert fewer.count <= more.count
    assert (np.cumsum(fewer.votes) >= np.cumsum(more.votes)).all()
    assert fewer.votes == more.votes or "vote" in limits.used_by


@pytest.mark.parametrize("name", COUNTING_THRESHOLDS)
def test_no_threshold_is_ignored(name):
    limits, usual = LIMITS[name], Thresholds(reverb_power=0.5, reverb_correlation=0.05)
    at_low, at_high = (
        [decider().decide(evidence, usual.changed({name: value})) for evidence in comings_and_goings()[2]]
        for value in (limits.low, limits.high)
    )
    for figure in ("count", "votes") if "vote" in limits.used_by else ("count",):
        assert list(map(attrgetter(figure), at_low)) != list(map(attrgetter(figure), at_high))


def test_every_record_has_votes_and_probabilities():
    for record in comings_and_goings()[1]:
        assert sum(record.votes) == 64
        assert sum(record.probabilities) == pytest.approx(1, abs=0.01)


def test_no_more_are_listed_than_are_counted():
    records = comings_and_goings()[1]
    assert all(len(record.talkers) <= record.count for record in records)
    assert {len(record.talkers) for record in records} == {0, 1, 2}


@pytest.mark.parametrize("window_s", [1, 2, 6, 10])
def test_the_count_looks_back_as_far_as_its_window(window_s):
    talking = during(24, (0, 5), (6.5, 12), (19, 24))
    records, _ = run(compose(talking).audio, window_s=window_s)
    right = counts_right(records, talking, start_s=window_s, window_s=window_s, presence_s=0.9)
    assert np.mean(right) >= 0.9
