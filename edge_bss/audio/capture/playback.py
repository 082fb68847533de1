"""Plays audio on a device whose clock is not the array's."""

import threading
from collections import deque

import numpy as np
import soxr

from edge_bss.audio.capture.devices import SoundSystem
from edge_bss.audio.capture.inlet import Block
from edge_bss.dimensions import RATE_HZ
from edge_bss.wire.status import StreamFormat

_CUSHION_BLOCKS, _MOST_BLOCKS = 2, 8
_CATCH_UP_S = 2.0


class Playback:
    """Drops the oldest audio when the device falls behind, and after running dry, waits for a cushion."""

    def __init__(self, system: SoundSystem, name: str, channels: int, block_s: float) -> None:
        stream = system.find_playback(name, channels)
        self.format = StreamFormat(stream.device.name, stream.rate, channels, "F32")
        self._resampler = soxr.ResampleStream(RATE_HZ, stream.rate, channels) if stream.rate != RATE_HZ else None
        self._frame_bytes = 4 * channels
        self._block_bytes = round(block_s * stream.rate) * self._frame_bytes
        self._waiting, self._lock, self._dry = bytearray(), threading.Lock(), True
        self._backlogs: deque[int] = deque(maxlen=round(_CATCH_UP_S / block_s))  # Bytes waiting before each write.
        system.open(stream, block_s, self._give, "output")

    def write(self, audio: Block) -> bool:
        """Whether nothing had to be dropped."""
        audio = np.ascontiguousarray(audio)
        data = (self._resampler.resample_chunk(audio) if self._resampler else audio).clip(-1, 1).tobytes()
        with self._lock:
            self._backlogs.append(len(self._waiting))
            # Audio that has never been needed of late is only delay.
            standing = min(self._backlogs) if len(self._backlogs) == self._backlogs.maxlen else 0
            excess = standing - self._block_bytes if standing >= _CUSHION_BLOCKS * self._block_bytes else 0
            excess = max(excess, len(self._waiting) + len(data) - _MOST_BLOCKS * self._block_bytes)
            self._waiting += data
            if excess:
                del self._waiting[:excess]
                self._backlogs.clear()
        return not excess

    def _give(self, _: None, frames: int, timing: object, flags: int) -> tuple[bytes, int]:
        size = frames * self._frame_bytes
        with self._lock:
            self._dry = len(self._waiting) < (_CUSHION_BLOCKS * self._block_bytes if self._dry else size)
            data = bytes(size if self._dry else self._waiting[:size])
            if not self._dry:
                del self._waiting[:size]
        return data, 0
