"""Who spoke when, as the records say it."""

import pickle
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from edge_bss import Processor
from edge_bss.runtime.meetings.attendance import Attendance
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.turns import Floor
from tools.kernels import CheckedKernel, last_calls
from tools.scenes import RATE, compose, during, room, taking_turns, throughout, turns_right
from tools.scenes.meetings import changing_seats, round_table
from tools.streams import process


def records_of(audio, **options):
    return process(audio, separator=None, **options).records


def spans_of(records):
    return Floor(talker for record in records for talker in record.talkers).spans()


@cache
def discussion():
    scene = compose(taking_turns(4, 40), room(1))
    return scene, records_of(scene.audio)


def test_the_spans_say_who_spoke_when():
    scene, records = discussion()
    assert turns_right(spans_of(records).values(), scene.talking) > 0.9
    assert records[-1].people == 4


def test_a_span_reaches_back_three_seconds_at_most_and_no_moment_comes_twice():
    by_id = {}
    for record in discussion()[1]:
        for talker in record.talkers:
            assert all(max(record.time_s - 3, 0) <= start < end <= record.time_s for start, end in talker.spans_s)
            by_id.setdefault(talker.id, []).extend(talker.spans_s)
        assert len({talker.id for talker in record.talkers}) == len(record.talkers)
    assert all(first[1] <= second[0] for spans in by_id.values() for first, second in pairwise(sorted(spans)))


@pytest.mark.parametrize("seconds", [2.5, 5])
def test_the_first_words_of_a_stream_are_reported(seconds):
    (spans,) = spans_of(records_of(compose(throughout(1, seconds)).audio)).values()
    assert spans[0][0] < 0.3 and seconds - 0.3 < spans[-1][1] <= seconds


def test_twelve_people_are_told_apart_by_four_mics():
    talking = during(
        98,
        *(
            [(4 * person, 4 * person + 3.7), (48 + 4 * (5 * person % 12), 51.7 + 4 * (5 * person % 12))]
            for person in range(12)
        ),
    )
    records = records_of(round_table(talking).audio)
    assert records[-1].people == 12
    assert turns_right(spans_of(records).values(), talking) > 0.9


def test_people_who_change_seats_in_silence_are_known_again():
    talking = during(64, *([(start, start + 3.7) for start in range(first, 64, 8)] for first in (0, 4)))
    records = records_of(changing_seats(talking, room(2), 31.95, [2, 3]).audio)
    assert records[-1].people == 2
    assert turns_right(spans_of(records).values(), talking) > 0.9
    for at, record in enumerate(records):
        retired = {old for talker in record.talkers for old in talker.was}
        assert retired.isdisjoint(talker.id for later in records[at:] for talker in later.talkers)


def test_a_meeting_ends_after_its_gap_and_its_voices_are_forgotten():
    audio = compose(during(32, [(0, 4), (26, 32)], (5, 9))).audio
    processor = Processor(4, separator=None, thresholds={"meeting_gap_s": 10})
    first = processor.process(audio[: 24 * RATE]).records
    learnt = processor.hand_over().stages
    assert not learnt["meetings"].seats
    assert not any(values.any() for values in learnt["tracking"].known.values())
    second = processor.process(audio[24 * RATE :]).records
    people = {record.time_s: record.people for record in first + second}
    assert [people[time_s] for time_s in (4, 9, 18, 22, 31)] == [1, 2, 2, 0, 1]
    assert min(spans_of(second)) > max(spans_of(first)), "an id is never given again"


def test_another_processor_goes_on_with_the_meeting():
    scene, records = discussion()
    first, second = (Processor(4, separator=None) for _ in range(2))
    first.process(scene.audio[: 25 * RATE])
    second.take_back(pickle.loads(pickle.dumps(first.hand_over())))
    later = second.process(scene.audio[25 * RATE :]).records
    assert later[-1].people == 4
    assert spans_of(later).keys() <= spans_of(records).keys()


def test_an_empty_room_has_no_people():
    assert {record.people for record in records_of(np.zeros((5 * RATE, 4), np.float32))} == {0}


def test_the_compiled_kernels_agree_with_plain_jax():
    setup = Setup(mics=4, separator=None, outputs=())
    calls = last_calls(Attendance, setup, compose(throughout(2, 4)).audio)
    assert len(calls) == len(Attendance.kernel_keys(setup))
    for key, state, inputs in calls:
        kernel = CheckedKernel(key, atol=0.02, peak_share=0.002)
        kernel.kernel.restore(state)
        kernel(**inputs)
