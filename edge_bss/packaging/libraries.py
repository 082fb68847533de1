"""The Python libraries of a board: the versions installed on this PC, as arm64 wheels."""

import errno
import shutil
import struct
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from edge_bss.destinations import shown
from edge_bss.errors import EdgeBssError


class Release(NamedTuple):
    python: str
    glibc_minor: int


RELEASES = {"bookworm": Release("3.11", 36), "trixie": Release("3.13", 41)}

# Debian's own are too old: bookworm's NumPy has no single-precision FFT. PyAudio has no wheel, so it is Debian's.
LIBRARIES = (
    "aiohttp",
    "click",
    "cryptography",
    "iree-base-runtime",
    "ml_dtypes",
    "msgspec",
    "numpy",
    "paho-mqtt",
    "platformdirs",
    "prometheus-client",
    "rich",
    "soundfile",
    "soxr",
)
# pip reads "python_version < 3.13" as a question about this PC, so a newer one would leave this out.
_FOR_OLDER_PYTHONS = ("typing_extensions",)
_UNUSED = (
    "bin",
    "Scripts",
    "iree/_runtime_libs_tracy",
    "iree/_runtime_libs/iree-*",
    "numpy/**/tests",
    "numpy/distutils",
    "numpy/f2py",
    "**/*.pyi",
)


def install_libraries(folder: Path, release: Release) -> None:
    # Given one platform, pip does not infer the older ones.
    platforms = ["manylinux2014", *(f"manylinux_2_{minor}" for minor in range(17, release.glibc_minor + 1))]
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary=:all:"]
    command += ["--disable-pip-version-check", f"--target={folder}", f"--python-version={release.python}"]
    command += [f"--platform={platform}_aarch64" for platform in platforms]
    command += [*(f"{name}=={version(name)}" for name in LIBRARIES), *_FOR_OLDER_PYTHONS]
    pip = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False)
    if pip.returncode:
        if any(f"[Errno {number}]" in pip.stderr for number in (errno.ENOSPC, errno.EDQUOT)):
            places = f"{shown(folder.parent)} or {shown(tempfile.gettempdir())}"
            raise EdgeBssError(f"there is no room for the board's libraries in {places}; free some space")
        cause = pip.stderr.strip().rpartition("\n")[2]
        raise EdgeBssError(f"pip could not fetch the board's libraries ({cause}); check that it reaches its index")
    for pattern in _UNUSED:
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
    for library in folder.rglob("*.so"):
        library.write_bytes(without_symbols(library.read_bytes()))


def without_symbols(library: bytes) -> bytes:
    """A 64-bit ELF file cut after the last part that gets loaded. A PC has no `strip` for arm64 (see elf(5))."""
    (table_offset,) = struct.unpack_from("<Q", library, 0x20)
    entry_bytes, entries = struct.unpack_from("<HH", library, 0x36)
    segments = (struct.unpack_from("<8xQ16xQ", library, table_offset + entry_bytes * entry) for entry in range(entries))
    kept = bytearray(library[: max(table_offset + entry_bytes * entries, *map(sum, segments))])
    kept[0x28:0x30], kept[0x3C:0x40] = bytes(8), bytes(4)  # It no longer has a table of sections.
    return bytes(kept)
