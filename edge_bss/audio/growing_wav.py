"""A float WAV that is valid after every write.

libsndfile completes a header only on closing, and has no public way in soundfile to turn to RF64 only when needed.
"""

import io
import struct

import numpy as np
from numpy.typing import NDArray

from edge_bss.dimensions import RATE_HZ

_EXTENSIBLE = 0xFFFE
_FLOAT_GUID = bytes.fromhex("0300000000001000800000aa00389b71")
_HEADER = struct.Struct("<4sI4s 4sIQQQI 4sIHHIIHHHHI16s 4sII 4sI")
_MAX_SIZE = 2**32 - 1


def append(file: io.FileIO, content: bytes | memoryview) -> None:
    """An unbuffered write may stop short, and tells of a full disk only at the next."""
    rest = memoryview(content)
    while rest:
        rest = rest[file.write(rest) :]


class GrowingWav:
    """Plain WAV up to 4 GiB. Past that it is RF64, whose sizes take the place of a JUNK chunk."""

    def __init__(self, file: io.FileIO, channels: int) -> None:
        self._file, self._channels = file, channels
        self.mark_length(0)

    def write(self, audio: NDArray[np.float32]) -> None:
        """`[samples]` or `[samples, channels]`. Readers see them after `mark_length`."""
        interleaved = np.stack(tuple(audio.T), axis=1) if audio.ndim > 1 else audio  # Faster than a plain copy.
        append(self._file, np.ascontiguousarray(interleaved, "<f4").reshape(-1).view(np.uint8).data)

    def size(self, frames: int) -> int:
        return _HEADER.size + 4 * self._channels * frames

    def mark_length(self, frames: int) -> None:
        frame_bytes = 4 * self._channels
        riff_bytes, data_bytes = self.size(frames) - 8, frames * frame_bytes
        large = riff_bytes > _MAX_SIZE
        header = _HEADER.pack(
            *((b"RF64", _MAX_SIZE) if large else (b"RIFF", riff_bytes)),
            b"WAVE",
            *((b"ds64", 28, riff_bytes, data_bytes, frames, 0) if large else (b"JUNK", 28, 0, 0, 0, 0)),
            *(b"fmt ", 40, _EXTENSIBLE, self._channels, RATE_HZ, RATE_HZ * frame_bytes, frame_bytes, 32),
            *(22, 32, 0, _FLOAT_GUID),  # The extension's size, the valid bits, and no loudspeaker positions.
            *(b"fact", 4, min(frames, _MAX_SIZE)),
            *(b"data", _MAX_SIZE if large else data_bytes),
        )
        self._file.seek(0)
        append(self._file, header)
        self._file.seek(self.size(frames))
