"""Writes bundles."""

import hashlib
import io
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from edge_bss import __version__
from edge_bss.compiler.targets import Target
from edge_bss.runtime.machine.bundle import MANIFEST_FORMAT, MANIFEST_NAME, RUNTIME_VERSION, Entry, Manifest
from edge_bss.runtime.machine.kernel import CompiledKernel, KernelKey, Kernels


def write_bundle(folder: Path, kernels: Kernels, target: Target) -> None:
    """The folder, which must be absent or empty, appears whole or not at all."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "bundle"
        draft.mkdir()
        manifest = Manifest(
            format=MANIFEST_FORMAT,
            edge_bss=__version__,
            runtime=RUNTIME_VERSION,
            machine=target.machine,
            kernels={str(key): _write_kernel(draft, key, kernel) for key, kernel in kernels.items()},
        )
        (draft / MANIFEST_NAME).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))
        draft.replace(folder)


def _write_kernel(folder: Path, key: KernelKey, kernel: CompiledKernel) -> Entry:
    state = io.BytesIO()
    np.savez_compressed(state, allow_pickle=False, **kernel.initial_state)
    files = {"vmfb": kernel.code, "npz": state.getvalue()}
    for suffix, content in files.items():
        (folder / f"{key}.{suffix}").write_bytes(content)
    code_sha256, state_sha256 = (hashlib.sha256(content).hexdigest() for content in files.values())
    return Entry(kernel.ports, code_sha256, state_sha256)
