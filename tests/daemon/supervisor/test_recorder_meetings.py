"""The recorder sees a meeting through from one engine to the next."""

from types import SimpleNamespace

import pytest

from edge_bss.daemon.messages import Meeting
from edge_bss.daemon.supervisor.recorder import Recorder
from edge_bss.wire.pushes import Revision
from edge_bss.wire.records import Record, Talker


@pytest.fixture
def recorder():
    """Someone with the id 4 has just spoken, in a meeting of two that ends after 10 s of silence."""
    history = SimpleNamespace(add=lambda *_: None, sequence=SimpleNamespace(next=1, take=lambda: 1), run_id="run")
    recorder = Recorder(history, SimpleNamespace(current=Revision(1, {"meeting_gap_s": 10}, 0)))
    recorder.remember(b"voices")
    recorder.add(spoken(50, (49, 50)))
    return recorder


def spoken(time_s, *spans_s):
    return Record(time_s=time_s, count=1, votes=[], health="ok", people=2, talkers=[Talker(0, None, 4, list(spans_s))])


def test_a_meeting_outlasts_lost_audio_until_its_gap_has_passed(recorder):
    recorder.note_dropped(9)
    assert (recorder.latest.people, recorder.meeting) == (2, Meeting(5, b"voices", 9))
    recorder.note_dropped(1)
    assert (recorder.latest.people, recorder.meeting) == (0, Meeting(5, b"", 10))


@pytest.mark.parametrize(("lost_s", "spans_s"), [(5, [(53, 54), (54.5, 56)]), (0, [(50, 51)])])
def test_a_new_engines_spans_go_on_the_runs_timeline_after_the_old_ones(recorder, lost_s, spans_s):
    recorder.note_dropped(min(lost_s, 2))
    recorder.note_opening()
    recorder.note_dropped(max(lost_s - 2, 0))
    recorder.add(spoken(3, (0, 1), (1.5, 3)))
    assert recorder.latest.talkers == [Talker(0, None, 4, spans_s)]
