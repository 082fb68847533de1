import json
import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import soundfile
import soxr

from edge_bss import Processor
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
    assert "out/sources.wav" in done.stderr and "disk has room" in done.stderr
    assert not list((tmp_path / "out").iterdir())


def test_a_file_in_place_of_the_folder_is_refused(edge_bss_command, wav):
    assert "choose another --out" in edge_bss_command("separate", wav, "--out", wav, fails=True).stderr


@pytest.mark.parametrize("command", [["separate", "scene.wav"], ["demo"], ["compile", "--mics", "0-3"]])
def test_a_dash_is_no_folder(edge_bss_command, wav, tmp_path, command):
    assert "standard output" in edge_bss_command(*command, "--out", "-", fails=True).stderr
    assert not (tmp_path / "-").exists()


def test_the_input_is_never_replaced(edge_bss_command, wav, tmp_path):
    content = wav.read_bytes()
    wav.rename(tmp_path / "echo_free.wav")
    done = edge_bss_command("separate", "echo_free.wav", "--out", ".", "--overwrite", fails=True)
    assert "would replace the input" in done.stderr
    assert (tmp_path / "echo_free.wav").read_bytes() == content


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_on_a_file_leaves_nothing(wav, tmp_path, stop):
    header = bytearray(wav.read_bytes())
    size_at = header.index(b"data") + 4
    header[size_at : size_at + 4] = bytes(4)
    wav.write_bytes(header)
    os.truncate(wav, 2**30)  # Sparse, and far too long to finish.
    with subprocess.Popen([sys.executable, "-m", "edge_bss", "separate", wav, "--out", tmp_path / "out"]) as process:
        while not any(path.stat().st_size > 1000 for path in tmp_path.glob("out/*/*.partial")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(stop)
    assert process.returncode == 128 + stop
    assert not list((tmp_path / "out").iterdir())


@pytest.fixture
def tracks(scene, tmp_path):
    for mic, track in enumerate(scene.mics.T):
        soundfile.write(tmp_path / f"track{mic}.wav", track, RATE, "FLOAT")
    return sorted(tmp_path.glob("track*"))


def test_tracks_give_what_one_file_does_and_only_the_chosen_outputs_remain(edge_bss_command, wav, tracks, tmp_path):
    edge_bss_command("separate", wav, "--out", "out")
    expected = {name: (tmp_path / "out" / name).read_bytes() for name in ("voice.wav", "counts.jsonl")}
    done = edge_bss_command("separate", *tracks, "--out", "out", "--outputs", "voice", "--overwrite")
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == expected
    assert "voice.wav" in done.stdout and "sources.wav" not in done.stdout


def test_no_track_is_ever_replaced(edge_bss_command, tracks, tmp_path):
    tracks[-1] = tracks[-1].rename(tmp_path / "sources.wav")
    before = [track.read_bytes() for track in tracks]
    done = edge_bss_command("separate", *tracks, "--out", ".", "--outputs", "voice", "--overwrite", fails=True)
    assert "would replace the input" in done.stderr
    assert "track0.wav exists and is not a PNG" in edge_bss_command("count", "--plot", *tracks, fails=True).stderr
    assert [track.read_bytes() for track in tracks] == before


def test_an_unknown_output_is_refused_with_the_known_ones(edge_bss_command, wav):
    done = edge_bss_command("separate", wav, "--out", "out", "--outputs", "voices", fails=True)
    assert "sources, voice, echo_free" in done.stderr
