"""`counts`, `report` and `watch`."""

import csv
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from edge_bss.errors import EdgeBssError
from edge_bss.wire.summaries import Summary
from firmware_host import Client
from firmware_host.connection import Connection
from firmware_host.errors import Busy
from firmware_host.report import count_periods, local_day, local_hour, total
from firmware_host.text import for_terminal
from firmware_host.times import parse_duration_s, parse_moment
from tools.rig import Daemon, VirtualSound, until
from tools.rig.boards import pairing_of
from tools.rig.history import PAST_COUNTS, PAST_START_UNIX_S, locked, overwrite, past_records, write_history

PAST = ["--from", "2023-11-14T00:00Z", "--until", "2023-11-16T00:00Z"]
ODD_NAME = '@SUM(1,"2") [red]$x^$ Küche'


def start_host(*arguments, **options):
    """Ctrl-C works in it even where the tests run in a shell's background, which ignores that signal."""
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import firmware_host.__main__"
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], **options)


@pytest.fixture
def saved_attic(host, attic, time_zone):
    host("add", ODD_NAME, pairing_of(attic).line)


def test_the_history_comes_back_whole_through_several_pages(host, saved_attic):
    records = [json.loads(line) for line in host("counts", *PAST, "--json").stdout.splitlines()]
    assert [record["count"] for record in records] == PAST_COUNTS
    assert [record["seq"] for record in records] == list(range(1, len(PAST_COUNTS) + 1))


def test_records_are_chosen_by_seq_or_by_time(host, saved_attic, attic):
    assert json.loads(host("counts", "--since", 7000, "--json").stdout.splitlines()[0])["seq"] == 7001
    _, *rows = host("counts", "--from", "2023-11-14 23:53:59", "--until", "2023-11-14 23:54:01").stdout.splitlines()
    assert [row.split()[2:4] for row in rows] == [["23:53:59", "2"], ["23:54:00", "?"]]
    attic.next_record(lambda record: True)
    recent = [json.loads(line) for line in host("counts", "--last", "1h", "--json").stdout.splitlines()]
    assert recent[0]["seq"] > len(PAST_COUNTS) and recent[0]["gap"]["cause"] == "restart"


def test_a_name_stays_text_in_csv_json_and_the_terminal(host, saved_attic, client):
    rows = list(csv.DictReader(host("counts", "--all", "--last", "1h", "--csv").stdout.splitlines()))
    assert {row["board"] for row in rows} <= {"kitchen", f"'{ODD_NAME}"}
    counted = next(row for row in rows if row["count"])
    assert None not in counted and sum(float(counted[f"p{count}"]) for count in range(5)) == pytest.approx(1, abs=0.01)
    assert next(csv.DictReader(host("report", "--all", *PAST, "--csv").stdout.splitlines()))["board"] == f"'{ODD_NAME}"
    assert json.loads(host("counts", "--all", *PAST, "--json").stdout.partition("\n")[0])["board"] == ODD_NAME
    for command in (["list"], ["status", "--all"], ["status", ODD_NAME], ["get", "--all"], ["history", ODD_NAME]):
        assert ODD_NAME in host(*command).stdout


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@given(st.text(st.sampled_from("aü \x1b\x9b\r\n\u202e\x00[")))
def test_nothing_that_a_terminal_obeys_gets_through(text):
    assert for_terminal(text).isprintable()


def test_follow_neither_drops_nor_repeats_across_a_restart(saved_attic, attic, tmp_path):
    def seqs():
        return [json.loads(line)["seq"] for line in (tmp_path / "out").read_text().split("\n")[:-1]]

    since = attic.status()["last_seq"]
    with (tmp_path / "out").open("w") as out, (tmp_path / "err").open("w") as err:
        follower = start_host("counts", "--follow", "--json", "--since", since, stdout=out, stderr=err)
    try:
        until(seqs, "a record")
        attic.stop()
        until(lambda: "Still trying" in (tmp_path / "err").read_text(), "the outage to be told")
        after_restart = attic.start().next_record(lambda record: True)["seq"]
        until(lambda: after_restart in seqs(), "records of the new run")
        follower.send_signal(signal.SIGINT)
        assert follower.wait(60) == 0
    finally:
        follower.kill()
    assert seqs() == [record["seq"] for record in attic.records(since=since) if record["seq"] <= seqs()[-1]]


def test_a_locked_history_fails_the_command_and_never_cuts_it_short(host, saved_attic, attic):
    with locked(attic.state_dir / "history.sqlite"):
        for command in (["counts", "--csv"], ["report", *PAST]):
            done = host(*command, "--timeout", 1, fails=True)
            assert (done.stdout, "unreachable" in done.stderr) == ("", True)


def test_a_lock_that_passes_is_waited_out(host, saved_attic, attic, monkeypatch):
    def request(*arguments, real=Connection.request, **options):
        try:
            return real(*arguments, **options)
        except Busy:
            holder.rollback()
            raise

    monkeypatch.setattr(Connection, "request", request)
    with locked(attic.state_dir / "history.sqlite") as holder:
        assert len(host("counts", *PAST, "--json").stdout.splitlines()) == len(PAST_COUNTS)


def test_follow_skips_nothing_while_the_history_is_locked(attic):
    with locked(attic.state_dir / "history.sqlite") as holder:
        client = Client.paired(pairing_of(attic), timeout_s=2)
        first = next(client.counts(since=0, follow=True, on_outage=lambda error: holder.rollback()))
    assert (first.seq, first.gap) == (1, None)


