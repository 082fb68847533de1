from hypothesis import given, settings
from hypothesis import strategies as st

from edge_bss.runtime.counting.channels import Channels

EVERYONE = range(1, 8)


def test_a_newcomer_takes_a_free_channel_and_then_the_longest_silent():
    channels = Channels(3)
    assert [channels.seat(ids, EVERYONE) for ids in ([1], [2], [1], [3], [4], [2, 1])] == [
        [0],
        [1],
        [0],
        [2],
        [1],
        [2, 0],
    ]


def test_whoever_is_forgotten_frees_their_channel():
    channels = Channels(3)
    channels.seat([1, 2], EVERYONE)
    assert channels.seat([3], [2, 3]) == [0]


@settings(derandomize=True)
@given(st.lists(st.lists(st.sampled_from(EVERYONE), max_size=4, unique=True), max_size=20))
def test_nobody_shares_a_channel_or_loses_it_while_counted(seconds):
    channels, before = Channels(4), {}
    for ids in seconds:
        now = dict(zip(ids, channels.seat(ids, EVERYONE), strict=True))
        assert len(set(now.values())) == len(ids)
        assert all(now[person] == before[person] for person in now.keys() & before.keys())
        before = now
