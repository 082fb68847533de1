"""The package, short of its kernels and libraries: `python -m tools.arm64 install` covers those."""

import ctypes
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from edge_bss import __version__
from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.profiles import built_in_profiles, load_profile
from edge_bss.cli.commands.demo import SCENE
from edge_bss.cli.commands.package import describe_board
from edge_bss.daemon.config.file import channel_choice, check_source, load_config
from edge_bss.packaging.archive import deb_archive
from edge_bss.packaging.libraries import LIBRARIES, without_symbols
from edge_bss.packaging.package import control_files, runtime_files, system_files
from tools.rig.tampering import namespaces_work, with_own_mounts


def board_for(array, device=None, release="bookworm", window_s=3, **channels):
    return describe_board(ChannelChoice(load_profile(array), **channels), device, release, window_s)


def dpkg_deb(*arguments):
    return subprocess.run(["dpkg-deb", *arguments], capture_output=True, text=True, check=True).stdout


def unpacked(board, folder, more=None):
    deb = folder / "edge-bss.deb"
    deb.write_bytes(deb_archive(control_files(board, "0.1.0-1", 1), system_files(board) | (more or {})))
    dpkg_deb("--raw-extract", deb, folder / "root")
    return folder / "root"


@pytest.mark.parametrize(("release", "python"), [("bookworm", "python3.11"), ("trixie", "python3.13")])
def test_dpkg_reads_the_package(release, python, tmp_path):
    root = unpacked(board_for("respeaker-usb", release=release), tmp_path, runtime_files(release))
    assert dpkg_deb("--field", tmp_path / "edge-bss.deb", "Depends").startswith(f"{python}, python3-pyaudio")
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/edge-bss/config.toml\n"
    subprocess.run(["md5sum", "--check", "--quiet", "DEBIAN/md5sums"], cwd=root, check=True)
    for script in ("DEBIAN/postinst", "DEBIAN/prerm", "DEBIAN/postrm"):
        assert (root / script).stat().st_mode & 0o777 == 0o755
        subprocess.run(["sh", "-n", root / script], check=True)
    assert (root / "usr/bin/edge-bss").stat().st_mode & 0o777 == 0o755
    assert (root / "usr/lib/edge-bss/bin/python").readlink() == Path("/usr/bin", python)
    product = root / "usr/lib/edge-bss/lib" / python / "site-packages/edge_bss"
    assert (product / "audio/arrays/respeaker-usb.toml").exists()
    assert not (product / "kernels").exists()


def test_all_that_a_board_imports_is_in_the_package(tmp_path):
    root = unpacked(board_for("respeaker-usb"), tmp_path, runtime_files("bookworm")) / "usr/lib/edge-bss"
    program = (
        f"import sys; sys.path.insert(0, {str(root / 'lib/python3.11/site-packages')!r});"
        "sys.modules.update(dict.fromkeys(['jax', 'jaxtyping', 'iree.compiler', 'filelock', 'matplotlib', 'scipy']));"
        f"exec(open({str(root / 'warm_up.py')!r}).read())"
    )
    subprocess.run([sys.executable, "-I", "-c", program], check=True)


def test_every_dependency_is_either_on_the_board_or_meant_for_the_pc():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["engine"]
    names = {re.match(r"[\w-]+", requirement)[0] for requirement in requirements} - {"edge-bss"}
    assert names ^ set(LIBRARIES) == {
        "filelock",
        "iree-base-compiler",
        "jax",
        "jaxlib",
        "jaxtyping",
        "matplotlib",
        "pip",
    }


@pytest.mark.parametrize("array", built_in_profiles())
def test_the_daemon_accepts_the_configuration_as_shipped(array, tmp_path):
    board = board_for(array, device=None if load_profile(array).card or load_profile(array).usb_id else "hw")
    config = load_config(unpacked(board, tmp_path) / "etc/edge-bss/config.toml")
    check_source(config.capture)
    assert len(channel_choice(config.capture).resolve().mics) == board.setup.mics
    assert config.listen.startswith("127.0.0.1:")
    assert config.output is None


def test_every_commented_setting_is_valid(tmp_path):
    path = unpacked(board_for("ps-eye"), tmp_path) / "etc/edge-bss/config.toml"
    path.write_text(re.sub(r"^#(?=\S)", "", path.read_text(), flags=re.MULTILINE))
    config = load_config(path)
    check_source(config.capture)
    assert config.mqtt and config.output and config.capture.reference_device


