"""The loopback recipe, through real ALSA, on virtual cards. dmix and dsnoop take only a kernel's cards, so the virtual
ones stand in for them too, with their periods."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from edge_bss.packaging.package import DEPLOY
from tools.rig import VirtualSound

RECIPE = (DEPLOY / "loopback/asound.conf").read_text()
USB_DMIX_PERIOD = 1024  # defaults.dmix.period_size, in alsa.conf.
# ALSA's own definition of a Pi's HDMI, with the virtual card at its end. Its softvol needs a kernel's card too.
HDMI = Path("/usr/share/alsa/cards/vc4-hdmi.conf").read_text().replace("<confdir:pcm/hdmi.conf>", "")
HDMI += 'vc4-hdmi.pcm.hdmi.0.slave.!pcm "speaker"'
HDMI_PCM = "vc4-hdmi.pcm.hdmi.0:CARD=0,AES0=4,AES1=130,AES2=0,AES3=1"


def period_of(pcm):
    found = re.search(rf"^pcm\.{pcm} {{[^}}]*period_size (\d+)", RECIPE, re.MULTILINE)
    return int(found[1]) if found else 6000  # ALSA's default of 125 ms.


def play_through_the_recipe(sound, card_default, audio, rate=48000):
    """Returns what the loopback got."""
    loopback = sound.add_loudspeaker("loopback", channels=2, rate=48000, period=period_of("to_loopback"))
    sound.configure(RECIPE)
    sound.configure('pcm.!to_loopback { type empty; slave.pcm "loopback" }')
    arguments = "@args [ CARD DEV ] @args.CARD.type string @args.DEV.type integer"
    sound.configure(f'pcm.hw {{ {arguments} type empty; slave.pcm "speaker" }}')
    sound.configure(f'pcm.sysdefault {{ {arguments} type plug; slave.pcm "{card_default}" }}')
    play = ["aplay", "--quiet", "--file-type=raw", "--format=S16_LE", f"--rate={rate}", f"--channels={audio.shape[1]}"]
    subprocess.run(play, input=audio.tobytes(), env=os.environ | sound.environment, check=True, timeout=60)
    return np.fromfile(loopback.file, np.int16).reshape(-1, 2)


@pytest.fixture
def sound(tmp_path):
    return VirtualSound(tmp_path)


@pytest.fixture
def stereo():
    return np.random.default_rng(0).integers(-9999, 9999, (9600, 2), np.int16)


def add_hdmi(sound):
    """Returns a function that gives the samples in its subframes."""
    card = sound.add_loudspeaker("speaker", channels=2, rate=48000, iec958=1)
    sound.configure(HDMI)
    return lambda: (np.fromfile(card.file, np.uint32) >> 12).astype(np.int16).reshape(-1, 2)


def test_hdmi_and_the_loopback_both_get_what_is_played(sound, stereo):
    heard = add_hdmi(sound)
    copy = play_through_the_recipe(sound, HDMI_PCM, stereo)
    assert np.array_equal(heard()[: len(stereo)], stereo)
    assert np.array_equal(copy[: len(stereo)], stereo)


def test_a_voice_assistants_mono_reaches_both_alike(sound, stereo):
    heard = add_hdmi(sound)
    copy = play_through_the_recipe(sound, HDMI_PCM, stereo[:4410, :1], rate=22050)
    assert copy[:9000].std() > 1000
    assert np.array_equal(heard()[:9000], copy[:9000])


def test_so_does_a_usb_card_behind_its_own_dmix(sound, stereo):
    card = sound.add_loudspeaker("speaker", channels=2, rate=48000, period=USB_DMIX_PERIOD)
    copy = play_through_the_recipe(sound, "speaker", stereo)
    assert card.file.read_bytes().startswith(stereo.tobytes())
    assert np.array_equal(copy[: len(stereo)], stereo)


def test_both_ends_name_a_subdevice_so_that_programs_can_share_them():
    assert re.findall(r'"hw:Loopback,(.*?)"', RECIPE) == ["0,0", "1,0"]


def test_the_reference_comes_at_least_every_25_ms():
    assert period_of("echo_reference") <= 0.025 * 48000
