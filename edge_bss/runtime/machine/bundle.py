"""Bundles: folders of compiled kernels with a manifest, and the checks that one fits this machine."""

import hashlib
import io
import platform
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from iree.runtime import version as iree_version

from edge_bss import __version__
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import CompiledKernel, KernelKey, Ports, Shape

MANIFEST_NAME = "manifest.json"
MANIFEST_FORMAT = 2
RUNTIME_VERSION: str = iree_version.VERSION
INSTALLED_BUNDLE = Path(sys.prefix, "bundle")  # Exists only on a board, where there is no compiler.
_REMEDY = "make it again with `edge-bss compile`"


class Entry(msgspec.Struct):
    """One kernel: its code is in `<key>.vmfb`, and its initial state in `<key>.npz`."""

    ports: Ports
    code_sha256: str
    state_sha256: str


class Origin(msgspec.Struct, kw_only=True):
    """The part of a manifest that is the same in every format."""

    format: int
    edge_bss: str
    runtime: str
    machine: str


class Manifest(Origin, kw_only=True):
    kernels: dict[str, Entry]


_Part = TypeVar("_Part", bound=Origin)


def this_machine() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def load_bundle(folder: Path, keys: Iterable[KernelKey], machine: str | None = None) -> dict[KernelKey, CompiledKernel]:
    """Read these kernels from a bundle, or say why it cannot serve `machine`, by default this one."""
    origin = _read_manifest(folder, Origin)
    for what, theirs, ours in (
        ("format", origin.format, MANIFEST_FORMAT),
        ("architecture", origin.machine, machine or this_machine()),
        ("IREE runtime", origin.runtime, RUNTIME_VERSION),
        ("edge-bss version", origin.edge_bss, __version__),
    ):
        if theirs != ours:
            raise EdgeBssError(f"the bundle {folder} is for {what} {theirs}, but this is {ours}; {_REMEDY}")
    manifest = _read_manifest(folder, Manifest)
    return {key: _read_kernel(folder, manifest, key) for key in keys}


def _read_manifest(folder: Path, part: type[_Part]) -> _Part:
    try:
        return msgspec.json.decode((folder / MANIFEST_NAME).read_bytes(), type=part)
    except OSError as error:
        raise EdgeBssError(f"{folder} is not a bundle ({MANIFEST_NAME}: {error.strerror}); {_REMEDY}") from error
    except msgspec.DecodeError as error:
        raise EdgeBssError(f"the bundle {folder} is damaged ({MANIFEST_NAME}: {error}); {_REMEDY}") from error


def _read_kernel(folder: Path, manifest: Manifest, key: KernelKey) -> CompiledKernel:
    entry = manifest.kernels.get(str(key))
    if entry is None:
        held = " and ".join(name for name in manifest.kernels if name.partition(",")[0] == key.name)
        raise EdgeBssError(
            f"the bundle {folder} is for another shape: {key} is needed, but it has {held or 'no such kernel'}; "
            f"{_REMEDY} for these channels"
        )
    code = _read_checked(folder / f"{key}.vmfb", entry.code_sha256)
    with np.load(io.BytesIO(_read_checked(folder / f"{key}.npz", entry.state_sha256))) as state:
        initial_state = dict(state)
    state_fits = {port.name: port.shape for port in entry.ports.state} == {
        name: part.shape for name, part in initial_state.items()
    }
    if not state_fits or entry.ports.argument_shapes() != _argument_shapes(code):
        raise EdgeBssError(f"the bundle {folder} is damaged ({MANIFEST_NAME} misstates the ports of {key}); {_REMEDY}")
    return CompiledKernel(code, entry.ports, initial_state)


def _argument_shapes(code: bytes) -> list[Shape]:
    """As IREE declares them in the module, which need not be for this machine."""
    arguments = code.partition(b"sync func @main(")[2].partition(b") -> ")[0]
    return [tuple(map(int, sizes.split(b"x")[:-1])) for sizes in re.findall(rb"tensor<([\dx]*)f32>", arguments)]


def _read_checked(path: Path, sha256: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise EdgeBssError(f"the bundle {path.parent} is damaged ({path.name}: {error.strerror}); {_REMEDY}") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise EdgeBssError(f"the bundle {path.parent} is damaged ({path.name} fails its checksum); {_REMEDY}")
    return content
