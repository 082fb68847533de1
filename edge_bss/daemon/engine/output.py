"""Audio out through a pipe. What a reader does not take in time is dropped, so it can never stall the engine."""

import os
import select

import numpy as np

from edge_bss.audio.capture.inlet import Block
from edge_bss.daemon.fifo import open_for_writing
from edge_bss.dimensions import RATE_HZ
from edge_bss.wire.status import StreamFormat

_STDOUT = 1


class PipeOutput:
    def __init__(self, path: str, channels: int, sample_format: str) -> None:
        self.format = StreamFormat(path, RATE_HZ, channels, sample_format)
        self._descriptor = _STDOUT if path == "-" else open_for_writing(path)

    def write(self, audio: Block) -> bool:
        """Whether all of it went out."""
        if self._descriptor is None:
            self._descriptor = open_for_writing(self.format.name)
        if self._descriptor is None:
            return False
        if self.format.sample_format == "S16":
            audio = np.rint(audio * 32768).clip(-32768, 32767).astype("<i2")
        # A write of this size is all or nothing, so a reader never gets part of a frame, even if the engine is killed.
        frames = select.PIPE_BUF // (audio.itemsize * self.format.channels)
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
