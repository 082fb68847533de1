"""`analyse_meeting`, on whole recordings."""

import json
import shutil
import tracemalloc

import msgspec
import numpy as np
import pytest
import soundfile
import soxr

from edge_bss import EdgeBssError, analyse_meeting
from tools.scenes import RATE, compose, during, room, sdr_db, sdr_gain_db, taking_turns, throughout, turns_right
from tools.scenes.meetings import changing_seats, round_table


def analysed(scene, folder, **options):
    return analyse_meeting(scene.save(folder / "a talk.wav"), folder / "out", **options)


def right(meeting, scene):
    return turns_right((talker.spans_s for talker in meeting.talkers), scene.talking)


def voices_of(meeting, folder):
    return np.column_stack([soundfile.read(folder / f"out/talkers/{one.name}.flac")[0] for one in meeting.talkers])


@pytest.fixture(scope="module")
def discussion(tmp_path_factory):
    scene, folder, shares = compose(taking_turns(4, 40.37), room(1)), tmp_path_factory.mktemp("meeting"), []
    return scene, folder, analysed(scene, folder, progress=shares.append), shares


def test_the_turns_say_who_spoke_when(discussion):
    scene, _, meeting, _ = discussion
    assert meeting.people == 4
    assert right(meeting, scene) > 0.95
    assert [one.talk_s for one in meeting.talkers] == pytest.approx(
        scene.talking.sum(1)[scene.talking.argmax(1).argsort()] / 100, rel=0.1
    )


def test_each_voice_is_alone_from_the_first_sample_to_the_last(discussion):
    scene, folder, meeting, _ = discussion
    voices = voices_of(meeting, folder)
    assert voices.shape == scene.images.shape
    assert sdr_gain_db(voices, scene) > 19
    assert sdr_db(voices[:, 0], scene.images[:, 0], (0, 0.5)) > 15
    assert sdr_db(voices.sum(1), scene.images.sum(1), (40, None)) > 15


def test_the_files_say_what_the_function_returns(discussion):
    _, folder, meeting, _ = discussion
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["summary.json", "talkers", "turns.rttm"]
    assert json.loads((folder / "out/summary.json").read_text()) == json.loads(msgspec.json.encode(meeting))
    lines = [line.split(" ") for line in (folder / "out/turns.rttm").read_text().splitlines()]
    assert {(*line[:3], *line[5:7], *line[8:]) for line in lines} == {("SPEAKER", "a_talk", "1", *["<NA>"] * 4)}
    for one in meeting.talkers:
        assert sum(float(line[4]) for line in lines if line[7] == one.name) == pytest.approx(one.talk_s)


def test_progress_rises_to_one(discussion):
    *_, shares = discussion
    assert shares == sorted(shares) and shares[0] < 0.1 and shares[-1] == 1


def test_a_remark_under_a_speech_goes_to_whoever_made_it(tmp_path):
    scene = compose(during(22, (0, 12), [(4, 4.8), (12.5, 17)], [(8, 8.8), (17.5, 22)]), room(2))
    meeting = analysed(scene, tmp_path)
    assert [one.spans_s[0] for one in meeting.talkers[1:]] == [pytest.approx((at, at + 0.8), abs=0.2) for at in (4, 8)]
    assert meeting.overlap_s == pytest.approx(1.6, abs=0.4)


@pytest.mark.parametrize("seats", [[2, 3], [1, 0]], ids=["to other seats", "to each other's"])
def test_people_who_change_seats_are_known_again(tmp_path, seats):
    talking = during(52, *([(first + at, first + at + 3.7) for at in (0, 8, 16, 28, 36, 44)] for first in (0, 4)))
    scene = changing_seats(talking, room(2), 26, seats, seed=1)  # Whose two voices are not alike.
    meeting = analysed(scene, tmp_path)
    assert meeting.people == 2
    assert right(meeting, scene) > 0.9


def test_twelve_people_get_twelve_files(tmp_path):
    scene = round_table(during(48, *((4 * person, 4 * person + 3.7) for person in range(12))))
    meeting = analysed(scene, tmp_path)
    assert voices_of(meeting, tmp_path).shape[1] == 12
    assert right(meeting, scene) > 0.9


