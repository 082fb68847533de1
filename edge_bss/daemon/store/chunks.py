"""An SQLite file of compressed runs of consecutive records, which drops its oldest to stay under a size."""

import sqlite3
import zlib
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

import msgspec

from edge_bss.daemon.store.state import StateFolder

Result = TypeVar("Result")

FORMAT_VERSION = 1
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE chunks (first_seq INTEGER PRIMARY KEY, last_seq INTEGER, min_unix_s REAL, max_unix_s REAL, data BLOB);
    CREATE INDEX by_time ON chunks (max_unix_s, min_unix_s, last_seq);
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class Chunk(NamedTuple):
    first_seq: int
    last_seq: int
    min_unix_s: float
    max_unix_s: float
    data: bytes


class ChunkFile:
    """A fault of the disk is never raised: it goes to the status, and reads find nothing."""

    def __init__(self, state: StateFolder, name: str, max_bytes: float) -> None:
        self._state, self._name, self._max_bytes = state, name, max_bytes
        self.used_bytes = 0

    def save(self, chunks: Iterable[Chunk]) -> bool:
        """A chunk replaces the one that began at the same record."""

        def write(database: sqlite3.Connection) -> bool:
            with database:
                rows = ((*chunk[:4], zlib.compress(chunk.data)) for chunk in chunks)
                database.executemany("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", rows)
                oldest = "DELETE FROM chunks WHERE first_seq = (SELECT min(first_seq) FROM chunks)"
                while self._measure(database) > self._max_bytes and database.execute(oldest).rowcount:
                    pass
            self._state.report_saved(self._name)
            return True

        return self._attempt(write) or False

    def read(self, since: int, limit: int) -> list[Chunk]:
        """Up to `limit` chunks that hold records after `since`. A damaged one comes with no data."""
        start = "SELECT coalesce(max(first_seq), 0) FROM chunks WHERE first_seq <= ?1"
        rows = self._query(
            f"SELECT * FROM chunks WHERE first_seq >= ({start}) AND last_seq > ?1 ORDER BY first_seq LIMIT ?2",
            since,
            limit,
        )
        return list(map(self._unpack, rows))

    def newest(self) -> Chunk | None:
        return next(map(self._unpack, self._query("SELECT * FROM chunks ORDER BY first_seq DESC LIMIT 1")), None)

    def oldest_seq(self) -> int | None:
        return next((row[0] for row in self._query("SELECT min(first_seq) FROM chunks")), None)

    def span(self, from_unix_s: float, until_unix_s: float) -> tuple[int, int] | None:
        """The first and last `seq` of the chunks that touch these times."""
        rows = self._query(
            "SELECT min(first_seq), max(last_seq) FROM chunks INDEXED BY by_time "
            "WHERE max_unix_s >= ? AND min_unix_s <= ?",
            from_unix_s,
            until_unix_s,
        )
        return next((row for row in rows if all(isinstance(seq, int) for seq in row)), None)

    def _unpack(self, row: tuple[Any, ...]) -> Chunk:
        try:
            chunk = msgspec.convert(row, Chunk)  # SQLite passes on many kinds of damage without noticing.
            return chunk._replace(data=zlib.decompress(chunk.data))
        except (zlib.error, msgspec.ValidationError):
            path = self._state.path / self._name
            self._state.report(f"{self._name} chunk", f"Part of {path} is damaged, and reads as a gap. Check the card.")
            return Chunk(row[0], row[0], 0, 0, b"")

    def _query(self, sql: str, *parameters: float) -> list[Any]:
        return self._attempt(lambda database: database.execute(sql, parameters).fetchall()) or []

    def _attempt(self, work: Callable[[sqlite3.Connection], Result]) -> Result | None:
        """Opens the file anew each time, which costs little and follows a disk that turns read-only and back."""
        try:
            with closing(sqlite3.connect(self._state.path / self._name, timeout=0.5)) as database:
                database.execute("PRAGMA journal_mode = TRUNCATE")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version == 0:
                    database.executescript(_SCHEMA)
                elif version != FORMAT_VERSION:
                    self._state.report(
                        self._name, f"{self._name} is from a later release, so it is left alone. Upgrade edge-bss."
                    )
                    return None
                return work(database)
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in _DAMAGE:
                self._state.set_aside(self._name, str(error))
            else:
                self._state.report_unsaved(self._name, str(error))
            return None

    def _measure(self, database: sqlite3.Connection) -> int:
        used_bytes: int = database.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()[0]
        self.used_bytes = used_bytes
        return used_bytes
