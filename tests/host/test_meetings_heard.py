"""From the sound of two meetings, through a real daemon, to what the host says of them."""

import json
import sys

import numpy as np
import pytest
import soundfile

from tools.rig import Daemon
from tools.rig.boards import pairing_of
from tools.scenes import RATE, TICKS_PER_S, compose, room, taking_turns, throughout

MEETING_S, SILENCE_S = 45, 320
UNPACED = [sys.executable, "-m", "tools.soak.unpaced", "run"]


def test_two_meetings_with_a_long_silence_between_are_listed_with_their_people(host, tmp_path):
    scenes = [compose(taking_turns(people, MEETING_S, people), room(1), seed=people) for people in (3, 5)]
    silence = np.tile(compose(throughout(0, 10), room(1)).audio, (SILENCE_S // 10, 1))
    with soundfile.SoundFile(tmp_path / "day.wav", "w", RATE, 4, "PCM_16") as day:
        for scene in scenes:
            day.write(np.vstack([scene.audio, silence]))
    with Daemon(tmp_path, "--input", tmp_path / "day.wav", command=UNPACED) as daemon:
        host("add", "office", pairing_of(daemon).line)
        daemon.next_record(lambda record: record["time_s"] >= 2 * (MEETING_S + SILENCE_S) - 5)
        daemon.engine.suspend()  # The file would begin again.
        meetings = [json.loads(line) for line in host("meetings", "--json").stdout.splitlines()][:2]
    assert [meeting["people"] for meeting in meetings] == [3, 5]
    for meeting, scene in zip(meetings, scenes, strict=True):
        talk_s = scene.talking.sum(1)[scene.talking.argmax(1).argsort()] / TICKS_PER_S
        assert [talker["talk_s"] for talker in meeting["talkers"]] == pytest.approx(talk_s, rel=0.1)
        assert meeting["length_s"] == pytest.approx(MEETING_S, abs=1)