def test_the_options_reach_the_configuration(tmp_path):
    board = board_for("respeaker-usb", device='Büro "1" \\', window_s=5, mics=(1, 3), references=())
    config = load_config(unpacked(board, tmp_path) / "etc/edge-bss/config.toml")
    layout = channel_choice(config.capture).resolve()
    assert (layout.mics, layout.references, board.setup.mics) == ((1, 3), (), 2)
    assert (config.capture.device, config.processing.window_s) == ('Büro "1" \\', 5)


def test_a_custom_array_travels_with_the_package(tmp_path):
    profile = tmp_path / "desk bar.toml"
    text = 'card = "Bar"\r\nchannels = 3\r\nmics = [0, 1]\r\nreferences = [2]\r\ngeometry_mm = [[0, 0], [50.5, 0]]\r\n'
    profile.write_text(text, encoding="utf-8-sig")
    root = unpacked(board_for(str(profile)), tmp_path)
    assert channel_choice(load_config(root / "etc/edge-bss/config.toml").capture).array == load_profile(str(profile))
    assert "/etc/edge-bss/array.toml" in (root / "DEBIAN/conffiles").read_text()
    assert 'ATTR{id}=="Bar"' in (root / "usr/lib/udev/rules.d/89-edge-bss.rules").read_text()


def test_the_udev_rule_names_the_usb_array():
    rule = system_files(board_for("respeaker-usb"))["usr/lib/udev/rules.d/89-edge-bss.rules"]
    assert b'ATTRS{idVendor}=="2886", ATTRS{idProduct}=="0018"' in rule


def test_a_package_needs_an_array_that_the_board_can_find(edge_bss_command, tmp_path):
    assert "--array" in edge_bss_command("package", "--os", "trixie", fails=True).stderr
    (tmp_path / "mine.toml").write_text("channels = 2\nmics = [0, 1]")
    assert "--device" in edge_bss_command("package", "--os", "trixie", "--array", "mine.toml", fails=True).stderr


def test_a_failed_download_leaves_nothing_behind(edge_bss_command, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    refusal = edge_bss_command("package", "--os", "trixie", "--array", "uma-8", "--out", "out", fails=True)
    assert "pip could not fetch" in refusal.stderr
    assert not list((tmp_path / "out").iterdir())


def test_the_package_replaces_no_file_of_another_kind(edge_bss_command, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    package = ("package", "--os", "trixie", "--array", "uma-8")
    (notes := tmp_path / f"edge-bss_{__version__}_trixie_arm64.deb").write_text("notes")
    assert "is not a Debian package" in edge_bss_command(*package, fails=True).stderr
    assert "is not a folder" in edge_bss_command(*package, "--out", notes, fails=True).stderr
    assert "standard output" in edge_bss_command(*package, "--out", "-", fails=True).stderr
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(notes, "notes")]
    notes.write_bytes(deb_archive({}, {}))  # An earlier build is no obstacle.
    assert "pip could not fetch" in edge_bss_command(*package, fails=True).stderr


@pytest.mark.skipif(not namespaces_work(), reason="needs unprivileged namespaces")
def test_a_full_disk_is_named(tmp_path):
    package = [sys.executable, "-m", "edge_bss", "package", "--os=trixie", "--array=uma-8", "--out=full"]
    command = with_own_mounts("mkdir full && mount -t tmpfs -o nr_inodes=1 tmpfs full", package)
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "edge-bss: cannot write full: No space left on device; check that its disk has room" in done.stderr


def test_a_library_without_its_symbols_is_smaller_and_still_runs(tmp_path):
    source = b"static int calls = 41; int answer(void) { return ++calls; }"
    subprocess.run(["cc", "-g", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "whole.so"], input=source, check=True)
    whole = (tmp_path / "whole.so").read_bytes()
    assert (tmp_path / "cut.so").write_bytes(without_symbols(whole)) < len(whole)
    assert ctypes.CDLL(tmp_path / "cut.so").answer() == 42


def test_a_board_declines_to_plot_in_one_line(tmp_path):
    (tmp_path / "command").write_bytes(runtime_files("bookworm")["usr/bin/edge-bss"])
    command = [sys.executable, "command", "count", SCENE, "--reference=4", "--plot=counts.png"]
    refusal = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert refusal.returncode == 1
    assert refusal.stderr.splitlines()[-1].startswith("edge-bss: a board cannot draw plots")
    assert "Traceback" not in refusal.stderr
