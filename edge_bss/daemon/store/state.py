"""The state folder: files that are replaced whole or not at all, and set aside rather than deleted when damaged."""

import fcntl
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from edge_bss.daemon.problems import Problems
from edge_bss.errors import EdgeBssError

Parsed = TypeVar("Parsed")

STORAGE = "storage:"  # Begins the key of every problem with the state.


def write_atomically(path: Path, content: bytes) -> None:
    """Private to the folder's owner, even when root writes it, and on the card before this returns."""
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".draft")
    try:
        with os.fdopen(descriptor, "wb") as file:
            if os.geteuid() == 0:
                folder = path.parent.stat()
                os.fchown(descriptor, folder.st_uid, folder.st_gid)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    with _opened(path.parent) as folder_descriptor:
        os.fsync(folder_descriptor)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class StateFolder:
    def __init__(self, path: Path, problems: Problems) -> None:
        self.path = path
        self._problems = problems
        self._immovable: set[str] = set()
        self._postponed: dict[str, tuple[bytes, bytes | None]] = {}  # What to write, and what was there.

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep a second daemon out. The lock is on the folder itself, so that it holds on a read-only disk."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise EdgeBssError(
                f"cannot make the state folder {self.path}: {error.strerror}; choose another with --state-dir"
            ) from error
        with _opened(self.path) as descriptor:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError as error:
                raise EdgeBssError(
                    f"another daemon is using {self.path}; stop it, or give this one its own --state-dir"
                ) from error
            for draft in self.path.glob(".*.draft"):
                with suppress(OSError):
                    draft.unlink()
            yield

    def read(self, name: str, parse: Callable[[bytes], Parsed]) -> Parsed | None:
        """None if the file is missing, or damaged, which `parse` says with a ValueError."""
        for kept in self.damaged_copies(name):
            self._report_kept(kept, "was found damaged earlier")
        try:
            return parse((self.path / name).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            self._set_aside(name, error.strerror or "" if isinstance(error, OSError) else str(error))
            return None

    def write(self, name: str, content: bytes) -> bool:
        """Whether it was saved. The status says so until it is."""
        try:
            if name in self._immovable:
                self._move(name, "was found damaged earlier")
            write_atomically(self.path / name, content)
        except OSError as error:
            self.report_unsaved(name, error.strerror or str(error))
            return False
        self.report_saved(name)
        return True

    def write_when_possible(self, name: str, content: bytes) -> None:
        """For what is written only at a start. If the disk refuses, `retry_writes` goes on trying."""
        if not self.write(name, content):
            self._postponed[name] = content, self._content(name)

    def retry_writes(self) -> None:
        for name, (content, before) in list(self._postponed.items()):
            replaced_by_user = self._content(name) not in (before, None)
            if replaced_by_user or self.write(name, content):
                del self._postponed[name]
                self._immovable.discard(name)
                self.report_saved(name)

    def damaged_copies(self, name: str) -> list[Path]:
        """The oldest first."""
        numbered = {path: path.name.rpartition("-")[2] for path in self.path.glob(f"{name}.damaged-*")}
        return sorted((path for path in numbered if numbered[path].isdecimal()), key=lambda path: int(numbered[path]))

    def move_aside(self, name: str) -> Path:
        kept = next(path for number in count(1) if not (path := self.path / f"{name}.damaged-{number}").exists())
        return (self.path / name).rename(kept)

    def has_problem(self, key: str) -> bool:
        return bool(self._problems.messages(STORAGE + key))

    def report(self, key: str, message: str) -> None:
        self._problems.report(STORAGE + key, message)

    def report_unsaved(self, name: str, cause: str) -> None:
        remedy = (
            "Close the program that has it open" if "locked" in cause else "Free some space, or make the disk writable"
        )
        self.report(name, f"Cannot save {self.path / name}: {cause}. {remedy}.")

    def report_saved(self, name: str) -> None:
        self._problems.clear(STORAGE + name)

    def _content(self, name: str) -> bytes | None:
        with suppress(OSError):
            return (self.path / name).read_bytes()
        return None

    def _set_aside(self, name: str, cause: str) -> None:
        try:
            self._move(name, f"was damaged ({cause})")
        except OSError as error:
            self._immovable.add(name)
            self.report(
                name,
                f"{self.path / name} is damaged ({cause}) and cannot be set aside ({error.strerror}); "
                "going on without it. Make the disk writable.",
            )

    def _move(self, name: str, what: str) -> None:
        self._report_kept(self.move_aside(name), what)
        self._immovable.discard(name)

    def _report_kept(self, kept: Path, what: str) -> None:
        self.report(
            kept.name,
            f"{kept.stem} {what}, so it was begun afresh. The old one is kept as {kept}; "
            "move that away and restart to clear this notice.",
        )
