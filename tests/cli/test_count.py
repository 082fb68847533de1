import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from edge_bss import Record
from edge_bss.cli.views.timeline import print_timeline
from tools.scenes import RATE, circle, compose, counts_right, in_stages, room, throughout


@pytest.fixture(scope="module")
def scene():
    return compose(in_stages([1, 2], 5), snr_db=25)


@pytest.fixture
def wav(scene, tmp_path):
    return scene.save(tmp_path / "scene.wav")


def records(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def warnings(done):
    return [line for line in done.stderr.splitlines() if line.startswith("edge-bss:")]


@pytest.mark.parametrize(
    ("rate", "container", "subtype"),
    [(8000, "WAV", "PCM_16"), (16_000, "WAV", "PCM_U8"), (44_100, "FLAC", "PCM_24"), (192_000, "RF64", "FLOAT")],
)
def test_the_count_is_right_however_the_scene_was_saved(edge_bss_command, scene, tmp_path, rate, container, subtype):
    audio = soxr.resample(scene.mics, RATE, rate)
    soundfile.write(tmp_path / "scene", 0.9 * audio / np.abs(audio).max(), rate, subtype, format=container)
    done = edge_bss_command("count", "scene", "--json")
    assert [(record["time_s"], record["health"]) for record in records(done)] == [(t, "ok") for t in range(3, 11)]
    assert all(counts_right(records(done), scene.talking))
    assert not warnings(done)


def test_standard_input_gives_the_same_records_as_the_file(edge_bss_command, wav):
    piped = edge_bss_command("count", "-", "--json", stdin=wav.read_bytes())
    assert piped.stdout == edge_bss_command("count", wav, "--json").stdout != ""


def test_the_options_reach_the_processor(edge_bss_command, wav):
    done = edge_bss_command("count", wav, "--json", "--rule", "vote", "--set", "noise_power=1")
    assert {record["count"] for record in records(done)} <= {0, 1}
    assert not warnings(done)
    assert (
        "only with --rule pooled" in edge_bss_command("count", wav, "--rule", "vote", "--set", "confidence=0.9").stderr
    )


def test_a_clip_shorter_than_the_window_gets_one_record(edge_bss_command, scene, tmp_path):
    soundfile.write(tmp_path / "clip.wav", scene.mics[: 5 * RATE // 2], RATE)
    assert [(r["time_s"], r["count"]) for r in records(edge_bss_command("count", "clip.wav", "--json"))] == [(2.5, 1)]


def test_the_timeline_and_the_plot(edge_bss_command, wav, tmp_path):
    done = edge_bss_command("count", wav, "--plot", "counts.png")
    assert done.stdout.splitlines()[1].split()[::2] == ["0:03", "1"]
    assert (tmp_path / "counts.png").read_bytes().startswith(b"\x89PNG")


def test_the_timeline_has_a_row_for_each_stretch(capsys):
    seconds = [(3, 0, "ok"), (4, 2, "ok"), (5, 2, "ok"), (3661, None, "no signal on any mic")]
    print_timeline((Record(time_s=t, count=count, votes=[], health=health) for t, count, health in seconds), window_s=3)
    assert capsys.readouterr().out.splitlines() == [
        "    from       to  talkers heard in the last 3 s",
        "    0:03     0:03  0",
        "    0:04     0:05  2  ##",
        " 1:01:01  1:01:01  ?        no signal on any mic",
        "",
        "Usual count while anyone speaks: 2. Share of the time: nobody 25%, 2 talkers 50%, unknown 25%.",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent\n.wav"], "No such file"),
        (["-"], "standard input is empty"),
        (["scene.wav", "--reference", "4"], "no channel 4"),
        (["scene.wav", "--set", "noise=1"], "noise_power"),
        (["scene.wav", "--plot", "absent/counts.png"], "no folder absent"),
        (["scene.wav", "--plot", "scene.wav"], "would replace the input"),
        (["scene.wav", "--plot", "-"], "standard output"),
        (["scene.wav", "--raw", "S16_LE"], "needs all of --raw, --rate and --channels"),
        (["scene.wav", "--raw", "S16_LE", "--rate", "16000", "--channels", "4"], "is not raw"),
    ],
)
def test_bad_input_gets_one_line(edge_bss_command, wav, arguments, message):
    done = edge_bss_command("count", *arguments, fails=True)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert message in done.stderr


def test_a_plot_never_replaces_a_recording(edge_bss_command, scene, tmp_path):
    first, second = (scene.save(tmp_path / name) for name in ("a.flac", "b.flac"))
    assert "not a PNG" in edge_bss_command("count", "--plot", first, second, fails=True).stderr
    assert first.read_bytes() == second.read_bytes()


def test_a_full_standard_output_is_named(wav):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run([sys.executable, "-m", "edge_bss", "count", wav], stdout=full, stderr=subprocess.PIPE)
    [line] = done.stderr.decode().splitlines()
    assert done.returncode == 1
    assert "standard output: No space left" in line


def test_a_wrong_header_costs_nothing_and_gets_a_line(edge_bss_command, wav):
    content = wav.read_bytes()
    wav.write_bytes(content[: -4 * 16 * RATE])
    done = edge_bss_command("count", wav, "--json")
    [warning] = warnings(done)
    assert (records(done)[-1]["time_s"], "the last 4.0 s of the 10.0 s" in warning) == (6, True)

    size_at = content.index(b"data") + 4
    wav.write_bytes(content[:size_at] + (16 * RATE).to_bytes(4, "little") + content[size_at + 4 :])
    assert records(edge_bss_command("count", wav, "--json"))[-1]["time_s"] == 10


@pytest.mark.parametrize(("name", "bits"), [("S16_LE", 16), ("s24_le", 24)])
def test_raw_samples_give_the_same_records_as_a_wav(edge_bss_command, scene, tmp_path, name, bits):
    samples = np.round(scene.mics * 2 ** (bits - 1)).astype("<i2" if bits == 16 else "<i4")
    soundfile.write(tmp_path / "same.wav", samples / 2 ** (bits - 1), RATE, "FLOAT")
    raw = edge_bss_command(
        "count", "-", "--json", "--raw", name, "--rate", RATE, "--channels", 4, stdin=samples.tobytes()
    )
    assert raw.stdout == edge_bss_command("count", "same.wav", "--json").stdout != ""


def test_a_dead_mic_is_explained_once_and_the_count_holds(edge_bss_command, scene, tmp_path):
    soundfile.write(tmp_path / "dead.wav", scene.mics * [1, 1, 0, 1], RATE)
    done = edge_bss_command("count", "dead.wav", "--json")
    assert {record["health"] for record in records(done)} == {"mic 2 dead"}
    assert all(counts_right(records(done), scene.talking))
    [warning] = warnings(done)
    assert "channel 2 gives only zeros" in warning


def test_a_respeaker_recording_says_what_to_pass_and_six_true_mics_do_not(edge_bss_command, tmp_path):
    scene = compose(throughout(1, 8), echo_db=6)
    soundfile.write(tmp_path / "respeaker.wav", np.column_stack([np.roll(scene.images[:, 0], 700), scene.audio]), RATE)
    assert "--array respeaker-usb" in edge_bss_command("count", "respeaker.wav", fails=True).stderr
    done = edge_bss_command("count", "respeaker.wav", "--json", "--array", "respeaker-usb")
    assert (records(done)[-1]["count"], warnings(done)) == (1, [])

    compose(throughout(2, 5), room(1, circle(6, 46))).save(tmp_path / "six.wav")
    assert not warnings(edge_bss_command("count", "six.wav"))


def test_a_live_pipe_shows_progress_and_ctrl_c_ends_it_in_order(wav):
    terminal, stderr = pty.openpty()
    command = [sys.executable, "-m", "edge_bss", "count", "-"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=stderr,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as process:
        audio = wav.read_bytes()
        process.stdin.write(audio[: len(audio) // 2])
        time.sleep(1)  # Long enough to earn a bar.
        process.stdin.write(audio[len(audio) // 2 : -20_000])
        process.stdin.flush()
        shown = b""
        while b"of audio" not in shown:
            shown += os.read(terminal, 4096)
        process.send_signal(signal.SIGINT)
        printed, _ = process.communicate()
    os.close(terminal)
    os.close(stderr)
    assert process.returncode == 0
    assert b"Share of the time" in printed
