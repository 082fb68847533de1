"""`meetings`, and the meetings in `report`."""

import csv
import json
import random
from itertools import chain

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from edge_bss.wire.meetings import MeetingStatus
from edge_bss.wire.summaries import Brief, summarise
from firmware_host import Client
from firmware_host.connection import Connection
from firmware_host.meetings import Present, find_meetings
from firmware_host.report import Past, local_hour, periods_of
from firmware_host.views.status import board_view
from firmware_host.views.tables import show
from tools.rig import Daemon, VirtualSound
from tools.rig.boards import pairing_of
from tools.rig.history import PAST_START_UNIX_S, write_history
from tools.rig.meetings import conversation, records_of

START = PAST_START_UNIX_S
# Six minutes of three people, with 30 s of overlap. A word in passing. Five people, across the hour.
FIRST = [(1, 600, 780), (2, 760, 880), (3, 870, 900), (1, 900, 960)]
SECOND = conversation(random.Random(0), [5, 6, 7, 8, 9], 3000, 4200)
DAY = ["--from", "2023-11-14T00:00Z", "--until", "2023-11-16T00:00Z"]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    folder = tmp_path_factory.mktemp("office")
    write_history(folder / "state", records_of([*FIRST, (4, 2000, 2002), *SECOND], 7199, START))
    with Daemon(folder, "--device", "unplugged", environment=VirtualSound(folder / "sound").environment) as daemon:
        yield daemon


@pytest.fixture
def saved(host, office, time_zone):
    host("add", "@office", pairing_of(office).line)


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def summaries_of(*runs):
    return list(summarise(msgspec.convert(record, Brief, from_attributes=True) for record in chain(*runs)))


def meetings_in(*runs, later_records=0):
    summaries = summaries_of(*runs)
    return [found.meeting for found in find_meetings(summaries, Present(summaries[-1].last_seq + later_records, 300))]


def test_each_meeting_is_listed_with_who_had_the_floor(host, saved):
    first, second = lines(host("meetings", *DAY, "--json"))
    assert first == {
        "start": "2023-11-14T23:10:00+00:00",
        "start_unix_s": START + 600,
        "length_s": 360,
        "people": 3,
        "least_people": 3,
        "talk_s": 360,
        "overlap_s": 30,
        "unheard_s": 0,
        "talkers": [
            {"id": 1, "run_id": "a", "talk_s": 240, "turns": 2},
            {"id": 2, "run_id": "a", "talk_s": 120, "turns": 1},
            {"id": 3, "run_id": "a", "talk_s": 30, "turns": 1},
        ],
        "notes": [],
    }
    true_s = {who: sum(end - start for speaker, start, end in SECOND if speaker == who) for who in range(5, 10)}
    assert {talker["id"]: talker["talk_s"] for talker in second["talkers"]} == pytest.approx(true_s, abs=0.05)
    row = next(csv.DictReader(host("meetings", *DAY, "--csv").stdout.splitlines()))
    assert (row["board"], row["people"], row["talkers_turns"]) == ("'@office", "3", "2 1 1")
    text = host("meetings", *DAY).stdout
    assert "2023-11-14 23:10:00  6m 00s  3 people" in text and "4m 00s   2 turns   62%" in text
    assert "no meetings" in host("meetings", "--from", "2023-11-15T00:30", "--until", "2023-11-15T00:40").stderr


def test_counts_and_status_show_the_people(host, saved, capsys):
    second = ["--from", "2023-11-14T23:14:35", "--until", "2023-11-14T23:14:36"]
    [row] = csv.DictReader(host("counts", *second, "--csv").stdout.splitlines())
    assert (row["count"], row["people"], row["ids"]) == ("2", "3", "2 3")
    heading, row = map(str.split, host("counts", *second).stdout.splitlines())
    assert (heading[4], row[5]) == ("people", "3")
    assert ["meeting", "unknown"] in map(str.split, host("status").stdout.splitlines())
    show(board_view("office", replace(Client.saved().status(), meeting=MeetingStatus(True, 4, 75))))
    assert "4 people so far, 1m 15s of talk" in capsys.readouterr().out


def test_a_meeting_that_the_chosen_time_cuts_has_no_confident_size(saved):
    [start] = Client.saved().meetings(until_unix_s=START + 701)
    assert (start.people, start.least_people, start.length_s, start.notes) == (None, 1, 100, ["cut_off"])
    [rest] = Client.saved().meetings(from_unix_s=START + 911, until_unix_s=START + 2900)
    assert (rest.people, rest.least_people, rest.length_s, rest.notes) == (None, 3, 50, ["began_earlier"])
    assert Client.saved().meetings(from_unix_s=START + 1000, until_unix_s=START + 2900) == []


def test_a_report_has_the_time_in_meetings_their_sizes_and_the_true_overlap(host, saved):
    one, two = lines(host("report", *DAY, "--json"))
    assert [(hour["meeting_s"], hour["meeting_sizes"]) for hour in (one, two)] == [(960, [3, 5]), (600, [5])]
    [early] = lines(host("report", "--from", "2023-11-14T23:00", "--until", "2023-11-14T23:30:01", "--json"))
    assert early["overlap"] == pytest.approx(30 / 1800, abs=1e-5)
    assert ["in", "all", "26m", "00s", "2", "3,", "5"] in map(str.split, host("report", *DAY).stdout.splitlines())


