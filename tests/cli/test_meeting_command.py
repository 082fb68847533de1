import json

import pytest
import soundfile

from tools.scenes import RATE, compose, during


@pytest.fixture(scope="module")
def scene():
    return compose(during(10, (0, 5), (5.5, 10)))


def test_a_file_its_tracks_and_a_pipe_give_the_same_meeting(edge_bss_command, tmp_path, scene):
    tracks = [f"track{mic}.wav" for mic in range(4)]
    for name, samples in zip(tracks, scene.mics.T, strict=True):
        soundfile.write(tmp_path / name, samples, RATE, "FLOAT")
    whole = scene.save(tmp_path / "whole.wav")
    printed = edge_bss_command("meeting", whole, "--out", "file").stdout
    assert printed.startswith("2 people spoke for") and "person02" in printed and "file/turns.rttm" in printed
    edge_bss_command("meeting", *tracks, "--out", "tracks")
    edge_bss_command("meeting", "-", "--out", "pipe", stdin=whole.read_bytes())
    for name in ("summary.json", "talkers/person01.flac", "talkers/person02.flac"):
        assert len({(tmp_path / out / name).read_bytes() for out in ("file", "tracks", "pipe")}) == 1
    assert json.loads((tmp_path / "pipe/summary.json").read_text())["people"] == 2


def test_a_full_disk_is_named_and_leaves_nothing_behind(edge_bss_command, tmp_path, scene):
    resource = pytest.importorskip("resource")
    whole = scene.save(tmp_path / "whole.wav")
    edge_bss_command("meeting", whole, "--out", "first")  # So that the limit does not fall on the kernels' cache.
    limited = edge_bss_command(
        "meeting",
        whole,
        "--out",
        "out",
        fails=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000,) * 2),
    )
    assert "check that its disk has room" in limited.stderr
    assert not list((tmp_path / "out").iterdir())
