"""A minimal arm64 Debian, as a stand-in for Raspberry Pi OS."""

import shutil
from pathlib import Path

from tools.arm64.machine import FOLDER
from tools.arm64.sandbox import run_sandboxed


def debian_root(release: str) -> Path:
    """It has apt, systemd and PyAudio and what they need, and no more. The first call takes a few minutes."""
    root, draft = FOLDER / f"{release}-systemd", FOLDER / f"{release}.partial"
    if not root.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        options = ["--mode=root", "--variant=apt", "--arch=arm64", "--include=python3-pyaudio,passwd,systemd"]
        run_sandboxed("mmdebstrap", *options, "--skip=check/qemu", release, draft, network=True)
        draft.rename(root)
    return root
