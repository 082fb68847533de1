import os
import re
import subprocess
import sys

import numpy as np
import pytest

from tools.rig import Daemon, VirtualSound
from tools.rig.daemon import RUN
from tools.rig.tampering import namespaces_work
from tools.scenes import compose, throughout

needs_namespaces = pytest.mark.skipif(not namespaces_work(), reason="needs unprivileged namespaces")


@pytest.fixture(scope="module")
def talk():
    return compose(throughout(2, 6)).mics


@pytest.fixture
def respeaker(talk):
    return np.column_stack([talk.mean(1), talk, np.zeros(len(talk))])


@pytest.fixture
def sound(tmp_path):
    return VirtualSound(tmp_path / "sound")


@pytest.fixture
def doctor(edge_bss_command, sound, tmp_path):
    (tmp_path / "empty.toml").touch()  # In place of any that this machine has.

    def run(*arguments, fails=False):
        options = ("--seconds", 1, "--config", "empty.toml", *arguments)
        done = edge_bss_command("doctor", *options, fails=fails, env=os.environ | sound.environment)
        assert done.stderr == ""
        return done.stdout

    return run


def test_it_recognises_an_array_and_shows_every_channel(doctor, sound, respeaker):
    sound.add("ArrayUAC10", respeaker)
    said = doctor()
    assert "--array respeaker-usb" in said
    assert re.findall(r"^ +\d  (\w+) ", said, re.MULTILINE) == ["unused", *["mic"] * 4, "reference"]
    assert "The reference is silent" in said
    assert said.endswith("The array is ready.\n")


def test_it_names_a_dead_mic(doctor, sound, talk):
    sound.add("vmic", talk * [1, 0, 1, 1])
    sound.add("loopback", talk[:, :2], rate=48000)
    said = doctor("--device", "vmic", "--reference-device", "loopback", fails=True)
    assert "Problem: channel 1 gives only zeros" in said
    assert "on 'loopback', at 48000 Hz" in said


def test_it_tells_the_faults_of_a_device_apart(doctor, sound, respeaker):
    assert "Problem: absent: No known array" in doctor(fails=True)
    sound.add("ArrayUAC10", respeaker[:, :1])
    assert "Problem: wrong firmware" in doctor(fails=True)
    card = sound.add("ArrayUAC10", respeaker)
    with card.held():
        assert "Problem: busy" in doctor("--array", "respeaker-usb", fails=True)
    card.mark("freeze")
    assert "Problem: stalled" in doctor(fails=True)
    card.mark("denied")
    assert "Problem: no permission" in doctor("--array", "respeaker-usb", fails=True)


def test_it_names_the_mixer_controls_that_mute_the_mics_and_its_commands_unmute_them(doctor, sound, talk):
    card = sound.add("Array", np.column_stack([talk[:, :2], 0 * talk]))
    card.set_mixer(switches=[1, 1, 0, 0, 0, 0], volumes=[54, 54, 0, 0, 0, 0])
    said = doctor(fails=True)
    assert "Problem: the mixer control 'Headset Capture Switch' is off on channels 2-5" in said
    assert "Problem: the mixer control 'Headset Capture Volume' is at its minimum on channels 2-5" in said
    for remedy in re.findall(r"`(amixer .*?)`", said):
        subprocess.run(remedy, shell=True, env=os.environ | sound.environment, check=True, capture_output=True)
    assert list(card.mixer.read_bytes()) == [1] * 6 + [54] * 6


def test_the_mixer_is_not_blamed_for_a_mic_that_it_does_not_mute(doctor, sound, respeaker):
    sound.add("ArrayUAC10", respeaker * [1, 1, 0, 1, 1, 1]).set_mixer([0, 1, 1, 1, 1, 0], [60] * 6)
    said = doctor(fails=True)
    assert "Problem: channel 2 gives only zeros" in said
    assert "mixer" not in said


def test_it_knows_the_2_mic_hat_and_mentions_a_muted_input_that_still_hisses(doctor, sound):
    hiss = np.random.default_rng(0).normal(0, 1e-3, (32000, 2))
    sound.add("seeed2micvoicec", hiss).set_mixer([0, 0], [39, 39])
    said = doctor()
    assert "--array respeaker-hat2" in said
    assert "'Headset Capture Switch' is off on channels 0-1" in said


@needs_namespaces
@pytest.mark.parametrize(
    ("array", "usb_id", "remedy"), [("kinect", "045e:02ad", "kinect-audio-setup"), ("uma-8", "2752:001c", "raw")]
)
def test_it_and_the_daemon_know_an_array_without_its_firmware_by_its_usb_id(array, usb_id, remedy, sound, tmp_path):
    (tmp_path / "empty.toml").touch()
    command = sound.with_usb_device(usb_id, [sys.executable, "-m", "edge_bss", "doctor", "--config=empty.toml"])
    done = subprocess.run(command, env=os.environ | sound.environment, cwd=tmp_path, capture_output=True, text=True)
    assert re.search(f"Problem: wrong firmware: .*{usb_id}.*{remedy}", done.stdout), done
    run = sound.with_usb_device(usb_id, RUN)
    with Daemon(tmp_path, "--array", array, environment=sound.environment, command=run) as daemon:
        capture = daemon.until(lambda: (it := daemon.status()["capture"])["state"] != "starting" and it)
    assert capture["state"] == "wrong_firmware"
    assert remedy in capture["message"]
