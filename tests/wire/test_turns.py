import random

import pytest

from edge_bss.wire.records import Talker
from edge_bss.wire.turns import Floor, Person


def said(talker_id, *spans, was=()):
    return Talker(0, id=talker_id, spans_s=list(spans), was=list(was))


def test_spans_that_abut_are_one_and_are_no_overlap():
    floor = Floor([said(7, (0.5, 1)), said(7, (1, 2)), said(3, (2, 3)), said(7, (2.75, 4))])
    assert floor.spans() == {7: [(0.5, 2), (2.75, 4)], 3: [(2, 3)]}
    assert floor.shares().overlaps == [(2.75, 3)]


@pytest.mark.parametrize(
    ("pause", "other", "turns"),
    [((4, 6), (4.5, 5), 1), ((4, 6), (4.25, 5.75), 2), ((4, 10), (20, 21), 2), ((4, 4.5), (1, 9), 1)],
    ids=["a remark", "an answer", "a long pause", "talked over"],
)
def test_what_ends_a_turn(pause, other, turns):
    assert Floor([said(1, (0, pause[0]), (pause[1], 12)), said(2, other)]).shares().people[0].turns == turns


def test_retired_ids_are_merged_through_any_chain_and_do_not_overlap_themselves():
    floor = Floor([said(1, (0, 2)), said(2, (1, 3)), said(3, (3, 4)), said(2, was=[3]), said(1, (4, 5), was=[2])])
    floor.add([said(3, (5, 6), was=[1]), said(9), Talker(0)])
    assert floor.shares() == ([Person(1, 6, 1)], 6, [])


@pytest.mark.parametrize("seed", range(20))
def test_the_times_agree_with_counting_every_moment(seed):
    rng = random.Random(seed)
    talkers = [said(rng.randrange(4), (at := rng.randrange(100), at + rng.randrange(12))) for _ in range(25)]
    speaking = [{t.id for t in talkers if t.spans_s[0][0] <= moment < t.spans_s[0][1]} for moment in range(112)]
    shares = Floor(talkers).shares()
    assert shares.talk_s == sum(map(bool, speaking))
    assert shares.overlap_s == sum(len(ids) > 1 for ids in speaking)
    assert {p.id: p.talk_s for p in shares.people} == {
        person: sum(person in ids for ids in speaking) for person in set().union(*speaking)
    }
