"""An SQLite file of chunks, which drops its oldest to stay under a size.

SQLite passes over some damage and answers with too few rows. The table and its index each list every chunk, so an
answer that has a hole in it is checked against the other.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

from edge_bss.daemon.store.chunks import Chunk, Row, unpack
from edge_bss.daemon.store.state import write_atomically

FORMAT_VERSION = 1
PAGE_BYTES = 4096
END_SEQ = 2**63 - 1

_SCHEMA = (
    "CREATE TABLE chunks (first_seq INTEGER PRIMARY KEY, last_seq INTEGER, "
    "min_unix_s REAL, max_unix_s REAL, data BLOB)",
    "CREATE INDEX by_time ON chunks (max_unix_s, min_unix_s, last_seq)",
)
_OLDEST = "(SELECT min(first_seq) FROM chunks)"
_SUMMARIES = "CREATE TABLE IF NOT EXISTS summaries (first_seq INTEGER PRIMARY KEY, data BLOB)"  # 0.1.0 ignores it.
_LATER_VERSIONS = range(FORMAT_VERSION + 1, 1000)  # Any other number is damage.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_TOOBIG)
_HALF_WRITTEN = sqlite3.SQLITE_READONLY_ROLLBACK  # After a power cut, on a disk that has turned read-only.


class Damaged(Exception):
    """The file's structure cannot be trusted."""


class Unavailable(Exception):
    """The file may well be whole, but it is locked, or the disk refuses."""


class LaterFormat(Unavailable):
    """A later release wrote the file."""


