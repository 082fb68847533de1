"""Bundles: folders of compiled kernels with a manifest, and the checks that one fits this machine."""

import hashlib
import io
import platform
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from iree.runtime import version as iree_version

from edge_bss import __version__
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import CompiledKernel, KernelKey, Shape

MANIFEST_NAME = "manifest.json"
MANIFEST_FORMAT = 1
RUNTIME_VERSION: str = iree_version.VERSION
INSTALLED_BUNDLE = Path(sys.prefix, "bundle")  # Exists only on a board, where there is no compiler.
_REMEDY = "make it again with `edge-bss compile`"


class Entry(msgspec.Struct):
    """One kernel: its code is in `<key>.vmfb`, and its initial state in `<key>.npz`."""

    input_shapes: list[Shape]
    output_shapes: list[Shape]
    code_sha256: str
    state_sha256: str


class Manifest(msgspec.Struct, kw_only=True):
    format: int
    edge_bss: str
    runtime: str
    machine: str
    kernels: dict[str, Entry]


def this_machine() -> str:
    machine = platform.machine().lower()
    return {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)


def load_bundle(folder: Path, keys: Iterable[KernelKey], machine: str | None = None) -> dict[KernelKey, CompiledKernel]:
    """Read these kernels from a bundle, or say why it cannot serve `machine`, by default this one."""
    manifest = _read_manifest(folder)
    for what, theirs, ours in (
        ("format", manifest.format, MANIFEST_FORMAT),
        ("architecture", manifest.machine, machine or this_machine()),
        ("IREE runtime", manifest.runtime, RUNTIME_VERSION),
        ("edge-bss version", manifest.edge_bss, __version__),
    ):
        if theirs != ours:
            raise EdgeBssError(f"the bundle {folder} is for {what} {theirs}, but this is {ours}; {_REMEDY}")
    return {key: _read_kernel(folder, manifest, key) for key in keys}


def _read_manifest(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / MANIFEST_NAME).read_bytes(), type=Manifest)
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
        return CompiledKernel(code, entry.input_shapes, entry.output_shapes, list(state.values()))


def _read_checked(path: Path, sha256: str) -> bytes:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise EdgeBssError(f"the bundle {path.parent} is damaged ({path.name}: {error.strerror}); {_REMEDY}") from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise EdgeBssError(f"the bundle {path.parent} is damaged ({path.name} fails its checksum); {_REMEDY}")
    return content
