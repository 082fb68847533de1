"""Reads the chunks of a damaged SQLite file straight from its pages. It never writes to the file.

Each leaf page of the table can be read by itself, so the header, the schema, the interior pages, the index and the
freelist are not needed. The layout is that of https://www.sqlite.org/fileformat2.html. SQLite's own recovery
extension is not in Python's `sqlite3`.
"""

import errno
import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from edge_bss.daemon.store.chunks import Chunk, Row, lines_of, read_stamp, unpack
from edge_bss.daemon.store.database import END_SEQ, PAGE_BYTES

_TABLE_LEAF = 13
_MOST_LOCAL, _LEAST_LOCAL = PAGE_BYTES - 35, (PAGE_BYTES - 12) * 32 // 255 - 23  # Of a row, in its leaf.
_OVERFLOW_BYTES = PAGE_BYTES - 4
_MOST_ROW_BYTES = 1 << 22
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}  # By serial type.
_CONSTANTS = {0: None, 8: 0, 9: 1}
_FLOAT = 7
_UNPARSABLE = (IndexError, KeyError, ValueError, struct.error)


class Salvage:
    """It answers as a `ChunkDatabase` does, and goes on doing so if the file is renamed."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb", buffering=0)
        self.size_bytes = os.fstat(self._file.fileno()).st_size
        self._index = sqlite3.connect(":memory:", check_same_thread=False)  # A sixth of the size of a list.
        self._index.execute(
            "CREATE TABLE cells (first_seq, last_seq, min_unix_s, max_unix_s, page, start, "
            "PRIMARY KEY (first_seq, last_seq DESC, page, start)) WITHOUT ROWID"
        )
        self._index.executemany("INSERT OR IGNORE INTO cells VALUES (?, ?, ?, ?, ?, ?)", self._cells())

    def close(self) -> None:
        self._index.close()
        self._file.close()

    def rows_after(self, since: int) -> Iterator[tuple[Row, Chunk]]:
        """In order. Free pages can hold earlier, shorter copies of a chunk, so the longest readable one is taken."""
        for row, chunk in self._readable("last_seq > ? ORDER BY first_seq, last_seq DESC", since):
            if chunk.last_seq > since:
                since = chunk.last_seq
                yield row, chunk

    def read(self, since: int, limit: int) -> list[Chunk]:
        return [chunk for _, (_, chunk) in zip(range(limit), self.rows_after(since), strict=False)]

    def last_before(self, seq: int) -> Chunk | None:
        for _, chunk in self._readable("first_seq < ? ORDER BY first_seq DESC", seq):
            return self.read(chunk.first_seq - 1, 1)[0]
        return None

    def span(self, from_unix_s: float, until_unix_s: float) -> tuple[int, int] | None:
        def edge(order: str) -> Chunk | None:
            touching = f"max_unix_s >= ? AND min_unix_s <= ? ORDER BY {order}"
            return next((chunk for _, chunk in self._readable(touching, from_unix_s, until_unix_s)), None)

        first, last = edge("first_seq"), edge("last_seq DESC")
        return (first.first_seq, last.last_seq) if first and last else None

    def _readable(self, where: str, *parameters: float) -> Iterator[tuple[Row, Chunk]]:
        for *keys, page, start in self._index.execute(f"SELECT * FROM cells WHERE {where}", parameters):
            row = (*keys, self._data(self._page(page), start))
            if chunk := unpack(row):
                yield row, chunk

    def _cells(self) -> Iterator[Row]:
        """Leaves the data unread where it can, so that a large file is soon ready."""
        for number in range(2, -(-self.size_bytes // PAGE_BYTES) + 1):
            page = self._page(number)
            if page[0] != _TABLE_LEAF:
                continue
            cells = min(int.from_bytes(page[3:5]), (PAGE_BYTES - 8) // 2)
            for start in struct.unpack_from(f">{cells}H", page, 8):
                if keys := self._keys(page, start):
                    yield *keys, number, start

    def _keys(self, page: bytes, start: int) -> Row | None:
        with suppress(*_UNPARSABLE, TypeError):
            first_seq, last_seq, min_unix_s, max_unix_s = keys = _parse_cell(page, start)[0]
            if not 0 < first_seq <= last_seq <= END_SEQ:
                return None
            if 0 <= max_unix_s - min_unix_s <= 2 * (last_seq - first_seq):
                return keys
            # Either the clock jumped, or these times are damaged. The records know.
            if chunk := unpack((*keys, self._data(page, start))):
                times = [read_stamp(json).unix_s for _, json in lines_of([chunk])]
                return first_seq, last_seq, min(times), max(times)
        return None

    def _data(self, page: bytes, start: int) -> bytes:
        try:
            _, local, overflow_bytes, following = _parse_cell(page, start)
        except _UNPARSABLE:
            return b""
        parts = [local]
        for left in range(overflow_bytes, 0, -_OVERFLOW_BYTES):
            page = self._page(following)
            following = int.from_bytes(page[:4])
            parts.append(page[4 : 4 + left])
        return b"".join(parts)

    def _page(self, number: int) -> bytes:
        """Zeros for what is past the end, or on a bad sector."""
        try:
            content = os.pread(self._file.fileno(), PAGE_BYTES, (number - 1) * PAGE_BYTES) if number else b""
        except OSError as error:
            if error.errno != errno.EIO:
                raise
            content = b""
        return content.ljust(PAGE_BYTES, b"\0")


def _parse_cell(page: bytes, at: int) -> tuple[Row, bytes, int, int]:
    """A row's four keys, the part of its data that is on this page, the length of the rest, and the page of that."""
    size, at = _varint(page, at)
    rowid, at = _varint(page, at)
    if size > _MOST_ROW_BYTES:
        raise ValueError("no row is so long")
    local = size if size <= _MOST_LOCAL else _LEAST_LOCAL + (size - _LEAST_LOCAL) % _OVERFLOW_BYTES
    end = at + (local if local <= _MOST_LOCAL else _LEAST_LOCAL)
    header_bytes, types_at = _varint(page, at)
    overflow_bytes, at = size - (end - at), at + header_bytes
    values: list[float | None] = []
    for kind in page[types_at : types_at + 4]:
        width = 8 if kind == _FLOAT else _INTEGER_BYTES.get(kind, 0)
        if kind == _FLOAT:
            values += struct.unpack_from(">d", page, at)
        else:
            values.append(int.from_bytes(page[at : at + width], signed=True) if width else _CONSTANTS[kind])
        at += width
    return (rowid, *values[1:]), page[at:end], overflow_bytes, int.from_bytes(page[end : end + 4])


def _varint(page: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for end in range(at, at + 8):
        value = value << 7 | page[end] & 0x7F
        if page[end] < 0x80:
            return value, end + 1
    return value << 8 | page[at + 8], at + 9
