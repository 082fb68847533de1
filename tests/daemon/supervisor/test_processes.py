"""Starting, stopping, being killed, and talking to systemd."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress

import soundfile

from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.runtime.stream.processor import kernel_keys
from edge_bss.runtime.stream.stages import Setup
from tools.rig import Daemon, alive, until
from tools.rig.kills import KillTrial


def test_sigterm_ends_everything_and_loses_nothing_even_with_a_frozen_array_and_a_follower(daemon, card):
    daemon.next_record()
    engine, served = daemon.engine, daemon.records()
    card.mark("freeze")

    def follow():
        with suppress(OSError):
            daemon.get("/v1/counts", since=10**9, wait_s=30)

    follower = threading.Thread(target=follow)
    follower.start()
    daemon.status()
    assert daemon.stop() == 0
    follower.join()
    assert not alive(engine)
    assert "Traceback" not in daemon.log

    card.mark("freeze", present=False)
    daemon.start().next_record()
    records = daemon.records()
    assert records[: len(served)] == served
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert next(it for it in records if it["run_id"] != served[0]["run_id"])["gap"]["cause"] == "restart"


def test_killing_either_process_leaves_nothing_holding_the_array(daemon, card):
    daemon.next_record()
    first = daemon.engine
    first.kill()
    daemon.until(lambda: daemon.status()["capture"]["opens"] > 1)
    daemon.next_record()

    second = daemon.engine
    second.suspend()  # As good as hung: it cannot notice anything by itself.
    daemon.kill()
    until(lambda: not alive(second), "the engine to die")

    def free():
        with suppress(BlockingIOError), card.held():
            return True

    until(free, "the card to be free")


def test_a_hung_engine_is_replaced(daemon):
    daemon.next_record()
    engine = daemon.engine
    engine.suspend()
    assert daemon.next_record(lambda record: record["health"] == "stalled")["count"] is None
    daemon.next_record()
    assert not alive(engine)


def test_acknowledged_pushes_and_saved_history_survive_kill_9(daemon):
    trial = KillTrial()
    daemon.until(lambda: daemon.status()["storage"]["history_bytes"], "a batch to be saved")
    for pushing_s in (0, 0.3):
        trial.kill_once(daemon, 0, pushing_s)
        daemon.next_record()
    assert daemon.records()[0]["seq"] == 1
    assert trial.most_records_lost <= 10


def test_systemd_hears_ready_and_the_watchdog_while_the_array_is_absent(daemon_on, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("sd") / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(120)
        with daemon_on("--device", "vmic", environment={"NOTIFY_SOCKET": path, "WATCHDOG_USEC": "600000"}) as daemon:
            assert systemd.recv(999) == b"READY=1"
            while b"no capture device" not in (message := systemd.recv(999)):
                pass
            assert message.startswith(b"WATCHDOG=1\nSTATUS=")
            daemon.stop()
            while systemd.recv(999) != b"STOPPING=1":
                pass


def test_a_file_plays_in_a_loop_and_a_second_daemon_is_kept_out(tmp_path, talk, edge_bss_command):
    soundfile.write(path := tmp_path / "talk.flac", talk[:24000], 16000)
    with Daemon(tmp_path, "--input", path, "--rule", "vote", "--separator", "a5") as daemon:
        assert daemon.next_record(lambda record: record["count"])["health"] == "ok"
        assert daemon.records()[0]["time_s"] == 3
        assert (daemon.status()["rule"], daemon.status()["separator"]) == ("vote", "a5")
        run = ("run", "--input", path, "--listen", f"127.0.0.1:{daemon.port}", "--state-dir")
        assert "another daemon" in edge_bss_command(*run, daemon.state_dir, fails=True).stderr
        assert "has that port" in edge_bss_command(*run, "other", fails=True).stderr


def test_a_bad_input_or_bundle_ends_the_daemon_with_the_cause(tmp_path, talk, edge_bss_command):
    soundfile.write(tmp_path / "talk.wav", talk, 16000)
    run = ("run", "--listen", "127.0.0.1:0", "--state-dir", "state", "--input", "talk.wav")
    assert "no channel 7" in edge_bss_command(*run, "--reference", 7, fails=True).stderr
    assert "not a bundle" in edge_bss_command(*run, "--bundle", "state", fails=True).stderr


def test_the_supervisor_imports_neither_numpy_nor_iree():
    code = "import sys, edge_bss.cli.commands.run, edge_bss.daemon.service; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "aiohttp" in modules
    assert not {"numpy", "iree", "jax", "pyaudio"} & set(modules)


def test_the_engine_runs_where_there_is_no_prctl(daemon_on, card, tmp_path):
    (hooks := tmp_path / "hooks").mkdir()
    (hooks / "sitecustomize.py").write_text(
        "import ctypes, sys\n"
        "if sys.orig_argv[-1].endswith('engine'):\n"
        "    import edge_bss.daemon.engine.loop, edge_bss.api\n"
        "    sys.platform, ctypes.CDLL.prctl = 'freebsd14', None\n"
    )
    with daemon_on("--device", "vmic", environment={"PYTHONPATH": str(hooks)}) as daemon:
        daemon.until(lambda: daemon.status()["capture"]["state"] != "starting")
        assert daemon.healthy(), daemon.log
        engine = daemon.engine
    until(lambda: not alive(engine), "the engine to follow its supervisor")


def test_a_board_whose_package_has_another_window_names_a_remedy_that_needs_no_compiler_there(
    tmp_path, talk, edge_bss_command
):
    soundfile.write(tmp_path / "talk.wav", talk, 16000)
    setup = Setup(mics=4, window_s=3)
    write_bundle(tmp_path / "bundle", cached_kernels(kernel_keys(setup), Target.named("pc")), Target.named("pc"))
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib, edge_bss.runtime.machine.bundle as bundle\n"
        "bundle.INSTALLED_BUNDLE = pathlib.Path(__file__).with_name('bundle')\n"
    )
    as_a_board = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = ("run", "--listen", "127.0.0.1:0", "--state-dir", "state", "--input", "talk.wav")
    assert "valid" in edge_bss_command(*run, "--check", env=as_a_board).stdout
    for check in ([], ["--check"]):
        said = edge_bss_command(*run, "--window", 1, *check, fails=True, env=as_a_board).stderr
        assert "processing.window_s" in said and "on a PC run `edge-bss package`" in said
        assert "edge-bss compile" not in said
