"""The bytes of a file or a pipe behind one interface, in which a pipe can be looked into ahead of its reader."""

import io
import os
import stat
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edge_bss.destinations import shown
from edge_bss.errors import EdgeBssError

STANDARD_INPUT = "-"

_READ_AHEAD_BYTES = 2**23  # 43 s of six 16-bit channels.
_PIECE_BYTES = 2**16
_POLL_S = 0.1


class File:
    ended_early = False

    def __init__(self, name: str, file: io.FileIO) -> None:
        self.name, self.descriptor, self._file = name, file.fileno(), file
        self.size = file.seek(0, os.SEEK_END)

    def at(self, offset: int, size: int) -> bytes:
        """Fewer bytes only at the end."""
        try:
            self._file.seek(offset)
            return self._file.read(size)
        except OSError as error:
            raise EdgeBssError(f"cannot read {self.name}: {error.strerror}; copy it again") from error

    def release(self, offset: int) -> None:
        """Nothing before the offset will be asked for again."""


class Pipe:
    """A thread reads ahead, so that a live sender loses nothing while kernels compile or the disk stalls."""

    size = None

    def __init__(self, name: str, file: io.FileIO) -> None:
        self.name, self.descriptor = name, file.fileno()
        self.ended_early = False
        self._held = bytearray()
        self._start = self._wanted = 0  # Offsets in the stream: of the first byte held, and past the last asked for.
        self._error: OSError | None = None
        self._drained = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._read_ahead, daemon=True)

    def at(self, offset: int, size: int) -> bytes:
        """Waits for them. Fewer bytes only at the end."""
        with self._changed:
            if not self._thread.ident:
                self._thread.start()
            self._wanted = offset + size
            self._changed.notify_all()
            while self._start + len(self._held) < offset + size and not self._drained:
                if not self._changed.wait(_POLL_S) and self.ended_early:
                    self._drained = True
            found = bytes(self._held[offset - self._start : offset - self._start + size])
        if self._error and not found:
            raise EdgeBssError(f"cannot read {self.name}: {self._error.strerror}; check what sends it")
        return found

    def release(self, offset: int) -> None:
        with self._changed:
            if offset > self._start:
                del self._held[: offset - self._start]
                self._start = offset

    def close(self) -> None:
        """End the stream after what has arrived. It takes no lock, so a signal handler may call it."""
        self.ended_early = True

    def _read_ahead(self) -> None:
        try:
            with io.FileIO(os.dup(self.descriptor)) as file:  # Its own, since it may outlive the caller's.
                while self._take(file):
                    pass
        except OSError as error:
            self._error = error
        with self._changed:
            self._drained = True
            self._changed.notify_all()

    def _take(self, file: io.FileIO) -> bool:
        piece = file.read(_PIECE_BYTES)
        with self._changed:
            if piece is None:  # Whoever made the pipe left it non-blocking, and it is empty for now.
                self._changed.wait(_POLL_S / 10)
            elif not self._drained:
                self._held += piece
                self._changed.notify_all()
            while self._start + len(self._held) > self._wanted + _READ_AHEAD_BYTES and not self.ended_early:
                self._changed.wait(_POLL_S)
        return piece != b"" and not self.ended_early


ByteSource = File | Pipe


@contextmanager
def open_bytes(path: str | Path) -> Iterator[ByteSource]:
    """A file, a named pipe, or `-` for standard input."""
    from_stdin = path == STANDARD_INPUT
    name = "standard input" if from_stdin else shown(path)
    try:
        file = io.FileIO(0 if from_stdin else path, closefd=not from_stdin)
    except OSError as error:
        raise EdgeBssError(f"cannot open {name}: {error.strerror}; give the path of an audio file") from error
    with file:
        if file.isatty():
            raise EdgeBssError(f"{name} is a terminal; pipe a WAV into it, or give a file's name")
        is_pipe = stat.S_ISFIFO(os.fstat(file.fileno()).st_mode)  # On Windows, one may claim that it can seek.
        if file.seekable() and not is_pipe:
            yield File(name, file)
        else:
            with closing(Pipe(name, file)) as pipe:
                yield pipe
