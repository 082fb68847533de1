"""Where the samples of a container begin and end.

libsndfile believes a header that says too little, and does not tell of one that says too much. A recorder that is
killed, or that writes to a pipe, leaves either.
"""

import re
import struct
from typing import Literal, NamedTuple

import numpy as np

from edge_bss.audio.byte_sources import ByteSource

OGG_PAGE_BYTES = 65_307  # At most.

_MAX_METADATA_BYTES = 2**25
_MAX_PADDING_BYTES = 2**16
_NAME = re.compile(rb"[ -~]{4}")
_TAGS = (b"TAG", b"ID3", b"APETAGEX")  # Taggers append these to any file, outside its chunks.
_ID3V1_BYTES = 128


class Chunks(NamedTuple):
    """How a family of containers lays out its chunks."""

    byte_order: Literal["little", "big"]
    first: int  # The offset of the first chunk.
    name_bytes: int
    size_bytes: int
    alignment: int
    samples: bytes  # The name of the chunk that holds them.
    metadata: tuple[bytes, ...]  # The usual names of those that follow it.
    size_covers_head: bool = False

    @property
    def head_bytes(self) -> int:
        return self.name_bytes + self.size_bytes

    def read(self, source: ByteSource, offset: int) -> tuple[bytes, int] | None:
        """The name and the content's size of the chunk at this offset, if one can be there."""
        head = source.at(offset, self.head_bytes)
        if len(head) < self.head_bytes or not (_NAME.match(head) or (self.name_bytes > 4 and any(head[:4]))):
            return None
        size = int.from_bytes(head[self.name_bytes :], self.byte_order)
        return head[:4], max(0, size - self.head_bytes * self.size_covers_head)


_WAV_METADATA = (b"LIST", b"id3 ", b"cue ", b"bext", b"iXML", b"axml", b"_PMX", b"smpl", b"PEAK", b"JUNK")
_WAV = Chunks("little", 12, 4, 4, 2, b"data", _WAV_METADATA)
_CHUNKS = {
    b"RIFF": _WAV,
    b"RF64": _WAV,
    b"RIFX": _WAV._replace(byte_order="big"),
    b"riff": Chunks("little", 40, 16, 8, 8, b"data", (b"list", b"junk", b"bext", b"levl"), size_covers_head=True),
    b"FORM": Chunks("big", 12, 4, 4, 2, b"SSND", (b"ANNO", b"NAME", b"AUTH", b"COMT", b"MARK", b"APPL", b"(c) ")),
    b"caff": Chunks("big", 8, 4, 8, 1, b"data", (b"info", b"free", b"mark", b"peak", b"uuid")),
}


class Header(NamedTuple):
    content: bytes  # Everything before the samples.
    byte_order: Literal["little", "big"]
    stated_bytes: int  # Of samples.
    size_field: slice  # Where `content` says so...
    size_surplus: int = 0  # ...and what it counts there beside them.
    chunks: Chunks | None = None
    frame_bytes: int | None = None  # Where the header gives it apart from the samples' width.

    @property
    def promised_bytes(self) -> int | None:
        """None for what recorders write before they know: 0, about 2 or 4 GiB, or the largest 64-bit number."""
        size = self.stated_bytes
        near_a_limit = 0 <= 2**31 - size <= 2**24 + 2**16 or 0 <= 2**32 - size <= 2**16
        return None if size == 0 or near_a_limit or size >= 2**62 else size

    def around(self, samples: bytes) -> bytes:
        """A whole file that holds just these samples."""
        content, field = bytearray(self.content), self.size_field
        content[field] = (len(samples) + self.size_surplus).to_bytes(field.stop - field.start, self.byte_order)
        return bytes(content) + samples


def read_header(source: ByteSource) -> Header | None:
    """Of WAV, RF64, W64, AIFF, CAF or AU. None for anything else, or if it is damaged."""
    start = source.at(0, 12)
    if start[:4] in (b".snd", b"dns.") and len(start) == 12:
        order: Literal["little", "big"] = "big" if start[:4] == b".snd" else "little"
        offset, size = (int.from_bytes(start[at : at + 4], order) for at in (4, 8))
        return Header(source.at(0, offset), order, size, slice(8, 12)) if 24 <= offset < _MAX_METADATA_BYTES else None
    if not (chunks := _CHUNKS.get(start[:4])):
        return None

    contents: dict[bytes, int] = {}  # The offset of each chunk's.
    offset = chunks.first
    while chunks.samples not in contents:
        if offset > _MAX_METADATA_BYTES or not (chunk := chunks.read(source, offset)):
            return None
        name, size = chunk
        contents[name] = offset + chunks.head_bytes
        offset = contents[name] + size + -size % chunks.alignment

    def number(at: int, size: int) -> int:
        return int.from_bytes(source.at(at, size), chunks.byte_order)

    data = contents[chunks.samples]
    size_field = slice(data - chunks.size_bytes, data)
    if start[:4] == b"RF64" and b"ds64" in contents:
        size_field = slice(contents[b"ds64"] + 8, contents[b"ds64"] + 16)
        size = number(size_field.start, 8)
    # AIFF's samples follow an offset and a block size, and CAF's an edit count.
    lead = 8 + number(data, 4) if name == b"SSND" else 4 if start[:4] == b"caff" else 0
    if lead > _MAX_METADATA_BYTES:
        return None
    surplus = lead + chunks.head_bytes * chunks.size_covers_head
    frame_bytes = number(contents[b"fmt "] + 12, 2) if b"fmt " in contents else None
    content = source.at(0, data + lead)
    return Header(content, chunks.byte_order, max(0, size - lead), size_field, surplus, chunks, frame_bytes)


