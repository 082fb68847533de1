"""Plain samples: those of a fixed width, of which any stretch can be read without a header."""

import io
from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile
from numpy.typing import NDArray

SAMPLE_TYPES = {"PCM_16": "i2", "PCM_24": "V3", "PCM_32": "i4", "FLOAT": "f4", "DOUBLE": "f8"} | dict.fromkeys(
    ("PCM_U8", "PCM_S8", "ULAW", "ALAW"), "u1"
)


class RawFormat(NamedTuple):
    rate: int
    channels: int
    subtype: str  # libsndfile's name.
    big_endian: bool = False
    padded: bool = False  # ALSA's S24_LE: each sample is the low three bytes of four.

    @property
    def frame_bytes(self) -> int:
        return self.channels * (np.dtype(SAMPLE_TYPES[self.subtype]).itemsize + self.padded)

    def decode(self, content: bytes) -> NDArray[np.float32]:
        """`[frames, channels]` of the whole frames.

        libsndfile reads memory through callbacks, which swallow a Ctrl-C and lose the block.
        """
        shape = len(content) // self.frame_bytes, self.channels
        order = ">" if self.big_endian else "<"
        if self.subtype == "PCM_24":
            three_bytes = np.ndarray((*shape, 3 + self.padded), np.uint8, content)[..., :3]
            four_bytes = np.pad(three_bytes, ((0, 0), (0, 0), (0, 1) if self.big_endian else (1, 0)))
            samples = four_bytes.view(f"{order}i4")[..., 0]
        else:
            samples = np.ndarray(shape, order + SAMPLE_TYPES[self.subtype], content)
        if samples.itemsize == 1:
            return _byte_values(self.subtype).take(samples)
        full_scale = 2 ** (8 * samples.itemsize - 1) if samples.dtype.kind == "i" else 1
        with np.errstate(all="ignore"):  # The processor deals with what is not finite.
            decoded: NDArray[np.float32] = np.multiply(samples, 1 / full_scale, dtype=np.float32)
        return decoded


@cache
def _byte_values(subtype: str) -> NDArray[np.float32]:
    every_byte = io.BytesIO(bytes(range(256)))
    values: NDArray[np.float32]
    values, _ = soundfile.read(every_byte, dtype="float32", format="RAW", samplerate=1, channels=1, subtype=subtype)
    return values
