"""Compiles each kernel once per user. The cache holds one small bundle a kernel."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec
import platformdirs

from edge_bss import __version__
from edge_bss.compiler.targets import Target
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.bundle import RUNTIME_VERSION, load_bundle
from edge_bss.runtime.machine.kernel import CompiledKernel, KernelKey

CACHE_VARIABLE = "EDGE_BSS_CACHE"
_MOST_WORKERS = 4  # Each takes about half a gigabyte.


def cached_kernels(keys: Iterable[KernelKey], target: Target) -> dict[KernelKey, CompiledKernel]:
    """These kernels, compiling those that are absent or damaged. JAX stays out of this process."""
    keys = list(dict.fromkeys(keys))
    found = {key: kernel for key in keys if (kernel := read_cached(key, target))}
    if missing := [key for key in keys if key not in found]:
        _compile_in_workers(missing, target)
        for key in missing:
            found |= load_bundle(cache_folder(key, target), [key], target.machine)
    return found


def read_cached(key: KernelKey, target: Target) -> CompiledKernel | None:
    try:
        return load_bundle(cache_folder(key, target), [key], target.machine)[key]
    except EdgeBssError:
        return None


def cache_folder(key: KernelKey, target: Target) -> Path:
    """Its name covers the kernels' sources, this one's sizes, the target, and the compiler (pinned to the runtime)."""
    root = Path(os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_path("edge-bss"))
    recipe = [str(key), *target.flags, __version__, RUNTIME_VERSION, _installed_digest()]
    return root / f"{key}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:16]}"


def source_digest(package: Path) -> str:
    """Of every file that can shape a kernel. import-linter keeps the kernels from importing any other."""
    kernels = (path for path in (package / "kernels").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    digest = hashlib.sha256()
    for path in (package / "dimensions.py", package / "compiler/build.py", *sorted(kernels)):
        digest.update(path.relative_to(package).as_posix().encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


@cache
def _installed_digest() -> str:
    return source_digest(Path(__file__).parent.parent)


def _compile_in_workers(keys: list[KernelKey], target: Target) -> None:
    root = cache_folder(keys[0], target).parent
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise EdgeBssError(f"cannot cache kernels in {root}: {error.strerror}; set {CACHE_VARIABLE}") from error
    print(f"Compiling {len(keys)} kernel(s) for {target.machine}. This happens once for each shape.", file=sys.stderr)
    command = [sys.executable, "-P", "-m", "edge_bss.compiler.worker", msgspec.json.encode((keys, target)).decode()]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    workers = [
        subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        for _ in range(min(len(keys), os.cpu_count() or 1, _MOST_WORKERS))
    ]
    try:
        statuses = [worker.wait() for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    if any(statuses):
        raise EdgeBssError("compiling the kernels failed; the cause is above")
