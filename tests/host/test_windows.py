"""What the host tool would meet on Windows, as far as Linux can show it."""

import os
import subprocess
import sys

import pytest

from firmware_host.boards import load_boards
from tools.rig.boards import pairing_of

WITHOUT_UNIX = """
import os, runpy, sys
import filelock, platformdirs  # Each picks its own code by the platform.
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"]))
for name in ("fchmod", "fchown", "geteuid", "getuid", "mkfifo", "O_DIRECTORY"):
    delattr(os, name)
runpy.run_module("firmware_host", run_name="__main__")
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_pairing_line_from_powershell_or_notepad_is_taken(host, dead_line, encoding):
    host("add", "shed", stdin=f"{dead_line}\r\n".encode(encoding))
    assert load_boards()["shed"].line == dead_line


def test_the_commands_need_nothing_of_unix_nor_a_users_name_nor_a_utf_8_locale(host, kitchen):
    environment = {name: value for name, value in os.environ.items() if "USER" not in name and "NAME" not in name}
    environment |= {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": os.pathsep.join(sys.path)}

    def run(*arguments):
        done = subprocess.run([sys.executable, "-c", WITHOUT_UNIX, *arguments], capture_output=True, env=environment)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    run("add", "会議室", pairing_of(kitchen).line)
    assert "会議室" in run("status")
    assert "dry run" in run("set", "confidence=0.61", "--dry-run")
