"""Compiling, caching and loading kernels."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import edge_bss
from edge_bss.api import load_kernels
from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import CACHE_VARIABLE, cached_kernels
from edge_bss.compiler.targets import Target
from edge_bss.runtime.machine.bundle import load_bundle, this_machine
from edge_bss.runtime.machine.kernel import KernelKey
from tools.scenes import compose, throughout

SMALL = KernelKey.of("separation.frames.detect", mics=1)
LOAD_SMALL = f"""
import sys
from edge_bss.api import load_kernels
from edge_bss.runtime.machine.kernel import Kernel, KernelKey
key = {SMALL!r}
detected = Kernel(load_kernels([key])[key])(spectra=1.0, residual=0.0, whitener=1.0, live=1.0)
print(round(float(detected.prominence), 3), "jax" in sys.modules)
"""


@pytest.fixture
def bundle(tmp_path):
    write_bundle(tmp_path / "bundle", load_kernels([SMALL]), Target.named("pc"))
    return tmp_path / "bundle"


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("machine", "riscv64", "architecture riscv64"),
        ("runtime", "2.0", "IREE runtime 2.0"),
        ("edge_bss", "0.0.1", "edge-bss version 0.0.1"),
        ("format", 99, "format 99"),
        ("kernels", 7, "damaged"),
    ],
)
def test_a_bundle_that_does_not_fit_is_refused_with_the_cause(bundle, field, value, cause):
    manifest = bundle / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {field: value}))
    with pytest.raises(edge_bss.EdgeBssError, match=f"{cause}.*edge-bss compile"):
        load_bundle(bundle, [SMALL])


@pytest.mark.parametrize(
    "misstate",
    [
        lambda ports: ports["inputs"][0].update(shape=[2, 2, 512]),
        lambda ports: ports["outputs"].clear(),
        lambda ports: ports["state"].append({"name": "level", "shape": [1]}),
    ],
)
def test_a_manifest_that_misstates_a_port_is_refused(bundle, misstate):
    manifest = json.loads((bundle / "manifest.json").read_text())
    ports = manifest["kernels"][str(SMALL)]["ports"]
    assert [port["name"] for port in ports["inputs"]] == ["live", "residual", "spectra", "whitener"]
    misstate(ports)
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(edge_bss.EdgeBssError, match="misstates the ports"):
        load_bundle(bundle, [SMALL])


def test_a_bundle_of_the_first_format_is_named_as_old_and_not_as_damaged(bundle):
    manifest = json.loads((bundle / "manifest.json").read_text()) | {"format": 1}
    del manifest["kernels"][str(SMALL)]["ports"]
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(edge_bss.EdgeBssError, match=r"is for format 1.*edge-bss compile"):
        load_bundle(bundle, [SMALL])


def test_a_bundle_for_another_shape_names_both(bundle):
    with pytest.raises(edge_bss.EdgeBssError, match=r"another shape.*mics=6 is needed.*mics=1"):
        load_bundle(bundle, [KernelKey.of("separation.frames.detect", mics=6)])


@pytest.mark.parametrize("suffix", ["vmfb", "npz"])
def test_a_flipped_bit_or_a_missing_file_is_noticed(bundle, suffix):
    path = bundle / f"{SMALL}.{suffix}"
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    with pytest.raises(edge_bss.EdgeBssError, match="fails its checksum"):
        load_bundle(bundle, [SMALL])
    path.unlink()
    with pytest.raises(edge_bss.EdgeBssError, match="damaged"):
        load_bundle(bundle, [SMALL])


def test_code_for_the_board_is_arm_code():
    code = cached_kernels([SMALL], Target.named("raspberry-pi"))[SMALL].code
    elf = code[code.index(b"\x7fELF") :]
    assert int.from_bytes(elf[18:20], "little") == 183  # EM_AARCH64


def test_two_processes_fill_one_cache_which_then_mends_itself(tmp_path):
    def start():
        options = {"env": os.environ | {CACHE_VARIABLE: str(tmp_path)}, "text": True}
        command = [sys.executable, "-c", LOAD_SMALL]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)

    answers = [process.communicate() for process in (start(), start())]
    assert [out for out, _ in answers] == ["2.0 False\n"] * 2
    assert any("Compiling" in messages for _, messages in answers)
    assert start().communicate() == ("2.0 False\n", "")

    (code,) = tmp_path.glob("*/*.vmfb")
    code.write_bytes(b"")
    out, messages = start().communicate()
    assert (out, "Compiling" in messages) == ("2.0 False\n", True)


def test_the_compile_command_makes_a_bundle_with_every_separator(edge_bss_command, tmp_path):
    edge_bss_command("compile", "--array", "respeaker-usb", "--out", "bundle")
    assert json.loads((tmp_path / "bundle/manifest.json").read_text())["machine"] == this_machine()
    audio = compose(throughout(1, 2), echo_db=0).audio
    for separator in ("room", "a4", "a5"):
        bundled = edge_bss.Processor(4, 1, separator=separator, bundle=tmp_path / "bundle").process(audio)
        np.testing.assert_array_equal(bundled.voice, edge_bss.Processor(4, 1, separator=separator).process(audio).voice)
        assert bundled.voice.any()
    again = edge_bss_command("compile", "--array", "respeaker-usb", "--out", "bundle", fails=True)
    assert "not empty" in again.stderr
