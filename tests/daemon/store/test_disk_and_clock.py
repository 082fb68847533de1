"""Full, read-only and damaged storage, and a wall clock that jumps."""

from contextlib import suppress
from pathlib import Path

import pytest

from edge_bss.daemon.config.model import Config
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.state import StateFolder
from edge_bss.daemon.supervisor.board import Board
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.pairing import Pairing
from tools.rig.daemon import RUN
from tools.rig.history import PAST_COUNTS, gaps, overwrite, past_records, write_history
from tools.rig.tampering import Tampering, beside, namespaces_work, with_own_mounts

needs_namespaces = pytest.mark.skipif(not namespaces_work(), reason="needs user namespaces")
PUSH = ("PATCH", "/v1/thresholds", {"thresholds": {"noise_power": 0.5}})


def assert_counts_but_saves_nothing(daemon):
    before = daemon.get("/v1/thresholds")
    code, body = daemon.request(*PUSH)
    assert (code, body["error"]) == (507, "not_saved")
    assert daemon.get("/v1/thresholds") == before
    assert daemon.next_record()["revision"] == before["revision"]
    status = daemon.status()
    assert not status["storage"]["ok"]
    assert any("Cannot save" in problem for problem in status["problems"])


@needs_namespaces
def test_a_full_disk_stops_nothing_and_the_records_are_saved_once_there_is_room(daemon_on, card, tmp_path):
    (state := tmp_path / "state").mkdir()
    command = with_own_mounts(f"mount -t tmpfs -o size=1m tmpfs '{state}'", RUN)
    with daemon_on("--device", "vmic", command=command) as daemon:
        daemon.state_dir = Path(f"/proc/{daemon.process.pid}/root{state}")
        with suppress(OSError):
            (daemon.state_dir / "filler").write_bytes(bytes(2 << 20))
        assert_counts_but_saves_nothing(daemon)
        daemon.until(lambda: any("history.sqlite" in problem for problem in daemon.status()["problems"]))
        (daemon.state_dir / "filler").unlink()
        daemon.until(lambda: daemon.status()["storage"]["ok"])
        assert daemon.status()["storage"]["history_bytes"]
        assert [record["seq"] for record in daemon.records()][:3] == [1, 2, 3]
        assert daemon.request(*PUSH)[0] == 200


@needs_namespaces
def test_a_first_start_on_a_full_disk_saves_its_tokens_and_certificate_once_there_is_room(
    daemon_on, edge_bss_command, tmp_path
):
    (state := tmp_path / "state").mkdir()
    fill = f"mount -t tmpfs -o size=1m tmpfs '{state}' && head -c 1048576 /dev/zero > '{state}/filler'"
    command = with_own_mounts(fill, ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *RUN])
    with daemon_on("--device", "unplugged", "--listen", "0.0.0.0:8750", command=command) as daemon:
        inside = Path(f"/proc/{daemon.process.pid}/root{state}")
        assert not (inside / "token").exists()
        (inside / "filler").unlink()
        names = {"token", "token-read-only", "tls.pem", "board-id", "address", "sequence.json", "thresholds.json"}
        daemon.until(lambda: names <= {path.name for path in inside.iterdir()}, "the files", 60)

        pair = ("pair", "--state-dir", inside)
        (tmp_path / "board.pem").write_text(edge_bss_command(*pair, "--certificate").stdout)
        token = Pairing.parse(edge_bss_command(*pair).stdout).token
        curl = ["curl", "-sSf", "--noproxy", "*", "--oauth2-bearer", token, "--cacert", tmp_path / "board.pem"]
        done = beside(daemon.process, *curl, "--connect-to", "::127.0.0.1:8750", "https://edge-bss/v1/status")
        assert (inside / "board-id").read_text().strip() in done.stdout, done.stderr


@needs_namespaces
def test_a_damaged_history_is_served_from_a_read_only_disk_and_mended_once_that_is_writable(daemon_on, tmp_path):
    write_history(state := tmp_path / "state", past_records())
    overwrite(state / "history.sqlite", 0, bytes(4096))
    (state / "token").write_text("t" * 32)
    command = with_own_mounts(f"mount --bind -o ro '{state}' '{state}'", RUN)
    with daemon_on("--device", "unplugged", command=command) as daemon:
        before = daemon.records(until_unix_s=1.71e9)
        assert ([record["count"] for record in before], gaps(before)) == (PAST_COUNTS, [])
        assert beside(daemon.process, "mount", "-o", "remount,bind,rw", state, kind="--mount").returncode == 0
        daemon.until(lambda: any("has been copied back. Delete" in it for it in daemon.status()["problems"]))
        assert daemon.records(until_unix_s=1.71e9) == before


@needs_namespaces
def test_it_starts_on_a_read_only_disk_and_serves_what_was_saved(daemon):
    daemon.push(reverb_power=0.3)
    saved = daemon.next_record()
    daemon.stop()
    daemon.command = with_own_mounts(f"mount --bind -o ro '{daemon.state_dir}' '{daemon.state_dir}'", RUN)
    daemon.start()
    assert_counts_but_saves_nothing(daemon)
    assert daemon.get("/v1/thresholds")["thresholds"]["reverb_power"] == 0.3
    assert saved in daemon.records()
    remounted = beside(daemon.process, "mount", "-o", "remount,bind,rw", daemon.state_dir, kind="--mount")
    assert remounted.returncode == 0, remounted.stderr
    assert daemon.request(*PUSH)[0] == 200


def test_damaged_files_are_kept_and_reported_and_counting_goes_on(daemon):
    daemon.push(noise_power=0.3)
    last = daemon.next_record(lambda record: record["revision"] == 1)
    daemon.stop()
    names = ("thresholds.json", "history.sqlite", "token")
    for name in names:
        (daemon.state_dir / name).write_bytes(b"\xff rubbish " * 500)
    daemon.start()
    assert daemon.next_record()["seq"] > last["seq"]
    status = daemon.status()
    assert not status["storage"]["ok"]
    for name in names:
        assert (daemon.state_dir / f"{name}.damaged-1").read_bytes() == b"\xff rubbish " * 500
        assert any(f"{name}.damaged-1" in problem for problem in status["problems"])
    daemon.push(noise_power=0.2)


def test_order_and_durations_hold_when_the_wall_clock_jumps(daemon_on, card, tmp_path):
    tampering = Tampering(tmp_path / "tampering")
    with daemon_on("--device", "vmic", environment=tampering.environment) as daemon:
        began = daemon.next_record()["unix_s"]
        for offset_s in (3e7, -3e7):
            tampering.set(clock_offset_s=offset_s)
            daemon.next_record(lambda record, at=began + offset_s: abs(record["unix_s"] - at) < 1e4)
        records = daemon.records(last_s=3600)
        assert [(record["seq"], record["time_s"]) for record in records] == [
            (n + 1, n + 1) for n in range(len(records))
        ]
        assert len(daemon.records(last_s=3)) == 3
        assert {record["unix_s"] > began + 1e7 for record in daemon.records(from_unix_s=began + 1e7)} == {True}
        assert 0 < daemon.status()["uptime_s"] < 1e4


def test_a_disk_that_does_not_answer_is_reported(tmp_path):
    problems = Problems()
    board = Board(Config(), StateFolder(tmp_path, problems), problems, engine_command=())
    assert board.status().storage.ok
    for seq in range(1, 100):  # And no save ever returns.
        board.history.add(DaemonRecord(time_s=0, count=0, votes=[], health="ok", seq=seq, run_id="", unix_s=0), b"")
    assert not board.status().storage.ok
    assert "does not answer" in board.status().problems[0]
