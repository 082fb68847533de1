"""What `pair` does to the state folder. The HTTP API's tests pair with a running daemon."""

import subprocess
import sys

import pytest

from edge_bss.daemon.config.address import ADDRESS_FILE
from tools.rig.tampering import namespaces_work, with_own_mounts

TOKEN = "0123456789abcdef" * 3
PAIR = (sys.executable, "-m", "edge_bss", "pair", "--state-dir=state")


@pytest.fixture
def state(tmp_path):
    (folder := tmp_path / "state").mkdir()
    (folder / ADDRESS_FILE).write_text("127.0.0.1:8750")
    (folder / "token").write_text(TOKEN)
    return folder


def test_a_new_token_replaces_nothing_but_a_token(edge_bss_command, state):
    (state / "token").write_text("Notes on tokens, of all kinds.")
    assert "damaged" in edge_bss_command("pair", "--state-dir", state, "--new-token", fails=True).stderr
    assert (state / "token").read_text() == "Notes on tokens, of all kinds."


def test_a_refused_command_keeps_the_token(edge_bss_command, state):
    edge_bss_command("pair", "--state-dir", state, "--new-token", "--certificate", fails=True)
    assert (state / "token").read_text() == TOKEN


@pytest.mark.skipif(not namespaces_work(), reason="needs unprivileged namespaces")
def test_a_full_disk_is_named(state, tmp_path):
    fill = "mv state old && mkdir state && mount -t tmpfs -o size=8k tmpfs state && cp old/* state"
    done = subprocess.run(with_own_mounts(fill, [*PAIR, "--new-token"]), cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("edge-bss: cannot save a new token in ")
    assert "No space left on device; free some space" in done.stderr


@pytest.mark.parametrize("command", [PAIR, (*PAIR[:3], "doctor", "--device=none")], ids=["pair", "doctor"])
def test_a_full_standard_output_is_named(command, state, tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("edge-bss: cannot write to standard output: No space left on device")
    assert done.stderr.count("\n") == 1