def test_a_plot_draws_each_meeting_as_wide_as_it_was_long(host, saved):
    host("report", *DAY, "--plot", "day.png")
    pixels = np.asarray(Image.open("day.png").convert("RGB"))[60:]  # Below the legend.
    band, talk, nobody = ((pixels == rgb).all(2) for rgb in ((46, 125, 79), (163, 205, 230), (233, 233, 233)))
    recorded = np.flatnonzero(nobody.sum(0) > 50)
    edges = np.flatnonzero(np.diff(band[band.sum(1).argmax()]))
    assert (edges - recorded[0]) / np.ptp(recorded) * 7200 == pytest.approx([600, 960, 3000, 4200], abs=25)
    assert (talk.sum(0) > 50)[edges[1] + 3 : edges[2] - 3].sum() <= 2  # The word in passing.


def test_a_board_without_the_route_for_summaries_gives_the_same(host, saved, monkeypatch):
    def request(connection, method, path, *arguments, real=Connection.request, **options):
        return real(connection, method, path.replace("/v1/summaries", "/v1/absent"), *arguments, **options)

    commands = [[command, *DAY, "--json"] for command in ("meetings", "report")]
    expected = [host(*command).stdout for command in commands]
    monkeypatch.setattr(Connection, "request", request)
    assert [host(*command).stdout for command in commands] == expected


def test_a_board_that_0_1_0_saved_under_the_new_commands_name_can_still_be_chosen(host, saved, tmp_path):
    boards = tmp_path / "host/boards.json"
    boards.write_text(boards.read_text().replace("@office", "meetings"))
    assert host("meetings", "report", *DAY).stdout == host("report", "meetings", *DAY).stdout
    assert len(lines(host("meetings", "meetings", *DAY, "--json"))) == 2


@pytest.mark.parametrize(
    ("seconds", "deaf", "notes"),
    [
        (930, (), ["in_progress"]),
        (1100, (), ["in_progress"]),
        (1100, range(950, 1101), ["in_progress"]),
        (1400, range(950, 1401), ["interrupted"]),
        (1400, range(950, 1350), ["interrupted"]),
        (1400, (), []),
    ],
)
def test_how_a_meeting_ends(seconds, deaf, notes):
    [meeting] = meetings_in(records_of(FIRST, seconds, START, deaf=deaf))
    assert (meeting.people, meeting.notes, meeting.unheard_s) == (3, notes, 0)


def test_an_unplug_and_lost_records_leave_one_meeting_and_are_told():
    records = records_of(FIRST, 1400, START, deaf=range(650, 670))
    [meeting] = meetings_in(record for record in records if not 800 <= record.seq < 830)
    assert (meeting.people, meeting.length_s, meeting.unheard_s, meeting.talk_s) == (3, 360, 50, 310)


def test_a_restart_neither_doubles_the_people_nor_mistakes_one_for_another():
    after = records_of([(1, 10, 50), (2, 50, 60)], 500, START + 1000, first_seq=2000, run_id="b")
    [meeting] = meetings_in(records_of(FIRST, 980, START), after)
    assert (meeting.people, meeting.least_people, meeting.notes) == (None, 3, ["restarted"])
    assert (meeting.length_s, meeting.unheard_s) == (460, 20)
    assert [(talker.run_id, talker.talk_s) for talker in meeting.talkers if talker.id == 1] == [("a", 240), ("b", 40)]


def test_meetings_on_each_side_of_a_long_stop_are_two():
    after = records_of([(1, 0, 50)], 500, START + 5000, first_seq=2000, run_id="b")
    found = meetings_in(records_of(FIRST, 980, START), after)
    assert [(meeting.people, meeting.notes) for meeting in found] == [(3, ["interrupted"]), (1, [])]


@pytest.mark.parametrize("deaf", [(), range(100, 360)])
def test_a_meeting_that_begins_with_no_empty_second_before_it_is_its_own(deaf):
    records = list(records_of([(1, 10, 50), (2, 350, 400)], 900, START, deaf=deaf))
    assert 0 not in {record.people for record in records[10:400]}
    assert [[talker.id for talker in meeting.talkers] for meeting in meetings_in(records)] == [[1], [2]]


def test_an_id_that_is_retired_is_no_extra_person():
    records = list(records_of([(1, 10, 50), (2, 60, 70), (1, 70, 80)], 500, START))
    records[70].talkers = [replace(records[70].talkers[0], was=[2])]
    for record in records[70:]:
        record.people = min(record.people, 1)
    [meeting] = meetings_in(records)
    assert (meeting.people, [(talker.id, talker.talk_s) for talker in meeting.talkers]) == (1, [(1, 60)])


def test_a_jump_of_the_clock_changes_no_length(time_zone):
    records = list(records_of(FIRST, 1400, START))
    for record in records[700:]:
        record.unix_s += 86_400
    summaries = summaries_of(records)
    [found] = find_meetings(summaries, Present(1400, 300))
    assert (found.meeting.length_s, found.meeting.unheard_s) == (360, 0)
    assert [hour.meeting_s for hour in periods_of(Past(summaries, [found]), local_hour)] == [100, 260]


def test_overlap_is_a_share_of_the_records_that_can_tell(time_zone):
    old = [replace(record, people=None, talkers=[]) for record in records_of(FIRST, 1000, START)]
    summaries = summaries_of(old, records_of(FIRST, 1500, START + 1000, first_seq=1001, run_id="b"))
    [hour] = periods_of(Past(summaries, find_meetings(summaries, Present(2500, 300))), local_hour)
    assert (hour.overlap, hour.meeting_s) == (30 / 1500, 360)
