"""Boots an arm64 root's own systemd, from inside the sandbox. qemu passes on no seccomp filter, so none applies."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tools.rig import until

# What systemd expects of a container's manager. It gets no device of the PC but these, and cannot set a sysctl.
_BOOT = """
mount --bind "$0" "$0"
cd "$0"
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do touch dev/$device; mount --bind /dev/$device dev/$device; done
mkdir dev/pts
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx
# qemu lacks the calls with which systemd mounts credentials, and the journal would not start.
mkdir -p etc/systemd/system/service.d
printf '[Service]\\nLoadCredential=\\nImportCredential=\\n' >etc/systemd/system/service.d/qemu.conf
pivot_root . mnt
umount --lazy /mnt
exec /lib/systemd/systemd --unit=basic.target
"""


@contextmanager
def booted(root: Path, environment: dict[str, str]) -> Iterator[list[str]]:
    """Gives what to put before a command to run it there."""
    with _own_cgroup() as cgroup:
        join = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup]
        unshare = ["unshare", "--cgroup", "--mount", "--uts", "--ipc", "--pid", "--kill-child"]
        command = [*join, *unshare, "sh", "-ec", _BOOT, root]
        with subprocess.Popen(command, env=environment | {"container": "other"}, stdin=subprocess.DEVNULL) as parent:
            init = until(lambda: psutil.Process(parent.pid).children(), "systemd to start")[0]
            try:
                until(lambda: Path(f"/proc/{init.pid}/root/run/systemd/private").exists(), "systemd to listen")
                yield ["nsenter", f"--target={init.pid}", "--mount", "--uts", "--ipc", "--pid", "--root", "--wd"]
            finally:
                parent.kill()
                until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "all of its processes to end")


@contextmanager
def _own_cgroup() -> Iterator[Path]:
    """A new one below this process's own, so that its limits go on holding. It is all that systemd sees."""
    with TemporaryDirectory() as folder:
        subprocess.run(["mount", "--types=cgroup2", "cgroup2", folder], check=True)
        cgroup = Path(folder, f"edge-bss-{Path(folder).name}")
        try:
            cgroup.mkdir()
            yield cgroup
        finally:
            subprocess.run(["find", cgroup, "-depth", "-type", "d", "-delete"], check=False)
            subprocess.run(["umount", folder], check=True)
