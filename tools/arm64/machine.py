"""Debian's arm64 Python under qemu, with the libraries of a board and no JAX."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from edge_bss.packaging.libraries import RELEASES, install_libraries

CHECKOUT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("EDGE_BSS_ARM64") or platformdirs.user_cache_path("edge-bss-arm64"))
SYSROOT, SITE_PACKAGES, QEMU, PLUGIN = (FOLDER / name for name in ("sysroot", "site-packages", "qemu", "counter.so"))


def set_up() -> None:
    """Needs mmdebstrap, micromamba and a C compiler. Running it again brings the libraries up to date."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    if not SYSROOT.exists():
        options = ["--mode=chrootless", "--variant=extract", "--arch=arm64", "--include=python3.11,libstdc++6"]
        subprocess.run(["mmdebstrap", *options, "--skip=check/chrootless", "--quiet", "bookworm", SYSROOT], check=True)
    shutil.rmtree(SITE_PACKAGES, ignore_errors=True)
    install_libraries(SITE_PACKAGES, RELEASES["bookworm"])
    if not QEMU.exists():  # Debian's static qemu is built without plugins.
        options = ["--quiet", "--yes", f"--prefix={QEMU}", "--override-channels", "--channel=conda-forge"]
        subprocess.run(["micromamba", "create", *options, "qemu-execve-aarch64=10.2.2"], check=True)
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", Path(__file__).with_name("counter.c"), "-o", PLUGIN], check=True)


def run_python(*arguments: str | Path, qemu_options: tuple[str, ...] = (), **environment: str) -> str:
    """Run the checkout's code as a Cortex-A53 would, and return its standard output."""
    if not PLUGIN.exists():
        sys.exit(f"There is no arm64 Python in {FOLDER}. Make one with: python -m tools.arm64 setup")
    qemu = [QEMU / "bin/qemu-execve-aarch64", "-cpu", "cortex-a53", "-L", SYSROOT, *qemu_options]
    environment |= {
        "PYTHONHOME": str(SYSROOT / "usr"),
        "PYTHONPATH": f"{CHECKOUT}:{SITE_PACKAGES}",
        "PYTHONHASHSEED": "0",  # This and one BLAS thread make counts repeatable.
        "OPENBLAS_NUM_THREADS": "1",
    }
    command = [*qemu, SYSROOT / "usr/bin/python3.11", "-s", *arguments]
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout
