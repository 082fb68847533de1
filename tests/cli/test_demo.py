import re

import pytest
import soundfile

from edge_bss.cli.commands.demo import SCENE, Truth
from tools.scenes import RATE, voices


def test_the_demo_counts_its_scene_and_can_be_rerun(edge_bss_command, tmp_path):
    printed = edge_bss_command("demo").stdout
    right, seconds = map(int, re.search(r"right in (\d+) of (\d+) seconds", printed).groups())
    assert right >= 0.85 * seconds > 20
    assert printed.count("(wrong)") == seconds - right
    voice, _ = soundfile.read(tmp_path / "edge-bss-demo/voice.wav")
    only_loudspeaker, with_talkers = voice[-3 * RATE :], voice[11 * RATE : 16 * RATE]
    assert only_loudspeaker.std() < with_talkers.std() / 10
    found, true = (re.findall(rf"^{row}.* ([.+#]{{48}})$", printed, re.M) for row in ("person", "truly"))
    assert len(found) == len(true) == 2
    assert all(sum(map(str.__ne__, ours, theirs)) <= 4 for ours, theirs in zip(found, true, strict=True))
    assert edge_bss_command("demo").stdout == printed


def test_the_demo_does_not_replace_other_results(edge_bss_command, tmp_path):
    (tmp_path / "voice.wav").write_text("mine")
    edge_bss_command("demo", "--out", ".", fails=True)
    assert (tmp_path / "voice.wav").read_text() == "mine"


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
def test_the_demo_does_not_replace_another_file_with_its_scene(edge_bss_command, tmp_path, options):
    (tmp_path / SCENE.name).write_text("mine")
    edge_bss_command("demo", "--out", ".", *options, fails=True)
    assert (tmp_path / SCENE.name).read_text() == "mine"


def test_the_demo_does_not_replace_later_results_in_its_folder(edge_bss_command, tmp_path):
    (tmp_path / SCENE.name).write_bytes(SCENE.read_bytes())
    soundfile.write(tmp_path / "voice.wav", [0.0] * RATE, RATE)
    assert "--overwrite" in edge_bss_command("demo", "--out", ".", fails=True).stderr


def test_half_a_second_in_the_window_is_heard():
    truth = Truth(geometry_mm=(), spans_s={"A": (4.0, 6.4), "B": (5.5, 9)}, bearings_deg={})
    assert [truth.heard(time_s) for time_s in (4, 5, 6, 9)] == [[], ["A"], ["A", "B"], ["B"]]


def test_the_scene_and_the_voices_stay_under_3_mb():
    assert sum(path.stat().st_size for path in [SCENE, *voices()]) < 3_000_000
