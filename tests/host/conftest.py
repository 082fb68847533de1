"""Two daemons that all of these tests share, and the host tool with a list of boards of its own."""

import io
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import pytest

from firmware_host import Client
from firmware_host.cli import main
from tools.rig import Daemon
from tools.rig.boards import pairing_of, reserved_port
from tools.rig.history import past_records, write_history
from tools.scenes import compose, throughout


@pytest.fixture(scope="session")
def two_talkers(tmp_path_factory):
    return compose(throughout(2, 6)).save(tmp_path_factory.mktemp("scene") / "two.wav")


@pytest.fixture(scope="package")
def kitchen(tmp_path_factory, two_talkers):
    with Daemon(tmp_path_factory.mktemp("kitchen"), "--input", two_talkers) as daemon:
        daemon.next_record()
        yield daemon


@pytest.fixture(scope="package")
def attic(tmp_path_factory):
    """It has `PAST_COUNTS` in its history, and no array."""
    folder = tmp_path_factory.mktemp("attic")
    write_history(folder / "state", past_records())
    (folder / "asound.conf").touch()
    environment = {"ALSA_CONFIG_PATH": str(folder / "asound.conf")}
    with Daemon(folder, "--device", "unplugged", environment=environment) as daemon:
        yield daemon


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Runs the command in this process. Expects success, or with `fails=True` a refusal."""
    monkeypatch.setenv("EDGE_BSS_HOST_DIR", str(tmp_path / "host"))
    monkeypatch.delenv("EDGE_BSS_TOKEN", raising=False)
    monkeypatch.setenv("EDGE_BSS_TIMEOUT", "60")
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False, stdin=""):
        monkeypatch.setattr(sys, "argv", ["edge-bss-host", *map(str, arguments)])
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)) if isinstance(stdin, bytes) else stdin)
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
            main()
        code = ended.value.code
        done = SimpleNamespace(stdout=out.getvalue(), stderr=err.getvalue() + (code if isinstance(code, str) else ""))
        assert bool(code) == fails, done.stderr
        return done

    return run


@pytest.fixture
def client(host, kitchen):
    """The kitchen, saved as the only board, with its default thresholds."""
    host("add", "kitchen", pairing_of(kitchen).line)
    saved = Client.saved("kitchen", timeout_s=60)
    saved.set({name: about.default for name, about in saved.get().descriptions.items()})
    return saved


@pytest.fixture
def time_zone():
    def choose(zone):
        patch.setenv("TZ", zone)
        time.tzset()

    with pytest.MonkeyPatch.context() as patch:
        choose("UTC0")
        yield choose
    time.tzset()


@pytest.fixture
def dead_line():
    with reserved_port() as holder:
        yield f"edge-bss://{'t' * 32}@127.0.0.1:{holder.getsockname()[1]}/loopback"
