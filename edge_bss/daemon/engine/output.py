"""Audio out through a pipe. What a reader does not take in time is dropped, so it can never stall the engine."""

import fcntl
import os
import select
import stat
import sys
import termios
from contextlib import suppress

import numpy as np

from edge_bss.audio.capture.inlet import Block
from edge_bss.daemon.fifo import open_for_writing
from edge_bss.dimensions import RATE_HZ
from edge_bss.wire.status import StreamFormat

_STDOUT = 1
LATE_S = 0.064  # Of audio left unread when the next block is ready.
CATCH_UP_S = 2.0


def _unread_bytes(descriptor: int) -> int:
    """For a socket this includes the kernel's overhead. A file has none."""
    request = {stat.S_IFIFO: termios.FIONREAD, stat.S_IFSOCK: termios.TIOCOUTQ}
    with suppress(KeyError, OSError):
        answer = fcntl.ioctl(descriptor, request[stat.S_IFMT(os.fstat(descriptor).st_mode)], bytes(4))
        return int.from_bytes(answer, sys.byteorder)
    return 0


class PipeOutput:
    """A reader that works in bursts loses nothing. One that stays late gets no more until it has caught up.

    A reader that plays in real time can catch up in no other way, and what is in the pipe cannot be taken back.
    """

    def __init__(self, path: str, channels: int, sample_format: str) -> None:
        self.format = StreamFormat(path, RATE_HZ, channels, sample_format)
        self._descriptor = _STDOUT if path == "-" else open_for_writing(path)
        self._late_for_s = 0.0

    def write(self, audio: Block) -> bool:
        """Whether all of it went out."""
        if self._descriptor is None:
            self._descriptor = open_for_writing(self.format.name)
        if self._descriptor is None:
            return False
        if self.format.sample_format == "S16":
            audio = np.rint(audio * 32768).clip(-32768, 32767).astype("<i2")
        frame_bytes = audio.itemsize * self.format.channels
        late = _unread_bytes(self._descriptor) > LATE_S * RATE_HZ * frame_bytes
        self._late_for_s = self._late_for_s + len(audio) / RATE_HZ if late else 0.0
        if self._late_for_s > CATCH_UP_S:
            return False
        # A write of this size is all or nothing, so a reader never gets part of a frame, even if the engine is killed.
        frames = select.PIPE_BUF // frame_bytes
        try:
            for start in range(0, len(audio), frames):
                if not select.select([], [self._descriptor], [], 0)[1]:
                    return False
                os.write(self._descriptor, audio[start : start + frames].tobytes())
        except (BrokenPipeError, BlockingIOError):
            if self._descriptor != _STDOUT:
                os.close(self._descriptor)
                self._descriptor = None
            return False
        return True
