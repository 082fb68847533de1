"""A run of consecutive records, and the table row in which it is stored."""

import zlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec

Row = tuple[Any, ...]  # A chunk's fields with its data compressed; after damage, anything.


class Stamp(msgspec.Struct):
    """All that the daemon itself reads of a stored record. The rest passes through, whichever release wrote it."""

    seq: int
    unix_s: float
    revision: int | None = None
    people: int | None = None


read_stamp = msgspec.json.Decoder(Stamp).decode


class Line(NamedTuple):
    seq: int
    unix_s: float
    json: bytes


class Chunk(NamedTuple):
    first_seq: int
    last_seq: int
    min_unix_s: float
    max_unix_s: float
    data: bytes  # A line of JSON for each record. Evidence follows its one record's line.

    @property
    def seqs(self) -> range:
        return range(self.first_seq, self.last_seq + 1)


def chunk_of(lines: Sequence[Line]) -> Chunk:
    times = [line.unix_s for line in lines]
    return Chunk(lines[0].seq, lines[-1].seq, min(times), max(times), b"\n".join(line.json for line in lines))


def lines_of(chunks: Iterable[Chunk]) -> Iterable[tuple[int, bytes]]:
    for chunk in chunks:
        yield from zip(chunk.seqs, chunk.data.split(b"\n"), strict=False)


def pack(chunk: Chunk) -> Row:
    return (*chunk[:4], zlib.compress(chunk.data))


def unpack(row: Row) -> Chunk | None:
    """None if it is damaged. SQLite has no checksums, but zlib's covers the data, and the data vouch for the keys."""
    try:
        chunk = msgspec.convert(row, Chunk)
        data = zlib.decompress(chunk.data)
        first_seq = read_stamp(data.partition(b"\n")[0]).seq
        last_seq = first_seq if chunk.last_seq == first_seq else read_stamp(data.rpartition(b"\n")[2]).seq
    except (zlib.error, ValueError):
        return None
    return chunk._replace(data=data) if (first_seq, last_seq) == chunk[:2] else None
