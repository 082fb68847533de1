"""`separate` on a stream, which cannot be run again."""

import io
import json
import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

from edge_bss import Processor
from tools.scenes import RATE, compose, throughout

SECONDS = 5
WAVS = ("sources.wav", "voice.wav", "echo_free.wav")


@pytest.fixture(scope="module")
def mics():
    Processor(4)  # Compiles now, not under a limit or a signal.
    return compose(throughout(1, SECONDS)).mics


@pytest.fixture
def stream(mics, tmp_path):
    """With the header of a recorder that does not know how long it will run."""
    soundfile.write(tmp_path / "scene.wav", mics, RATE, "FLOAT")
    content = (tmp_path / "scene.wav").read_bytes()
    size_at = content.index(b"data") + 4
    return content[:size_at] + (2**31).to_bytes(4, "little") + content[size_at + 4 :]


@contextmanager
def stalled_recorder(content, out, written_s=SECONDS - 0.3, source="-", **options):
    """Has dealt with the content, and waits for more."""
    command = [sys.executable, "-m", "edge_bss", "separate", source, "--out", out]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    with subprocess.Popen(command, stdin=subprocess.PIPE, **options) as process:
        try:
            process.stdin.write(content)
            process.stdin.flush()
            while not any(path.stat().st_size > 16 * RATE * written_s for path in out.glob("*/echo_free.wav.partial")):
                assert process.poll() is None
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


def kept_s(folder, mics, suffix=""):
    """Checks that the files are valid, of one length, and hold the stream's start."""
    [frames] = {soundfile.info(folder / (name + suffix)).frames for name in WAVS}
    echo_free, _ = soundfile.read(folder / f"echo_free.wav{suffix}")
    np.testing.assert_allclose(echo_free, mics[:frames], atol=1e-3)
    times_s = [json.loads(line)["time_s"] for line in (folder / f"counts.jsonl{suffix}").read_text().splitlines()]
    assert times_s == list(range(3, 3 + len(times_s)))
    assert len(times_s) >= frames // RATE - 3
    return frames / RATE


@pytest.mark.parametrize(
    ("stop", "source"), [(signal.SIGINT, "-"), (signal.SIGTERM, "/dev/stdin"), (signal.SIGHUP, "-")]
)
def test_a_signal_ends_a_stalled_stream_and_keeps_all_of_it(stream, mics, tmp_path, stop, source):
    heeding = {"preexec_fn": lambda: signal.signal(stop, signal.SIG_DFL)}
    with stalled_recorder(stream, tmp_path / "out", source=source, **heeding) as process:
        process.send_signal(stop)
        process.send_signal(stop)  # As `timeout` does.
        assert process.wait(20) == 0
        assert (
            process.stderr.read().decode()
            == f"edge-bss: stopped; the 5.0 s that had arrived are kept in {tmp_path}/out\n"
        )
    assert kept_s(tmp_path / "out", mics) == SECONDS
    assert len(list((tmp_path / "out").iterdir())) == 4


def test_ctrl_c_ends_a_stalled_compressed_stream(mics, tmp_path):
    soundfile.write(tmp_path / "scene.ogg", mics, RATE)
    content = (tmp_path / "scene.ogg").read_bytes()[:-100]
    whole_pages_s = soundfile.info(io.BytesIO(content[: content.rindex(b"OggS")])).duration
    with stalled_recorder(content, tmp_path / "out", written_s=whole_pages_s - 0.5) as process:
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 0
    assert soundfile.info(tmp_path / "out/voice.wav").duration == pytest.approx(whole_pages_s, abs=0.05)


def test_a_terminal_that_hangs_up_costs_nothing(stream, mics, tmp_path):
    terminal, line = pty.openpty()
    options = {"stdout": line, "stderr": line, "env": os.environ | {"TERM": "xterm"}}
    with stalled_recorder(stream[: len(stream) // 2], tmp_path / "out", written_s=2, **options) as process:
        time.sleep(0.8)  # Long enough to earn a progress bar.
        process.stdin.write(stream[len(stream) // 2 : -16 * RATE])
        process.stdin.flush()
        shown = b""
        while b"of audio" not in shown:
            shown += os.read(terminal, 4096)
        os.close(terminal)
        os.close(line)
        process.communicate(stream[-16 * RATE :], timeout=20)
    assert kept_s(tmp_path / "out", mics) == SECONDS


def test_a_warning_that_nobody_reads_costs_nothing(stream, mics, tmp_path):
    mics = mics * np.float32([1, 1, 1, 0])
    content = stream[: -mics.nbytes] + mics.tobytes()
    command = [sys.executable, "-m", "edge_bss", "separate", "-", "--out", tmp_path / "out"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1)
    ) as process:
        process.stderr.close()
        process.stdin.write(content)
    assert (process.returncode, kept_s(tmp_path / "out", mics)) == (0, SECONDS)


def test_a_kill_leaves_valid_files_that_do_not_look_finished(stream, mics, tmp_path):
    with stalled_recorder(stream, tmp_path / "out"):
        pass
    [drafts] = (tmp_path / "out").iterdir()
    for name in WAVS:
        content = (drafts / f"{name}.partial").read_bytes()
        info, size_at = soundfile.info(drafts / f"{name}.partial"), content.index(b"data") + 4
        assert int.from_bytes(content[size_at : size_at + 4], "little") == 4 * info.channels * info.frames
        assert info.duration > SECONDS - 0.5


def test_a_full_disk_keeps_what_fitted(edge_bss_command, stream, mics, tmp_path):
    limit = 16 * RATE * 9 // 2
    done = edge_bss_command(
        *("separate", "-", "--out", "out"),
        stdin=stream,
        fails=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    seconds = kept_s(tmp_path / "out", mics)
    assert seconds > 4.3
    assert "cannot write out/sources.wav" in done.stderr
    assert f"The first {seconds:.1f} s are kept in out" in done.stderr
