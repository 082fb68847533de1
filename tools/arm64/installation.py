"""Builds the package as a user does, and has `rehearsal.py` take it through its life in a fresh arm64 Debian."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from edge_bss.dimensions import RATE_HZ
from tools.arm64.debian_root import debian_root
from tools.arm64.sandbox import run_sandboxed
from tools.benchmarks import scenes

RECORDING = "srv/room.wav"  # The service has a /tmp of its own.


def prove(release: str) -> None:
    print(f"== {release}", flush=True)
    pristine = debian_root(release)
    qemu = subprocess.run(["qemu-aarch64-static", "--version"], capture_output=True, text=True, check=True).stdout
    if release != "bookworm" and int(re.search(r"version (\d+)", qemu)[1]) < 10:
        sys.exit(f"The systemd of {release} needs qemu 10. Debian 12 has it in bookworm-backports.")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "root")
        subprocess.run(["cp", "--archive", pristine, root], check=True)
        for version in ("first", "second"):
            package = ["package", "--array=respeaker-usb", f"--os={release}", f"--out={root}/srv/{version}"]
            subprocess.run([sys.executable, "-m", "edge_bss", *package], check=True, stdout=subprocess.DEVNULL)
        # The array's first channel is its own processed output.
        soundfile.write(root / RECORDING, np.pad(scenes.busy(6), ((0, 0), (1, 0))), RATE_HZ, "PCM_16")
        run_sandboxed(sys.executable, "-m", "tools.arm64.rehearsal", root, network=False)
