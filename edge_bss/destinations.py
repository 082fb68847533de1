"""What every option that writes has in common: which paths it refuses, and how a failed write is told.

Check a path before the work begins, with `check_file` or `check_folder`. Then write with `write_file`, or inside
`writing`.
"""

import errno
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from edge_bss.errors import EdgeBssError


class Kind(NamedTuple):
    """A kind of file, known by how its content begins."""

    name: str
    signature: bytes  # A regular expression.


FLAC = Kind("a FLAC recording", rb"fLaC")
PNG = Kind("a PNG picture", rb"\x89PNG")
PDF = Kind("a PDF document", rb"%PDF-")
SVG = Kind("an SVG picture", rb"\s*(<[?!][^>]*>\s*)*<svg")

_SIGNATURE_BYTES = 1024
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def shown(path: str | Path) -> str:
    """A path for one line of a message: quoted and escaped if it holds anything that a terminal would act on."""
    text = str(path)
    return text if text.isprintable() else repr(text)


def check_file(path: Path, option: str, kind: Kind, inputs: Iterable[Path | int] = ()) -> None:
    """Refuse a path for one file, unless it is free or holds a file of the same kind."""
    _refuse_dash(path, option, "file")
    check_not_input(path, option, inputs)
    with writing(path, option):
        if path.is_dir():
            raise EdgeBssError(f"{shown(path)} is a folder; give {option} the name of a file")
        if not path.parent.is_dir():
            raise EdgeBssError(f"there is no folder {shown(path.parent)}; make it, or choose another {option}")
        if path.is_block_device() or (path.is_file() and not _is_empty_or(kind, path)):
            raise EdgeBssError(f"{shown(path)} exists and is not {kind.name}; give {option} a name of its own")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))


def check_folder(path: Path, option: str) -> None:
    """Refuse a path that is not a folder and cannot become one."""
    _refuse_dash(path, option, "folder")
    with writing(path, option):
        nearest = next(place for place in (path, *path.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise EdgeBssError(f"{shown(nearest)} is not a folder; choose another {option}")


def check_not_input(path: Path, option: str, inputs: Iterable[Path | int]) -> None:
    """Refuse a path that is one of the inputs, which are paths or descriptors, under any name or link."""
    for source in inputs:
        with suppress(OSError):  # What does not exist cannot be lost.
            if os.path.samestat(path.stat(), os.fstat(source) if isinstance(source, int) else source.stat()):
                raise EdgeBssError(f"writing {shown(path)} would replace the input; choose another {option}")


@contextmanager
def writing(path: Path | str, option: str) -> Iterator[None]:
    """Turn an `OSError` into a message that names the path, the cause and the remedy."""
    try:
        yield
    except OSError as error:
        remedy = "check that its disk has room, or choose" if error.errno in _NO_ROOM else "choose"
        cause = error.strerror or error
        raise EdgeBssError(f"cannot write {shown(path)}: {cause}; {remedy} another {option}") from error


def write_file(path: Path, content: bytes, option: str) -> None:
    """Write it whole, or leave the earlier file as it was. A link is followed, and a pipe or device is written to."""
    with writing(path, option):
        if path.exists() and not (path.is_file() and os.access(path.resolve().parent, os.W_OK)):
            path.write_bytes(content)  # Nothing can be renamed over it.
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".partial-{secrets.token_hex(4)}")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def _refuse_dash(path: Path, option: str, wanted: str) -> None:
    if str(path) == "-":
        raise EdgeBssError(f"{option} cannot write to standard output; give it the name of a {wanted}, not -")


def _is_empty_or(kind: Kind, path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
    return not start or re.match(kind.signature, start) is not None
