"""Writes a Debian package (see deb(5)) on any system, with no need for dpkg or root."""

import hashlib
import io
import math
import tarfile
import time
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple


class Link(NamedTuple):
    target: str


Tree = dict[str, bytes | Link]
"""Contents by path, with no leading slash. Folders are implied, and a file that starts with `#!` is executable."""


def folder_tree(folder: Path, destination: str) -> Tree:
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {f"{destination}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in files}


def size_kib(data: Tree) -> int:
    return sum(math.ceil(len(content) / 1024) for content in data.values())


def deb_archive(control: Tree, data: Tree) -> bytes:
    """Adds the checksums to `control`, and marks all under /etc as the user's, which dpkg keeps on an upgrade."""
    files = {path: content for path, content in sorted(data.items()) if isinstance(content, bytes)}
    checksums = (
        f"{hashlib.md5(content, usedforsecurity=False).hexdigest()}  {path}\n" for path, content in files.items()
    )
    lists = {
        "md5sums": "".join(checksums).encode(),
        "conffiles": "".join(f"/{path}\n" for path in files if path.startswith("etc/")).encode(),
    }
    members = {"debian-binary": b"2.0\n", "control.tar.gz": _tar({**control, **lists}), "data.tar.gz": _tar(data)}
    return b"!<arch>\n" + b"".join(_ar_member(name, content) for name, content in members.items())


def _ar_member(name: str, content: bytes) -> bytes:
    header = f"{name:16}{0:<12}{0:<6}{0:<6}{100644:<8}{len(content):<10}`\n"
    return header.encode() + content + b"\n" * (len(content) % 2)


def _tar(tree: Mapping[str, bytes | Link]) -> bytes:
    folders = {str(folder) for path in tree for folder in PurePosixPath(path).parents}
    archive = io.BytesIO()
    # dpkg does not read PAX headers, which are Python's default. xz would save a third and take ten times as long.
    with tarfile.open(fileobj=archive, mode="w:gz", format=tarfile.GNU_FORMAT, compresslevel=4) as tar:
        for path in sorted(folders | tree.keys()):
            entry, content = tarfile.TarInfo("." if path == "." else f"./{path}"), tree.get(path)
            entry.uname = entry.gname = "root"
            entry.mtime, entry.mode = int(time.time()), 0o755
            if isinstance(content, bytes):
                entry.size, entry.mode = len(content), 0o755 if content.startswith(b"#!") else 0o644
                tar.addfile(entry, io.BytesIO(content))
                continue
            if content:
                entry.type, entry.linkname = tarfile.SYMTYPE, content.target
            else:
                entry.type = tarfile.DIRTYPE
            tar.addfile(entry)
    return archive.getvalue()
