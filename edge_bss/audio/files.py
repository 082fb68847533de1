"""Reads a recording, from a file or a pipe, a block at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_bss.audio.byte_sources import ByteSource, open_bytes
from edge_bss.audio.decoders import Decoder, decoder_for
from edge_bss.audio.raw import RawFormat
from edge_bss.dimensions import MAX_RATE_HZ, MIN_RATE_HZ
from edge_bss.errors import EdgeBssError


class Recording:
    """An open recording of at least one second. `open_recording` makes one."""

    def __init__(self, source: ByteSource, decoder: Decoder) -> None:
        self.name, self.descriptor, self.is_pipe = source.name, source.descriptor, source.size is None
        self.rate, self.channels = decoder.rate, decoder.channels
        self._source, self._decoder = source, decoder
        if not MIN_RATE_HZ <= self.rate <= MAX_RATE_HZ:
            raise EdgeBssError(
                f"{self.name} is at {self.rate} Hz; resample it to between {MIN_RATE_HZ} and {MAX_RATE_HZ}"
            )
        self.duration_s = decoder.frames / self.rate if decoder.frames else None
        self._first_second = decoder.read(self.rate)
        if len(self._first_second) < self.rate:
            length_ms = 1000 * len(self._first_second) // self.rate
            cause = self.discrepancy() or f"{self.name} is too short"
            raise EdgeBssError(f"{cause}: it holds {length_ms} ms of audio; record at least 1 second")

    def blocks(self) -> Iterator[NDArray[np.float32]]:
        """`[samples, channels]`, once through. A pipe's blocks are short, since it may be live."""
        block = self._first_second
        while len(block):
            yield block
            block = self._decoder.read(self.rate // 8 if self.is_pipe else self.rate)

    @property
    def was_stopped(self) -> bool:
        """Whether the stream was ended from this side."""
        return self._source.ended_early

    def discrepancy(self) -> str | None:
        """After the last block: a line on what is missing, or on how else the header was wrong."""
        found = None if self.was_stopped else self._decoder.discrepancy()
        return found and f"{self.name} {found}"


@contextmanager
def open_recording(path: str | Path) -> Iterator[Recording]:
    """Open any file that libsndfile reads, whatever its name, or `-` for standard input."""
    with open_bytes(path) as source, decode(source) as recording:
        yield recording


@contextmanager
def decode(source: ByteSource, raw: RawFormat | None = None) -> Iterator[Recording]:
    """`raw` describes a source that has no header."""
    with ExitStack() as stack:
        yield Recording(source, decoder_for(source, raw, stack))
