"""Rows of an array that are kept on disk, so that a long recording takes no more memory than a short one."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray


class Spools(ExitStack):
    """Makes them in a folder. Their files have no names, and so vanish however the program ends."""

    def __init__(self, folder: Path | None) -> None:
        super().__init__()
        self._folder = folder

    def new(self, kind: DTypeLike, *shape: int) -> "Spool":
        """For rows of this type and shape."""
        return Spool(self.enter_context(tempfile.TemporaryFile(dir=self._folder, buffering=0)), np.dtype(kind), shape)


class Spool:
    def __init__(self, file: Any, kind: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self._file, self._kind, self._shape = file, kind, shape
        self._row_bytes = np.empty(shape, kind).nbytes
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: ArrayLike) -> None:
        self.write(self._rows, rows)

    def write(self, start: int, rows: ArrayLike) -> None:
        rows = np.ascontiguousarray(rows, self._kind)
        self._file.seek(start * self._row_bytes)
        unwritten = rows.reshape(-1).view(np.uint8)
        while len(unwritten):
            unwritten = unwritten[self._file.write(unwritten) :]
        self._rows = max(self._rows, start + len(rows))

    def read(self, start: int, end: int) -> NDArray[Any]:
        """Rows from before the first or after the last are zeros."""
        rows = np.zeros((end - start, *self._shape), self._kind)
        self._file.seek(max(start, 0) * self._row_bytes)
        self._file.readinto(rows[max(-start, 0) :].reshape(-1).view(np.uint8))
        return rows

    def __getitem__(self, row: int) -> Any:
        return self.read(row, row + 1)[0]