def test_a_report_of_a_damaged_history_has_the_rest_every_time_and_names_the_gap(host, tmp_path):
    write_history(tmp_path / "state", past_records())
    content = (path := tmp_path / "state" / "history.sqlite").read_bytes()
    leaves = [at for at in range(4096, len(content), 4096) if content[at] == 13]
    lost = 60 * int.from_bytes(content[leaves[3] + 3 : leaves[3] + 5])
    overwrite(path, leaves[3], bytes(4096))
    with Daemon(tmp_path, "--device", "unplugged", environment=VirtualSound(tmp_path / "sound").environment) as daemon:
        host("add", "cellar", pairing_of(daemon).line)
        for _ in range(2):
            done = host("report", *PAST, "--json")
            assert sum(json.loads(line)["recorded_s"] for line in done.stdout.splitlines()) == len(PAST_COUNTS) - lost
            assert "gap of lost records" in done.stderr


def test_a_plot_replaces_only_a_picture(host, saved_attic):
    for name in ("hour.csv", "not-really.png"):
        Path(name).write_text("seq,count\n")
        assert "is not a PNG" in host("report", *PAST, "--plot", name, fails=True).stderr
        assert Path(name).read_text() == "seq,count\n"
    assert "standard output" in host("report", *PAST, "--plot", "-", fails=True).stderr
    Image.new("RGB", (1, 1)).save("old.png")
    host("report", *PAST, "--plot", "old.png")
    assert Image.open("old.png").width > 1


def test_a_report_gives_the_shares_by_local_hour_and_day(host, saved_attic, time_zone):
    def report(*options):
        return [json.loads(line) for line in host("report", *PAST, "--json", *options).stdout.splitlines()]

    first, _, last = report()
    shares = [first[key] for key in ("count_0", "count_1", "count_2", "unknown", "overlap", "talk")]
    assert shares == [0.5, 0.25, 0.15, 0.1, None, 0.4]
    assert (last["start"], last["recorded_s"], last["meeting_s"]) == ("2023-11-15T01:00:00+00:00", 600, None)
    assert [day["recorded_s"] for day in report("--by", "day")] == [3600, 4200]
    time_zone("IST-5:30")
    assert [hour["recorded_s"] for hour in report()] == [1800, 3600, 2400]
    assert [day["recorded_s"] for day in report("--by", "day")] == [7800]


def test_a_report_is_drawn(host, saved_attic):
    table = host("report", *PAST, "--plot", "talk.png").stdout.splitlines()
    assert table[2].split()[-6:] == ["50%", "25%", "15%", "0%", "0%", "10%"]
    pixels = np.asarray(Image.open("talk.png").convert("RGB"))
    one_talker, two_talkers = ((pixels == colour).all(2).sum() for colour in ((163, 205, 230), (63, 144, 201)))
    assert one_talker / two_talkers == pytest.approx(PAST_COUNTS.count(1) / PAST_COUNTS.count(2), rel=0.1)


def test_the_night_on_which_the_clocks_go_back_has_25_hours(time_zone):
    time_zone("CET-1CEST,M3.5.0,M10.5.0/3")
    midnight = datetime(2026, 10, 25).timestamp()
    order = np.random.default_rng(0).permutation(18).tolist()
    summaries = [Summary(1, "a", midnight + 5000 * n, 1, "1" * 5000) for n in order]
    hours = count_periods(summaries, local_hour)
    assert [period.recorded_s for period in hours] == [3600] * 25
    assert count_periods(summaries, local_day) == [total(hours)]


def test_durations_and_moments_as_typed(time_zone):
    assert [parse_duration_s(text) for text in ("90s", "1h30m", "1.5 H", "30d")] == [90, 5400, 5400, 2_592_000]
    assert {parse_moment(text) for text in ("2023-11-14 23:00", "2023-11-15T0:00+01:00")} == {PAST_START_UNIX_S}
    assert parse_moment("9:30") == parse_moment("09:00") + 1800
    for text in ("", "60", "-1h", "1 month", "0s"):
        with pytest.raises(EdgeBssError, match="1h30m"):
            parse_duration_s(text)
    with pytest.raises(EdgeBssError, match="2027-01-31"):
        parse_moment("01/02/2027")


def test_watch_shows_the_board_live_and_ends_on_ctrl_c(host, client):
    assert "needs a terminal" in host("watch", fails=True).stderr
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "LINES": "40"}
    watcher = start_host("watch", stdout=terminal, env=environment)
    os.close(terminal)
    try:
        shown, later = b"", f"revision {client.get().revision + 1}".encode()
        while b"mic 3" not in shown:
            shown += os.read(screen, 1 << 16)
        client.set(confidence=0.55)
        while later not in shown:
            shown += os.read(screen, 1 << 16)
        watcher.send_signal(signal.SIGINT)
        with suppress(OSError):  # The end of a terminal's output.
            while os.read(screen, 1 << 16):
                pass
        assert watcher.wait(60) == 0
    finally:
        watcher.kill()
        os.close(screen)
    assert all(word in shown for word in (b"probability", b"dBFS", b"talking", b"echo", b"of a core"))
    assert b"votes" not in shown  # They did not decide this count.
