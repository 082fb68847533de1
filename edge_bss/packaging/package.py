"""Puts together the board's package: kernels, runtime, libraries, service and configuration."""

import json
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from edge_bss import __version__
from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.destinations import Kind, check_file, check_folder, write_file, writing
from edge_bss.dimensions import MAX_REFERENCES
from edge_bss.packaging.archive import Link, Tree, deb_archive, folder_tree, size_kib
from edge_bss.packaging.libraries import RELEASES, install_libraries
from edge_bss.runtime.machine.kernel import Kernels
from edge_bss.runtime.stream.processor import bundle_keys
from edge_bss.runtime.stream.stages import Setup

PREFIX = "usr/lib/edge-bss"
CUSTOM_ARRAY_FILE = "array.toml"
_SOURCES = Path(__file__).parents[2]
# A wheel carries a copy of the checkout's folder.
DEPLOY = _SOURCES / "edge_bss/deploy" if (_SOURCES / "edge_bss/deploy").is_dir() else _SOURCES / "deploy"
_DEB = Kind("a Debian package", rb"!<arch>\ndebian-binary")
_COMMANDS = {"edge-bss": "edge_bss.cli", "edge-bss-host": "firmware_host.cli"}


@dataclass(frozen=True, kw_only=True)
class Board:
    """What one package is built for."""

    release: str
    setup: Setup
    capture: Mapping[str, str]  # The configuration's [capture] table.
    usb_id: str | None = None
    card: str | None = None
    custom_array: Mapping[str, object] | None = None  # A profile that is not built in: it becomes CUSTOM_ARRAY_FILE.


def build_package(board: Board, folder: Path) -> Path:
    """Write the `.deb` into `folder`, whole or not at all."""
    deb = folder / f"edge-bss_{__version__}_{board.release}_arm64.deb"
    check_folder(folder, "--out")
    with writing(folder, "--out"):
        folder.mkdir(parents=True, exist_ok=True)
    check_file(deb, "--out", _DEB)
    data = system_files(board) | runtime_files(board.release)
    with _scratch_in(folder) as libraries:
        install_libraries(libraries, RELEASES[board.release])
        data |= folder_tree(libraries, _site_packages(board.release))
    target = Target.named("raspberry-pi")
    kernels = _kernels(board.setup, target)
    with _scratch_in(folder) as scratch:
        write_bundle(scratch / "bundle", kernels, target)
        data |= folder_tree(scratch / "bundle", f"{PREFIX}/bundle")
    # apt installs only what is newer, and a package built again for other channels has to be.
    version = f"{__version__}-{datetime.now(UTC):%Y%m%d.%H%M%S}~{board.release}"
    write_file(deb, deb_archive(control_files(board, version, size_kib(data)), data), "--out")
    return deb


def control_files(board: Board, version: str, installed_kib: int) -> Tree:
    facts = {"python": RELEASES[board.release].python, "mics": board.setup.mics, "release": board.release}
    scripts: Tree = {name: _deployed(f"debian/{name}") for name in ("postinst", "prerm", "postrm")}
    return scripts | {"control": _deployed("debian/control", version=version, size_kib=installed_kib, **facts)}


def system_files(board: Board) -> Tree:
    capture = _toml(board.capture)
    files: Tree = {
        "etc/edge-bss/config.toml": _deployed("config.toml", window_s=board.setup.window_s, capture=capture),
        "usr/lib/systemd/system/edge-bss.service": _deployed("systemd/edge-bss.service"),
        "usr/lib/systemd/user/edge-bss.service": _deployed("systemd/edge-bss.user.service"),
        **folder_tree(DEPLOY / "loopback", "usr/share/edge-bss/loopback"),
        **folder_tree(DEPLOY / "examples", "usr/share/edge-bss/examples"),
    }
    if board.custom_array:
        files[f"etc/edge-bss/{CUSTOM_ARRAY_FILE}"] = f"{_toml(board.custom_array)}\n".encode()
    if match := _udev_match(board):
        files["usr/lib/udev/rules.d/89-edge-bss.rules"] = _deployed("89-edge-bss.rules", match=match)
    return files


def runtime_files(release: str) -> Tree:
    """A virtual environment over the system's Python, so that the engine's process finds what its parent found."""
    files: Tree = {
        f"{PREFIX}/pyvenv.cfg": b"home = /usr/bin\ninclude-system-site-packages = true\n",
        f"{PREFIX}/bin/python": Link(f"/usr/bin/python{RELEASES[release].python}"),
        f"{PREFIX}/warm_up.py": _deployed("debian/warm_up.py"),
    }
    for command, module in _COMMANDS.items():
        files[f"usr/bin/{command}"] = _deployed("debian/command", command=command, module=module)
    site = _site_packages(release)
    for package in ("edge_bss", "firmware_host"):
        files |= folder_tree(_SOURCES / package, f"{site}/{package}")
    for_the_pc = (f"{site}/edge_bss/kernels/", f"{site}/edge_bss/deploy/")
    return {path: content for path, content in files.items() if not path.startswith(for_the_pc)}


def _site_packages(release: str) -> str:
    return f"{PREFIX}/lib/python{RELEASES[release].python}/site-packages"


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    with writing(folder, "--out"), tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        yield Path(scratch)


def _kernels(setup: Setup, target: Target) -> Kernels:
    """For every number of references, since a reference device can be added on the board."""
    keys = [key for count in range(MAX_REFERENCES + 1) for key in bundle_keys(replace(setup, references=count))]
    return cached_kernels(keys, target)


def _udev_match(board: Board) -> str | None:
    if board.usb_id:
        vendor, product = board.usb_id.lower().split(":")
        return f'ATTRS{{idVendor}}=="{vendor}", ATTRS{{idProduct}}=="{product}"'
    if board.card and re.fullmatch(r"[\w-]+", board.card, re.ASCII):  # Anything else is not a card's id.
        return f'ATTR{{id}}=="{board.card}"'
    return None


def _toml(table: Mapping[str, object]) -> str:
    """Strings, numbers and lists are written alike in JSON and TOML."""
    return "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in table.items())


def _deployed(name: str, **values: object) -> bytes:
    """A file of deploy/, with each `@KEY@` filled in."""
    text = (DEPLOY / name).read_text(encoding="utf-8")
    for key, value in values.items():
        text = text.replace(f"@{key.upper()}@", str(value))
    return text.encode()
