import json
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

from edge_bss import Processor
from edge_bss.audio.results import RESULTS
from tools.scenes import RATE, compose, throughout


@pytest.fixture(scope="module")
def scene():
    return compose(throughout(2, 4.37), echo_db=0)


@pytest.fixture
def wav(scene, tmp_path):
    soundfile.write(tmp_path / "scene.wav", scene.mics, RATE, "FLOAT")
    return tmp_path / "scene.wav"


def test_the_files_hold_what_the_processor_makes_of_the_chosen_channels(edge_bss_command, scene, tmp_path):
    audio = soxr.resample(scene.audio, RATE, 44_100)
    soundfile.write(tmp_path / "scene.wav", np.roll(audio, 1, axis=1), 44_100, "FLOAT")
    done = edge_bss_command("separate", "scene.wav", "--reference", "0", "--out", "new/folder")

    processor = Processor(4, 1, rate=44_100)
    outputs = [processor.process(audio), processor.flush()]
    for name in ("sources", "voice", "echo_free"):
        written, rate = soundfile.read(tmp_path / f"new/folder/{name}.wav", dtype="float32")
        assert (rate, len(written)) == (RATE, len(scene.mics))
        np.testing.assert_allclose(written, np.concatenate([getattr(output, name) for output in outputs]), atol=1e-5)
        assert f"new/folder/{name}.wav" in done.stdout
    lines = (tmp_path / "new/folder/counts.jsonl").read_text().splitlines()
    assert [json.loads(line)["count"] for line in lines] == [r.count for output in outputs for r in output.records]


def test_earlier_results_are_replaced_only_when_asked(edge_bss_command, wav, tmp_path):
    (tmp_path / "voice.wav").write_text("earlier")
    assert "--overwrite" in edge_bss_command("separate", wav, "--out", ".", fails=True).stderr
    assert (tmp_path / "voice.wav").read_text() == "earlier"
    edge_bss_command("separate", wav, "--out", ".", "--overwrite")
    assert soundfile.info(tmp_path / "voice.wav").duration == 4.37


def test_a_disk_that_fills_leaves_nothing(edge_bss_command, wav, tmp_path):
    Processor(4)  # Compiles now, not under the limit.
    done = edge_bss_command(
        *("separate", wav, "--out", "out"),
        fails=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)),
    )
    assert "disk has room" in done.stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_file_in_place_of_the_folder_is_refused(edge_bss_command, wav):
    assert "choose another --out" in edge_bss_command("separate", wav, "--out", wav, fails=True).stderr


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_that_looks_whole(wav, tmp_path, stop):
    out = tmp_path / "out"
    command = [sys.executable, "-m", "edge_bss", "separate", "-", "--out", out]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(wav.read_bytes()[:-100_000])  # Returns when most of it has been read.
        process.stdin.flush()
        assert list(out.rglob("*.partial"))
        process.send_signal(stop)
    assert process.returncode != 0
    left = {path.name for path in out.rglob("*")}
    assert left.isdisjoint(RESULTS)
    assert stop == signal.SIGKILL or not left
