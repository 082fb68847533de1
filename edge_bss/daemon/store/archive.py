"""The chunks on the card: a database, and the damaged files that came before it.

A damaged database is set aside and a new one begun. What is readable in the old one is served from there at once,
which needs neither space nor a writable disk, and is copied back a little at a time.
"""

import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from edge_bss.daemon.store.chunks import Chunk, Row, pack
from edge_bss.daemon.store.database import END_SEQ, ChunkDatabase, Damaged, LaterFormat, Unavailable
from edge_bss.daemon.store.salvage import Salvage
from edge_bss.daemon.store.state import StateFolder
from edge_bss.wire.refusals import Refusal

Result = TypeVar("Result")

RESTORE_STEP_S = 1.0  # Requests and new records wait for each step.


class _DamagedFile:
    def __init__(self, path: Path) -> None:
        self.path, self.identity, self.salvage = path, _identity(path), Salvage(path)
        self.restored_seq = 0


class Archive:
    """A read that fails raises `Refusal`. A write that fails goes to the status. For one thread at a time."""

    def __init__(self, state: StateFolder, name: str, max_bytes: float) -> None:
        self._state, self._name, self._path = state, name, state.path / name
        self._database = ChunkDatabase(self._path, max_bytes, self._report_damaged_chunk)
        self._damaged: list[_DamagedFile] = []  # Those not yet copied back, the newest first.
        for path in state.path.glob(f"{name}*"):
            with suppress(OSError):
                if (mode := stat.S_IMODE(path.stat().st_mode)) & 0o077:
                    path.chmod(mode & 0o700)
        for path in state.damaged_copies(name):
            self._take_up(path)

    @property
    def used_bytes(self) -> int:
        return self._database.used_bytes

    def save(self, chunks: Sequence[Chunk]) -> bool:
        """A chunk replaces the one that began at the same record."""
        return self._write(lambda: self._database.save(map(pack, chunks)))

    def save_summaries(self, rows: Sequence[tuple[int, bytes]]) -> None:
        if not self._damaged:  # Copying back would only drop them.
            self._write(lambda: self._database.save_summaries(rows))

    def read_summaries(self, from_seq: int, limit: int) -> list[bytes]:
        """None while a damaged file is read, which may hold records that they lack."""
        answers = self._ask(
            lambda source: [] if isinstance(source, Salvage) else source.read_summaries(from_seq, limit)
        )
        return [] if self._damaged else answers[0]

    def restore_some(self) -> None:
        """Copy back a part of a damaged file, unless that could leave new records without room."""
        if not self._damaged or not self._set_aside():
            return
        file, salvage = self._damaged[0], self._damaged[0].salvage
        reached, finished = file.restored_seq, False

        def rows() -> Iterator[Row]:
            nonlocal reached, finished
            deadline, finished = time.monotonic() + RESTORE_STEP_S, False
            for row, chunk in salvage.rows_after(file.restored_seq):
                yield row
                reached = chunk.last_seq
                if time.monotonic() > deadline:
                    return
            finished = True

        with suppress(OSError):
            if not file.restored_seq and shutil.disk_usage(self._state.path).free < 2 * salvage.size_bytes:
                return
            if self._write(lambda: self._database.restore(rows())):
                file.restored_seq = reached
                if finished and self._write(lambda: self._database.note_restored(file.identity)):
                    self._damaged.remove(file)
                    salvage.close()
                    self._report_restored(file.path)

    def read(self, since: int, limit: int) -> list[Chunk]:
        """The next readable chunks with records after `since`: at most `limit`, and none only if there are no more."""
        batches = self._ask(lambda source: source.read(since, limit))
        known_until = min((batch[-1].last_seq for batch in batches if len(batch) == limit), default=END_SEQ)
        chunks: list[Chunk] = []
        for batch in batches:  # Where two files have the same numbers, the newer one counts.
            taken = {seq for chunk in chunks for seq in chunk.seqs}
            chunks += [chunk for chunk in batch if chunk.first_seq <= known_until and taken.isdisjoint(chunk.seqs)]
        return sorted(chunks)[:limit]

    def last_before(self, seq: int) -> Chunk | None:
        return _latest(self._ask(lambda source: source.last_before(seq)))

    def newest(self) -> Chunk | None:
        """Even while the database is locked, since a start must not give out its numbers again."""
        try:
            return self.last_before(END_SEQ)
        except Refusal:
            with suppress(OSError), closing(Salvage(self._path)) as pages:
                sources = [pages, *(file.salvage for file in self._damaged)]
                if chunk := _latest([source.last_before(END_SEQ) for source in sources]):
                    return chunk
            raise

    def span(self, from_unix_s: float, until_unix_s: float) -> tuple[int, int] | None:
        """The first and last `seq` of the chunks that touch these times."""
        spans = [span for span in self._ask(lambda source: source.span(from_unix_s, until_unix_s)) if span]
        return (min(first for first, _ in spans), max(last for _, last in spans)) if spans else None

    def has_expired(self, seq: int) -> bool:
        """Whether the size limit, and not damage, is why this record is missing."""
        if self.last_before(seq + 1):
            return False
        damage = self._state.has_problem(f"{self._name} chunk") or self._damaged
        full = self.used_bytes > 0.9 * self._database.max_bytes
        return full or not (damage or self._state.damaged_copies(self._name))

    def _ask(self, question: Callable[[ChunkDatabase | Salvage], Result]) -> list[Result]:
        """The answer of each file, the newest first."""
        try:
            answers = []
            if not self._damaged_in_place:
                try:
                    answers.append(question(self._database))
                except Damaged as error:
                    self._give_up_database(str(error))
            return answers + [question(file.salvage) for file in self._damaged]
        except (Unavailable, OSError) as error:
            remedy = "upgrade edge-bss" if isinstance(error, LaterFormat) else "try again shortly"
            raise Refusal("busy", f"the board cannot read {self._name} ({error}); {remedy}") from error

    def _write(self, work: Callable[[], None]) -> bool:
        for _ in range(2):  # The second time, to a new database.
            if not self._set_aside():
                break
            try:
                try:
                    work()
                except Damaged as error:
                    self._give_up_database(str(error))
                    continue
            except LaterFormat:
                message = f"{self._name} is from a later release, so it is left alone. Upgrade edge-bss."
                self._state.report(self._name, message)
            except (Unavailable, OSError) as error:
                self._state.report_unsaved(self._name, str(error))
            else:
                self._state.report_saved(self._name)
                return True
            break
        return False

    @property
    def _damaged_in_place(self) -> bool:
        return bool(self._damaged) and self._damaged[0].path == self._path

    def _give_up_database(self, cause: str) -> None:
        for file in self._damaged:
            file.restored_seq = 0
        self._damaged.insert(0, _DamagedFile(self._path))
        self._database.used_bytes = 0
        self._state.report(self._name, f"{self._path} is damaged ({cause}). Check the card.")
        self._set_aside()

    def _set_aside(self) -> bool:
        """Whether the database's name is free of a damaged file."""
        if self._damaged_in_place:
            try:
                self._damaged[0].path = kept = self._state.move_aside(self._name)
            except OSError as error:
                self._state.report_unsaved(self._name, f"it is damaged, and cannot be set aside ({error.strerror})")
                return False
            self._state.report_saved(self._name)
            self._report_restoring(kept)
        return True

    def _take_up(self, path: Path) -> None:
        """A file that was set aside in an earlier run."""
        try:
            with suppress(Damaged, Unavailable):  # Copying it twice does no harm.
                if self._database.has_restored(_identity(path)):
                    self._report_restored(path)
                    return
            self._damaged.insert(0, _DamagedFile(path))
            self._report_restoring(path)
        except OSError as error:
            self._state.report(path.name, f"Cannot read {path}: {error.strerror}. Its records are left out.")

    def _report_restoring(self, kept: Path) -> None:
        self._state.report(
            kept.name,
            f"{self._name} was damaged, and only the damaged part reads as a gap. Leave {kept} where it is: "
            "the rest is read from there until it has been copied back, which needs twice its size free.",
        )

    def _report_restored(self, kept: Path) -> None:
        self._state.report(
            kept.name,
            f"{self._name} was damaged, and all that was readable has been copied back. "
            f"Delete {kept} and restart to clear this notice.",
        )

    def _report_damaged_chunk(self) -> None:
        message = f"Part of {self._path} is damaged, and reads as a gap. Check the card."
        self._state.report(f"{self._name} chunk", message)


def _identity(path: Path) -> str:
    """Not its name, which changes, and can be given to another file later."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _latest(chunks: Sequence[Chunk | None]) -> Chunk | None:
    return max(filter(None, chunks), key=lambda chunk: chunk.last_seq, default=None)