class ChunkDatabase:
    """Opens the file anew each time, which costs little and follows a disk that turns read-only and back."""

    def __init__(self, path: Path, max_bytes: float, on_damaged_chunk: Callable[[], None] = lambda: None) -> None:
        self.path, self.max_bytes, self._on_damaged_chunk = path, max_bytes, on_damaged_chunk
        self.used_bytes = 0

    def save(self, rows: Iterable[Row]) -> None:
        """A chunk replaces the one that began at the same record."""
        with self._writing() as database:
            database.executemany("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?)", rows)

    def restore(self, rows: Iterable[Row]) -> None:
        """Add the chunks whose numbers are free."""
        with self._writing() as database:
            database.executemany(
                "INSERT OR IGNORE INTO chunks SELECT ?1, ?2, ?3, ?4, ?5 WHERE ?1 > "
                "coalesce((SELECT last_seq FROM chunks WHERE first_seq <= ?2 ORDER BY first_seq DESC LIMIT 1), 0)",
                rows,
            )
            database.execute("DROP TABLE IF EXISTS summaries")  # They were made without these chunks.

    def save_summaries(self, rows: Iterable[tuple[int, bytes]]) -> None:
        """Each is kept for as long as the record whose `seq` is its key."""
        with self._writing() as database:
            database.execute(_SUMMARIES)
            database.executemany("INSERT OR REPLACE INTO summaries VALUES (?, ?)", rows)

    def read_summaries(self, from_seq: int, limit: int) -> list[bytes]:
        sql = f"SELECT data FROM summaries WHERE first_seq >= max(?, {_OLDEST}) ORDER BY first_seq LIMIT ?"
        with self._connected() as database:
            return [data for (data,) in database.execute(sql, [from_seq, limit])] if _has(database, "summaries") else []

    def note_restored(self, source: str) -> None:
        with self._writing() as database:
            database.execute("CREATE TABLE IF NOT EXISTS restored (source TEXT)")
            database.execute("INSERT INTO restored VALUES (?)", [source])

    def has_restored(self, source: str) -> bool:
        with self._connected() as database:
            return bool(
                _has(database, "restored")
                and database.execute("SELECT 1 FROM restored WHERE source = ?", [source]).fetchall()
            )

    def read(self, since: int, limit: int) -> list[Chunk]:
        """The first `limit` readable chunks that hold records after `since`."""
        start = "SELECT coalesce(max(first_seq), 0) FROM chunks WHERE first_seq <= ?"
        with self._connected() as database:
            chunks: list[Chunk] = []
            seen: set[int] = set()
            for chunk in self._select(database, f"first_seq >= ({start}) ORDER BY first_seq", since + 1, seen):
                if chunk.last_seq > since:
                    chunks.append(chunk)
                if len(chunks) == limit:
                    break
            if any(before.first_seq >= after.first_seq for before, after in pairwise(chunks)):
                raise Damaged("its rows are out of order")
            ends = [since, *(chunk.last_seq for chunk in chunks)]
            if len(chunks) < limit:
                _check_none_missed(database, since, END_SEQ, seen)
            elif any(chunk.first_seq > end + 1 for end, chunk in zip(ends, chunks, strict=False)):
                _check_none_missed(database, since, ends[-1], seen)
            return chunks

    def last_before(self, seq: int) -> Chunk | None:
        with self._connected() as database:
            seen: set[int] = set()
            chunks = self._select(database, "first_seq < ? ORDER BY first_seq DESC", seq, seen)
            chunk = next((chunk for chunk in chunks if chunk.first_seq < seq), None)
            if not chunk or chunk.last_seq + 1 < seq:
                _check_none_missed(database, chunk.last_seq if chunk else 0, seq - 1, seen)
            return chunk

    def span(self, from_unix_s: float, until_unix_s: float) -> tuple[int, int] | None:
        """The first and last `seq` of the chunks that touch these times."""
        touches, index = "max_unix_s >= ?1 AND min_unix_s <= ?2", "chunks INDEXED BY by_time"
        with self._connected() as database:

            def table_says(where: str, seq: int) -> bool:
                sql = f"SELECT {touches} FROM chunks NOT INDEXED WHERE {where} LIMIT 1"
                return database.execute(sql, [from_unix_s, until_unix_s, seq]).fetchall() == [(1,)]

            sql = f"SELECT min(first_seq), max(last_seq) FROM {index} WHERE {touches}"
            first, last = database.execute(sql, [from_unix_s, until_unix_s]).fetchone()
            following = "first_seq > ?3 ORDER BY first_seq"
            if first is None:
                sql = f"SELECT first_seq FROM {index} WHERE max_unix_s < ? ORDER BY max_unix_s DESC LIMIT 1"
                (earlier,) = database.execute(sql, [from_unix_s]).fetchone() or (0,)
                if not table_says(following, earlier):
                    return None
            elif (
                isinstance(last, int)
                and table_says("first_seq = ?3", first)
                and not table_says("first_seq < ?3 ORDER BY first_seq DESC", first)
                and not table_says(following, last)
            ):
                return first, last
            raise Damaged("its table and its index disagree")

    def _select(self, database: sqlite3.Connection, where: str, seq: int, seen: set[int]) -> Iterator[Chunk]:
        for row in database.execute(f"SELECT * FROM chunks WHERE {where}", [seq]):
            seen.add(row[0])
            if chunk := unpack(row):
                yield chunk
            else:
                self._on_damaged_chunk()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected(create=True) as database:
            database.execute("PRAGMA journal_mode = TRUNCATE")
            with database:
                yield database
                oldest = f"DELETE FROM chunks WHERE first_seq = {_OLDEST}"
                while self._measure(database) > self.max_bytes and database.execute(oldest).rowcount:
                    if _has(database, "summaries"):
                        database.execute(f"DELETE FROM summaries WHERE first_seq < {_OLDEST}")

    @contextmanager
    def _connected(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            if create and not self.path.exists():
                self._create()
            with closing(self._open() if self.path.exists() else _empty_database()) as database:
                _check_format(database)
                if not self.used_bytes and self.path.exists():
                    self._measure(database)
                yield database
        except OSError as error:
            raise Unavailable(error.strerror) from error
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
            if code & 0xFF in _DAMAGE or code == _HALF_WRITTEN:
                raise Damaged(str(error)) from error
            raise Unavailable(str(error)) from error

    def _create(self) -> None:
        """Private from the start, and SQLite gives its journal the same mode."""
        for suffix in ("-journal", "-wal", "-shm"):  # Those of an earlier file would be played into this one.
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        with closing(_empty_database()) as database:
            write_atomically(self.path, database.serialize())

    def _open(self) -> sqlite3.Connection:
        # SQLite would take an empty file for a new one, and an unknown write version for a read-only file.
        with self.path.open("rb", buffering=0) as file:
            if file.read(19)[18:] not in (b"\1", b"\2"):
                raise Damaged("its header is missing or wrong")
        return sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=rw", uri=True, timeout=0.5)

    def _measure(self, database: sqlite3.Connection) -> int:
        used_bytes: int = database.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()[0]
        self.used_bytes = used_bytes
        return used_bytes


def _empty_database() -> sqlite3.Connection:
    database = sqlite3.connect(":memory:")
    for statement in (f"PRAGMA page_size = {PAGE_BYTES}", *_SCHEMA, f"PRAGMA user_version = {FORMAT_VERSION}"):
        database.execute(statement)
    return database


def _has(database: sqlite3.Connection, table: str) -> bool:
    return bool(database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [table]).fetchall())


def _check_format(database: sqlite3.Connection) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version in _LATER_VERSIONS:
        raise LaterFormat("it is from a later release")
    schema = {sql for (sql,) in database.execute("SELECT sql FROM sqlite_master")}
    if version != FORMAT_VERSION or not schema.issuperset(_SCHEMA):
        raise Damaged("its version or its schema is wrong")


def _check_none_missed(database: sqlite3.Connection, since: int, until_seq: int, seen: set[int]) -> None:
    indexed = database.execute(
        "SELECT first_seq FROM chunks INDEXED BY by_time "
        "WHERE max_unix_s > -1e999 AND last_seq > ? AND +first_seq <= ?",
        [since, until_seq],
    )
    if any(first_seq not in seen for (first_seq,) in indexed):
        raise Damaged("its table and its index disagree")
