"""The separator `room` on mics as they are sold: unequal, far apart or coincident, overdriven, and failing."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from edge_bss.runtime.separation.dropouts import Dropouts
from tools.scenes import RATE, compose, erle_db, line, room, sdr_db, sdr_gain_db, throughout
from tools.scenes.arrays import Array
from tools.streams import process

SPAN_S = (7, 12)


@pytest.fixture(scope="module")
def scene():
    return compose(throughout(2, 12), room(seed=1))


def separation_db(scene):
    return sdr_gain_db(process(scene.audio).sources, scene, SPAN_S)


@pytest.fixture(scope="module")
def matched_db(scene):
    return separation_db(scene)


@pytest.mark.parametrize("gains", [(1, 1.4, 0.7, 1.2), (1, 1, 0.1, 1), (1, -1, 1, 1)])
def test_mics_of_unequal_gain_or_polarity_separate_as_well_as_matched_ones(scene, matched_db, gains):
    assert separation_db(replace(scene, mics=scene.mics * np.float32(gains))) > matched_db - 1 > 7


def test_a_mic_with_another_response_costs_little(scene, matched_db):
    mics = scene.mics.copy()
    mics[:, 1] = lfilter([0.4], [1, -0.6], mics[:, 1])
    assert separation_db(replace(scene, mics=mics)) > matched_db - 1.5


@pytest.mark.parametrize("array", [line(2, 1500), Array.coincident(np.array([35, 145]))], ids=["wide", "xy"])
def test_mics_far_apart_and_mics_at_one_point_separate(array):
    assert separation_db(compose(throughout(2, 12), room(1, array, bearings_deg=(45, 130)))) > 5


def test_a_first_order_ambisonic_mic_separates():
    patterns = np.vstack([np.zeros(3), 100 * np.eye(3)])  # W, then X, Y and Z with next to no omnidirectional part.
    place = room(1, replace(Array.ideal(np.zeros((4, 3))), patterns=np.stack([patterns] * 3)), bearings_deg=(45, 130))
    assert separation_db(compose(throughout(2, 12), replace(place, seats=place.seats / [1, 100, 100, 100]))) > 7


def test_a_faint_first_mic_is_named_and_the_outputs_are_heard_at_the_next(scene):
    output = process(np.column_stack([scene.mics[:, 3] / 50, scene.mics[:, :3]]))
    assert output.records[-1].health == "mic 0 faint"
    assert sdr_db(output.voice, scene.images.sum(1), (0.5, 12)) > 15
    assert sdr_gain_db(output.sources, scene, SPAN_S) > 6


def test_the_voice_goes_on_within_a_quarter_second_of_the_first_mics_death(scene):
    mics = scene.mics.copy()
    mics[6 * RATE :, 0] = 0
    voice = process(mics).voice
    assert max(erle_db(voice, mics[:, 1], (start_s, start_s + 0.25)) for start_s in np.arange(6.25, 9, 0.25)) < 3


def test_a_knock_on_one_mic_drops_no_other():
    dropouts, live = Dropouts(4), np.ones(4, np.float32)
    assert all(dropouts.hear([1, 1e5, 1, 1], live) is None for _ in range(10))
    left = [dropouts.hear([1, 1, 1e-4, 1], live) for _ in range(3)]
    assert left[:2] == [None, None]
    assert left[2].tolist() == [1, 1, 0, 1]


def test_a_dc_offset_stays_out_of_the_outputs(scene, matched_db):
    output = process(scene.mics / 10 + np.float32([-0.05, -0.055, 0.045, -0.06]))
    assert sdr_db(10 * output.voice, scene.images.sum(1), (4, 12)) > 20
    assert sdr_gain_db(10 * output.sources, scene, SPAN_S) > matched_db - 1


def test_clipped_talkers_are_separated_though_their_count_is_unknown(scene):
    gain = 1 / np.quantile(np.abs(scene.mics), 0.97)
    loud = replace(scene, mics=np.clip(gain * scene.mics, -1, 1), images=gain * scene.images)
    output = process(loud.audio)
    assert output.records[-1].count is None
    assert sdr_gain_db(output.sources, loud, SPAN_S) > 4
