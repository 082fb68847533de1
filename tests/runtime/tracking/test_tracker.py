"""Who is who, through the processor."""

from dataclasses import replace

import numpy as np
import pytest

from edge_bss.runtime.stream.stages import Setup
from edge_bss.runtime.tracking.tracker import Tracker
from tools.kernels import CheckedKernel, last_calls
from tools.scenes import RATE, RESPEAKER, compose, counts_right, during, room, taking_turns, throughout
from tools.scenes.paths import WALK_STEP, pacing, place, steps_of, still
from tools.streams import process


def records_of(scene):
    return process(scene.audio, separator=None, geometry_mm=RESPEAKER).records


def ids_of(records):
    return {talker.id for record in records for talker in record.talkers}


def apart_deg(first, second):
    return np.abs((np.subtract(first, second) + 180) % 360 - 180)


@pytest.mark.parametrize(("seed", "period_s"), [(0, 12), (1, 8), (2, 20)])
def test_a_walker_is_one_person_with_one_id_and_is_followed(seed, period_s):
    path = pacing(20 * RATE, (20, 130), period_s)
    scene = compose(throughout(1, 20), room(seed, rt60_s=0.4), seed=seed, paths={0: path})
    records = records_of(scene)
    assert np.mean(counts_right(records, scene.talking)) >= 0.9
    assert all(record.talkers[0].id == 1 for record in records)
    places_m = path.places_m[[round((record.time_s - 0.6) * RATE / WALK_STEP) for record in records]]
    true_deg = np.degrees(np.arctan2(places_m[:, 1], places_m[:, 0]))
    assert np.median(apart_deg([record.talkers[0].bearing_deg for record in records], true_deg)) < 10


def test_a_walker_and_someone_seated_keep_their_own_ids():
    talking, right = during(20, (0, 20), (7, 20)), []
    for seed in range(3):
        where = room(seed, bearings_deg=(0, 250))
        records = records_of(compose(talking, where, seed=seed, paths={0: pacing(20 * RATE, (10, 110), 12)}))
        right += counts_right(records, talking)
        seen = {(it.id, bool(apart_deg(it.bearing_deg, 250) < 40)) for record in records for it in record.talkers}
        assert seen == {(1, False), (2, True)}
    assert np.mean(right) >= 0.9


def test_people_keep_their_ids_while_the_array_turns():
    still_room = room(2)
    turns = np.radians(20) * np.maximum(steps_of(14 * RATE, WALK_STEP) - 4, 0)
    turning = replace(still_room, space=replace(still_room.space, turns=turns))
    seats = {0: still(place(30, 1.2, 0.4)), 1: still(place(170, 1.4, 0.4))}
    scene = compose(throughout(2, 14), turning, paths=seats)
    records = records_of(scene)
    assert np.mean(counts_right(records, scene.talking)) >= 0.9
    assert ids_of(records) == {1, 2}


def test_people_who_take_turns_keep_their_ids_through_their_pauses():
    scene = compose(taking_turns(3, 40), room(1))
    seats = {
        (talker.id, int(apart_deg(talker.bearing_deg, scene.room.bearings_deg).argmin()))
        for record in records_of(scene)
        for talker in record.talkers
    }
    assert sorted(seats) == [(1, 0), (2, 1), (3, 2)] or sorted(seats) == [(1, 0), (2, 2), (3, 1)]


def test_more_people_than_channels_keep_their_ids():
    spans_s = [[(4 * turn, 4 * turn + 3.5), (20 + 4 * turn, 23.5 + 4 * turn)] for turn in range(5)]
    records = {record.time_s: record for record in records_of(compose(during(40, *spans_s), room(3)))}
    assert [talker.id for time_s in range(3, 40, 4) for talker in records[time_s].talkers] == [1, 2, 3, 4, 5] * 2


def test_the_compiled_kernels_agree_with_plain_jax():
    """On what the processor last gave each of them."""
    setup = Setup(mics=4)
    calls = last_calls(Tracker, setup, compose(throughout(2, 4)).audio)
    assert len(calls) == len(Tracker.kernel_keys(setup))
    for key, state, inputs in calls:
        kernel = CheckedKernel(key, atol=0.02, peak_share=0.002)  # ICA magnifies rounding in weak components.
        kernel.kernel.restore(state)
        kernel(**inputs)
