"""Where edge-bss installs, and that its commands start without the engine's libraries and without Unix's modules."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from edge_bss.cli import COMMANDS

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
HOST_LIBRARIES = {"click", "filelock", "matplotlib", "msgspec", "platformdirs", "rich"}
ENGINE_MODULES = [
    *("aiohttp", "cryptography", "iree", "jax", "jaxlib", "ml_dtypes", "paho", "prometheus_client"),
    *("pyaudio", "soundfile", "soxr"),
]
UNIX_MODULES = ["fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty"]


def installed_on(python, system, machine):
    environment = {"python_version": python, "sys_platform": system, "platform_machine": machine}
    requirements = map(Requirement, PROJECT["dependencies"])
    wanted = [it for it in requirements if not it.marker or it.marker.evaluate(environment)]
    wanted += [
        Requirement(text) for it in wanted for extra in it.extras for text in PROJECT["optional-dependencies"][extra]
    ]
    return {requirement.name for requirement in wanted} - {"edge-bss"}


@pytest.mark.parametrize("python", ["3.11", "3.14"])
@pytest.mark.parametrize("platform", ["linux x86_64", "linux aarch64", "darwin arm64", "win32 AMD64"])
def test_the_engine_comes_too_wherever_it_has_wheels(python, platform):
    assert installed_on(python, *platform.split()) > HOST_LIBRARIES | {"jaxlib", "iree-base-runtime", "soxr"}


@pytest.mark.parametrize(
    "platform", ["3.15 linux x86_64", "3.13 darwin x86_64", "3.13 win32 ARM64", "3.11 linux armv7l"]
)
def test_elsewhere_only_the_host_tools_libraries_are_needed(platform):
    assert installed_on(*platform.split()) == HOST_LIBRARIES


@pytest.fixture
def without(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGE_BSS_HOST_DIR", str(tmp_path))

    def run(modules, package, *arguments):
        program = f"import sys; sys.modules.update(dict.fromkeys({modules})); from {package}.cli import main; main()"
        done = subprocess.run([sys.executable, "-c", program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.mark.parametrize("modules", [ENGINE_MODULES, UNIX_MODULES], ids=["engine", "unix"])
def test_help_lists_every_command(without, modules):
    done = without(modules, "edge_bss", "--help")
    assert done.returncode == 0
    assert all(f"\n  {command} " in done.stdout for command in COMMANDS)


def test_a_command_says_that_the_engine_is_missing(without):
    done = without(ENGINE_MODULES, "edge_bss", "count", "talk.wav", "--mics", "0-3")
    assert done.returncode == 1
    assert "the audio engine's libraries are not installed" in done.stderr


def test_a_command_of_the_board_says_that_it_is_not_for_windows(without):
    done = without(UNIX_MODULES, "edge_bss", "pair")
    assert done.returncode == 1
    assert "does not work on Windows" in done.stderr


def test_every_module_of_the_host_tool_loads_without_either():
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({ENGINE_MODULES + UNIX_MODULES}));"
        "import importlib, pkgutil, firmware_host;"
        "names = [it.name for it in pkgutil.walk_packages(firmware_host.__path__, 'firmware_host.')];"
        "[importlib.import_module(name) for name in names if not name.endswith('__main__')]; print(len(names))"
    )
    assert int(subprocess.run([sys.executable, "-c", program], stdout=subprocess.PIPE, check=True).stdout) > 20
