"""The roster's rules, with odds that are given: an impression here is its seconds, its voice and its place."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_bss.dimensions import MAX_PEOPLE, MAX_SEATS, SIGNATURE_WIDTH
from edge_bss.runtime.meetings.roster import Roster
from edge_bss.runtime.meetings.seats import Odds, Seat, moved_odds


def heard(voice, place, *turns_s, seconds=4.0):
    return Seat(seconds * np.float32([1, voice, place]), tuple((start, start + 1) for start in turns_s))


def kinship(ours, theirs):
    ours, *theirs = (seat.impression[1:] / seat.seconds for seat in (ours, *theirs))
    voice, place = np.where(np.isclose(ours, theirs), np.float32(5), np.float32(-5)).T
    return Odds(np.minimum(voice, place), voice)


def speak(roster, seat):
    roster.make_room([])
    number = roster.admit(seat)
    roster.people[number].talk_s = seat.seconds
    roster.reconsider(number, kinship, [number])
    return number


def test_a_second_id_for_one_seat_is_retired_in_favour_of_the_first():
    roster = Roster()
    for seat in (heard(1, 1, 0), heard(2, 2, 5), heard(1, 1, 10)):
        speak(roster, seat)
    assert {person: (it.talk_s, it.was) for person, it in roster.people.items()} == {1: (8, [3]), 2: (4, [])}


def test_like_voices_are_one_person_only_if_their_seats_were_used_in_succession():
    first = heard(1, 1, 0, 20, 40, 60)
    assert moved_odds(3, first, heard(1, 2, 70, 90, 110)) > 1
    assert moved_odds(3, first, heard(1, 2, 10, 30, 50)) < -4


def test_like_voices_that_were_heard_at_once_are_two_people():
    first, second = (Seat(np.ones(3, np.float32), (turn,)) for turn in ((4, 16), (10, 22)))
    assert moved_odds(7, first, second) < -4


def test_two_who_were_taken_for_one_are_parted_once_they_take_turns():
    roster = Roster()
    speak(roster, heard(1, 1, 0, 5, 10))
    second = speak(roster, heard(1, 2, 20, 25))
    assert roster.size == 1
    roster.seats[1] += heard(1, 1, 30, 40, 50, 60)
    roster.seats[second] += heard(1, 2, 35, 45, 55, 65)
    roster.reconsider(second, kinship, [second])
    assert roster.size == 2
    assert roster.sitters[second] > second, "a retired id does not come again"


def test_other_mics_keep_the_voices_and_drop_the_places():
    roster = Roster()
    roster.admit(Seat(np.ones(200, np.float32)))
    (seat,) = roster.for_impressions(120).seats.values()
    assert seat.impression.tolist() == [1] * (1 + SIGNATURE_WIDTH) + [0] * (119 - SIGNATURE_WIDTH)


@settings(deadline=None, derandomize=True, max_examples=25)
@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40), st.sampled_from([0.5, 4.0])), min_size=40, max_size=60)
)
def test_a_roster_stays_bounded_and_whole(stints):
    roster = Roster()
    for roster.now_s, (voice, place, seconds) in enumerate(stints):
        speak(roster, heard(voice, place, roster.now_s, seconds=seconds))
        assert len(roster.seats) <= MAX_SEATS and 0 < roster.size <= MAX_PEOPLE
        assert roster.seats.keys() == roster.sitters.keys() and set(roster.sitters.values()) == roster.people.keys()
        retired = [old for person in roster.people.values() for old in person.was]
        assert len(set(retired)) == len(retired) and roster.people.keys().isdisjoint(retired)
