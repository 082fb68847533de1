"""A listener that pauses comes back to the present. Each sample holds its own time, so no clock is needed."""

import os
import socket
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from edge_bss.audio.capture.playback import Playback
from edge_bss.daemon.engine import output
from edge_bss.daemon.engine.output import PipeOutput


def lateness_s(write, take, block_s, pause_s):
    """By how much a listener in real time is behind, 4 s after its pause and from then on."""
    frames, late = round(block_s * 16000), []
    for number in range(round((7 + pause_s) / block_s)):
        now_s = number * block_s
        write(np.full((frames, 1), now_s / 32, np.float32))
        if not 1 <= now_s < 1 + pause_s:
            heard = take(frames)
            if now_s >= 5 + pause_s:
                assert len(heard) == frames
                late.append(now_s - 32 * heard[0])
    return max(late)


def taking_from(descriptor):
    def take(frames):
        with suppress(BlockingIOError):
            return np.frombuffer(os.read(descriptor, 2 * frames), "<i2") / 32768
        return []

    return take


@pytest.fixture
def fifo(tmp_path):
    os.mkfifo(tmp_path / "voice")
    reader = os.open(tmp_path / "voice", os.O_RDONLY | os.O_NONBLOCK)
    yield PipeOutput(str(tmp_path / "voice"), 1, "S16").write, taking_from(reader)
    os.close(reader)


@pytest.mark.parametrize("block_s", [0.032, 0.128])
@pytest.mark.parametrize("pause_s", [0.5, 3, 15])
def test_a_reader_of_a_fifo_catches_up(fifo, block_s, pause_s):
    assert lateness_s(*fifo, block_s, pause_s) < 0.1


def test_a_reader_of_a_socket_on_standard_output_catches_up(monkeypatch):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.setblocking(False)
        monkeypatch.setattr(output, "_STDOUT", ours.fileno())
        assert lateness_s(PipeOutput("-", 1, "S16").write, taking_from(theirs.fileno()), 0.032, 3) < 0.1


def test_a_reader_that_works_in_bursts_loses_nothing(fifo):
    write, take = fifo
    for _ in range(5):
        assert all(write(np.zeros((512, 1), np.float32)) for _ in range(47))
        assert len(take(10**5)) == 47 * 512


@pytest.mark.parametrize("block_s", [0.032, 0.128])
@pytest.mark.parametrize("pause_s", [0, 0.5, 3])
def test_a_playback_device_catches_up(block_s, pause_s):
    callbacks = []
    system = SimpleNamespace(
        find_playback=lambda *_: SimpleNamespace(device=SimpleNamespace(name="speaker"), rate=16000),
        open=lambda _stream, _block_s, callback, _direction: callbacks.append(callback),
    )
    playback = Playback(system, "speaker", 1, block_s)

    def take(frames):
        return np.frombuffer(callbacks[0](None, frames, None, 0)[0], np.float32)

    assert lateness_s(playback.write, take, block_s, pause_s) == pytest.approx(block_s, abs=0.001)