class SampleBytes:
    """The samples after a header: as many as it promises, and any more that lie before the metadata or the end."""

    def __init__(self, source: ByteSource, header: Header | None) -> None:
        self._source, self._chunks = source, header.chunks if header else None
        self._start = self._offset = len(header.content) if header else 0
        self._marks = (*_TAGS, *(self._chunks.metadata if self._chunks else ())) if header else ()
        self._promised_end = self._start + (header.promised_bytes or 0) if header else 0
        self._end: int | None = None

    @property
    def taken(self) -> int:
        return self._offset - self._start

    def length(self) -> int | None:
        """As far as can be told without reading them."""
        if self._source.size is None:
            return self._promised_end - self._start or None
        holds_promise = self._start < self._promised_end <= self._source.size and self._ends_at(self._promised_end)
        return (self._promised_end if holds_promise else self._source.size) - self._start

    def read(self, size: int) -> bytes:
        if self._end is None and self._marks:
            self._end = self._end_within(self._offset, self._offset + size)
        samples = self._source.at(self._offset, size if self._end is None else min(size, self._end - self._offset))
        self._offset += len(samples)
        self._source.release(self._offset)
        return samples

    def another_recording_follows(self) -> bool:
        return self._end is not None and self._source.at(self._end, 4) in _CHUNKS

    def _end_within(self, low: int, high: int) -> int | None:
        if self._promised_end >= high:
            return None
        if low <= self._promised_end > self._start and self._ends_at(self._promised_end):
            return self._promised_end
        low = max(low, self._promised_end)
        ahead = self._source.at(low, high - low + max(map(len, self._marks)))
        found = (low + place for place in _places_of(self._marks, ahead))
        return next((offset for offset in found if offset < high and self._only_metadata_from(offset)), None)

    def _ends_at(self, offset: int) -> bool:
        """Where the header says that it does, a familiar name is proof enough, even if the rest is cut or untidy."""
        familiar = (*self._marks, *_CHUNKS)
        if any(self._source.at(at, 8).startswith(familiar) or self._only_metadata_from(at) for at in self._at(offset)):
            return True
        return self._only_padding_from(offset)

    def _at(self, offset: int) -> tuple[int, int]:
        """Where the next chunk may begin: some writers forget the padding, and some pad where none is due."""
        return offset, offset + -offset % max(2, self._chunks.alignment if self._chunks else 1)

    def _only_padding_from(self, offset: int) -> bool:
        if any(self._source.at(offset, 8)):
            return False
        rest = self._source.at(offset, _MAX_PADDING_BYTES + 1)
        return len(rest) <= _MAX_PADDING_BYTES and not any(rest)

    def _only_metadata_from(self, offset: int) -> bool:
        """Whether whole chunks and tags lead from here to the very end, as samples all but never do by chance."""
        limit = offset + _MAX_METADATA_BYTES
        while head := self._source.at(offset, 10):
            if head.startswith(b"APETAGEX"):
                return True
            size = self._metadata_bytes(offset, head)
            if size is None or offset + size > limit or not self._source.at(offset + size - 1, 1):
                return self._only_padding_from(offset)
            offset, padded = self._at(offset + size)
            offset = offset if any(self._source.at(offset, padded - offset)) else padded
        return True

    def _metadata_bytes(self, offset: int, head: bytes) -> int | None:
        if head.startswith(b"TAG"):
            return _ID3V1_BYTES
        if head.startswith((b"ID3\2", b"ID3\3", b"ID3\4")) and len(head) == 10:
            has_footer = bool(head[5] & 0x10)
            return 10 + 10 * has_footer + sum(digit << 7 * place for place, digit in enumerate(head[:5:-1]))
        if self._chunks and (chunk := self._chunks.read(self._source, offset)):
            return self._chunks.head_bytes + chunk[1]
        return None


def _places_of(marks: tuple[bytes, ...], content: bytes) -> list[int]:
    """Where one of them begins. Samples are seldom text, so few need a look."""
    values = np.frombuffer(content, np.uint8)
    is_text = values - np.uint8(32) < 95
    places = np.flatnonzero(is_text[:-2] & is_text[1:-1] & is_text[2:])
    openings = np.zeros((256, 256), bool)
    openings[[mark[0] for mark in marks], [mark[1] for mark in marks]] = True
    places = places[openings[values[places], values[places + 1]]]
    return [place for place in places.tolist() if content.startswith(marks, place)]


def ogg_is_closed(tail: bytes) -> bool:
    """Whether the last page is whole and marked as the stream's last. Ogg states no length."""
    page = tail[max(0, tail.rfind(b"OggS\0")) :]
    if not page.startswith(b"OggS") or len(page) < 27:
        return False
    flags, segments = struct.unpack_from("5xB20xB", page)
    return bool(flags & 4) and len(page) >= 27 + segments + sum(page[27 : 27 + segments])
