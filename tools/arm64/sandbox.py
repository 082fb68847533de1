"""Namespaces in which arm64 programs simply run, so that the PC's own binfmt table and network stay as they are."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

NEEDS = "This needs root, Linux 6.7 or later, and Debian's mmdebstrap, qemu-user-static and iproute2."

# The sandbox waits to be given all user ids, since packages make users and only its parent can map them.
_ENTER = 'echo; read -r _; exec sh -ec "$0" sh "$@"'
_REGISTER_QEMU = """
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
"$@" >&2
"""


def run_sandboxed(*command: str | Path, network: bool) -> None:
    """Whatever the command leaves running or mounted ends with it."""
    if os.geteuid() or not all(map(shutil.which, ("mmdebstrap", "qemu-aarch64-static", "ip"))):
        sys.exit(NEEDS)
    unshare = ["unshare", "--user", "--keep-caps", "--mount", "--cgroup", "--pid", "--kill-child", "--mount-proc"]
    unshare += [] if network else ["--net"]
    with subprocess.Popen(
        [*unshare, "sh", "-c", _ENTER, _REGISTER_QEMU, *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"QEMU_CPU": "cortex-a53"},
    ) as sandbox:
        sandbox.stdout.readline()
        for kind in ("uid", "gid"):
            Path(f"/proc/{sandbox.pid}/{kind}_map").write_text("0 0 65536")
        sandbox.communicate(b"\n")
    if sandbox.returncode:
        sys.exit(sandbox.returncode)
