"""Faults that cannot be caused from outside a process without disturbing the whole machine."""

import subprocess
from functools import cache
from pathlib import Path

_HOOK = """
import pathlib, sys, time

def setting(name):
    return float(pathlib.Path(__file__).with_name(name).read_text())

real_time = time.time
time.time = lambda: real_time() + setting("clock_offset_s")

if sys.orig_argv[-1].endswith("engine"):
    from edge_bss.runtime.stream.processor import StreamProcessor

    def slowed(self, block, process=StreamProcessor.process):
        time.sleep(setting("real_time_factor") * len(block) / self.setup.rate)
        return process(self, block)

    StreamProcessor.process = slowed
"""


class Tampering:
    """A daemon that runs with `environment` sees the wall clock moved, or its processing slowed, when told."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir()
        (self._folder / "sitecustomize.py").write_text(_HOOK)
        self.environment = {"PYTHONPATH": str(self._folder)}
        self.set(clock_offset_s=0, real_time_factor=0)

    def set(self, **settings):
        for name, value in settings.items():
            (self._folder / "draft").write_text(str(value))
            (self._folder / "draft").replace(self._folder / name)


@cache
def namespaces_work():
    return subprocess.run(["unshare", "-Urmn", "true"], capture_output=True, check=False).returncode == 0


def with_own_mounts(setup, command):
    """The command, with mounts of its own, after the shell line `setup`."""
    return ["unshare", "-Urm", "sh", "-c", f'{setup} && exec "$@"', "sh", *command]


def in_own_network(command):
    """The command, on a machine that has nothing but a loopback interface."""
    return ["unshare", "-Urn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *command]


def beside(process, *command, kind="--net"):
    """Run a command in that process's namespace of this kind."""
    enter = ["nsenter", "--target", str(process.pid), "--user", "--preserve-credentials", kind]
    return subprocess.run([*enter, *map(str, command)], capture_output=True, text=True, check=False)