@pytest.mark.parametrize("talkers", [1, 2, 3])
def test_the_number_of_talkers_is_kept_to(tmp_path, talkers):
    assert analysed(compose(during(12, (0, 4), (4, 8), (8, 12))), tmp_path, talkers=talkers).people == talkers


def test_talkers_who_are_not_there_are_not_made_up(tmp_path):
    meeting = analysed(compose(throughout(1, 5)), tmp_path, talkers=3)
    assert (meeting.people, meeting.warnings) == (1, ["only 1 of the 3 talkers could be told apart"])


@pytest.mark.parametrize("seconds", [1, 1.5, 3.95, 4, 4.03])
def test_a_clip_of_any_length_and_rate_keeps_its_length(tmp_path, seconds):
    audio = soxr.resample(compose(throughout(1, seconds)).audio, RATE, 48_000)
    soundfile.write(tmp_path / "clip.flac", audio, 48_000)
    meeting = analyse_meeting(tmp_path / "clip.flac", tmp_path / "out")
    assert voices_of(meeting, tmp_path).shape == (round(seconds * RATE), 1)
    assert meeting.talkers[0].spans_s[-1][1] <= seconds


def test_a_mic_that_dies_is_left_out_and_named(tmp_path):
    scene = compose(during(20, [(0, 4), (10, 14)], [(5, 9), (15, 19)]))
    scene.mics[9 * RATE :, 2] = 0
    meeting = analysed(scene, tmp_path)
    assert right(meeting, scene) > 0.9
    assert sdr_gain_db(voices_of(meeting, tmp_path), scene) > 15
    assert "channel 2" in meeting.warnings[0]


def test_new_results_replace_all_of_the_old_and_nothing_else(tmp_path, discussion):
    shutil.copytree(discussion[1] / "out", tmp_path / "out")
    (tmp_path / "out/talkers/notes.txt").write_text("mine")
    empty_room = compose(throughout(0, 3))
    with pytest.raises(EdgeBssError, match="pass --overwrite"):
        analysed(empty_room, tmp_path)
    assert analysed(empty_room, tmp_path, overwrite=True).people == 0
    assert [path.name for path in (tmp_path / "out/talkers").iterdir()] == ["notes.txt"]
    assert (tmp_path / "out/turns.rttm").read_text() == ""


def test_an_interruption_leaves_the_old_results(tmp_path, discussion):
    def interrupt(share):
        if share > 0.9:
            raise KeyboardInterrupt

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "out").rglob("*")}

    shutil.copytree(discussion[1] / "out", tmp_path / "out")
    before = contents()
    with pytest.raises(KeyboardInterrupt):
        analysed(compose(throughout(1, 3)), tmp_path, overwrite=True, progress=interrupt)
    assert contents() == before


def test_an_input_among_the_results_is_not_replaced(discussion):
    out = discussion[1] / "out"
    with pytest.raises(EdgeBssError, match="would replace the input"):
        analyse_meeting(out / "talkers/person01.flac", out, overwrite=True)


def test_a_recording_too_long_for_the_disk_is_refused_at_once(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=100_000))
    with pytest.raises(EdgeBssError, match="needs 1 MB while it works"):
        analysed(compose(throughout(1, 3)), tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [
        {"talkers": 0},
        {"talkers": 13},
        {"talkers": True},
        {"mics": "0-3"},
        {"mics": [-1]},
        {"progress": 1},
        {"thresholds": 1},
    ],
    ids=repr,
)
def test_a_wrong_argument_is_named(tmp_path, wrong):
    with pytest.raises(EdgeBssError, match=next(iter(wrong))):
        analyse_meeting(tmp_path / "absent.wav", tmp_path / "out", **wrong)


def test_memory_does_not_grow_with_the_recording(tmp_path, discussion):
    def peak_bytes(repeats):
        soundfile.write(tmp_path / "long.wav", np.tile(discussion[0].audio[: 28 * RATE], (repeats, 1)), RATE)
        tracemalloc.start()
        analyse_meeting(tmp_path / "long.wav", tmp_path / "out", overwrite=True)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(3) < peak_bytes(1) + 1_500_000  # The extra audio is 14 MB.
