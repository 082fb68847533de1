"""Reads a recording, from a file, a pipe or a file for each track, a block at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_bss.audio.byte_sources import ByteSource, open_bytes
from edge_bss.audio.decoders import decoder_for
from edge_bss.audio.profiles import MAX_CHANNELS
from edge_bss.audio.raw import RawFormat
from edge_bss.audio.tracks import Tracks
from edge_bss.dimensions import MAX_RATE_HZ, MIN_RATE_HZ
from edge_bss.errors import EdgeBssError

Files = str | Path | Sequence[str | Path]  # One file, or the mono tracks of one recording in order.


class Recording:
    """An open recording of at least one second. `open_recording` makes one."""

    def __init__(self, sources: Sequence[ByteSource], raw: RawFormat | None, stack: ExitStack) -> None:
        self._parts = [(source, decoder_for(source, raw, stack)) for source in sources]
        self._decoder = decoder = Tracks(self._parts) if sources[1:] else self._parts[0][1]
        self.name = f"the recording in {sources[0].name} to {sources[-1].name}" if sources[1:] else sources[0].name
        self.descriptors = [source.descriptor for source in sources]
        self.is_pipe = any(source.size is None for source in sources)
        self.rate, self.channels = decoder.rate, decoder.channels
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
        return any(source.ended_early for source, _ in self._parts)

    def discrepancy(self) -> str | None:
        """After the last block: a line on what is missing, or on how else a header was wrong."""
        if self.was_stopped:
            return None
        found = [f"{source.name} {text}" for source, decoder in self._parts if (text := decoder.discrepancy())]
        return "; ".join(found) or None


@contextmanager
def open_recording(files: Files, raw: RawFormat | None = None) -> Iterator[Recording]:
    """Open any file that libsndfile reads, whatever its name, or `-` for standard input; or several mono ones."""
    with open_sources(files) as sources, decode(sources, raw) as recording:
        yield recording


def paths_of(files: Files) -> list[str | Path]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


@contextmanager
def open_sources(files: Files) -> Iterator[list[ByteSource]]:
    paths = paths_of(files)
    if not 1 <= len(paths) <= MAX_CHANNELS:
        raise EdgeBssError(f"got {len(paths)} files; give one recording, or up to {MAX_CHANNELS} mono tracks of one")
    with ExitStack() as stack:
        sources = [stack.enter_context(open_bytes(path)) for path in paths]
        for one, other in combinations(sources, 2):
            if os.path.sameopenfile(one.descriptor, other.descriptor):
                again = "is given twice" if one.name == other.name else f"is the same file as {one.name}"
                raise EdgeBssError(f"{other.name} {again}; give each track once")
        yield sources


@contextmanager
def decode(sources: Sequence[ByteSource], raw: RawFormat | None = None) -> Iterator[Recording]:
    """`raw` describes sources that have no header."""
    with ExitStack() as stack:
        yield Recording(sources, raw, stack)
