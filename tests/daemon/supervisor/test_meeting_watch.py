import math
import random
from itertools import groupby

import pytest

from edge_bss.daemon.supervisor.meeting_watch import MeetingWatch
from edge_bss.wire.turns import Floor
from tools.rig.meetings import conversation, records_of


def watch(talk, seconds, since_meeting_s=math.inf, **options):
    watcher, states = MeetingWatch(lambda: 300, since_meeting_s), []
    for record in records_of(talk, seconds, 0, **options):
        watcher.add(record)
        states.append(watcher.status())
    return states


def stretches(states):
    return [(value, len(list(same))) for value, same in groupby(state.in_progress for state in states)]


@pytest.mark.parametrize("seed", range(10))
def test_it_comes_on_soon_and_stays_on_through_pauses_and_an_unplug(seed):
    rng = random.Random(seed)
    talk = conversation(rng, [1, 2, 3], 60, 200) + conversation(rng, [2, 4], 480, 600)
    deaf = {30, *range(100, 160)}
    states = watch(talk, 1000, deaf=deaf)
    (_, before_s), (on, for_s), _ = stretches(states)
    assert on and 60 < before_s <= 72 and before_s + for_s == pytest.approx(900, abs=3)
    assert [states[at].people for at in (30, 130, 700, 950)] == [0, 3, 4, 0]
    heard = Floor(talker for record in records_of(talk, 1000, 0, deaf=deaf) for talker in record.talkers)
    assert states[-1].total_talk_s == states[700].talk_s == pytest.approx(heard.shares().talk_s)


def test_words_in_passing_are_no_meeting():
    assert stretches(watch([(1, 10, 13), (2, 400, 403)], 500)) == [(False, 500)]


def test_a_board_that_cannot_hear_does_not_know():
    assert stretches(watch([], 50, deaf=range(11, 41))) == [(False, 25), (None, 15), (False, 10)]
    assert stretches(watch([(1, 0, 10)], 400, deaf=range(11, 401))) == [(False, 4), (True, 305), (None, 91)]


def test_a_restart_in_a_meeting_never_says_that_it_is_over_too_soon():
    assert stretches(watch([(1, 50, 60)], 100, since_meeting_s=20)) == [(None, 54), (True, 46)]
    assert stretches(watch([], 400, since_meeting_s=20)) == [(None, 279), (False, 121)]
