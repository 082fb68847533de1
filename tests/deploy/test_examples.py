import os
import re
import shutil
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest

from edge_bss.packaging.package import DEPLOY
from tools.rig import Daemon, VirtualSound, until
from tools.scenes import compose, throughout

EXAMPLES = DEPLOY / "examples"
PIPEWIRE = ("pipewire", "wireplumber", "pipewire-pulse")


def test_prometheus_is_given_no_name_that_only_mdns_resolves():
    targets = re.findall(r'targets: \["(.*):\d+"\]', (EXAMPLES / "prometheus/prometheus.yml").read_text())
    assert targets
    assert not any(target.endswith(".local") for target in targets)


@pytest.mark.skipif(
    not all(map(shutil.which, (*PIPEWIRE, "pactl", "dbus-daemon"))),
    reason="needs PipeWire, which tools/test does not install: it would replace a desktop's sound server",
)
def test_pipewire_plays_through_the_array_and_offers_voice_as_a_microphone(tmp_path):
    sound = VirtualSound(tmp_path / "sound")
    sound.add("CameraB409241", compose(throughout(1, 6)).mics)
    jack = sound.add_loudspeaker("jack", channels=2)
    sound.configure("pcm.pulse { type pulse }")

    def example(name):
        text = (EXAMPLES / "voice-microphone" / name).read_text()
        return text.replace("/run/user/1000", str(tmp_path)).replace("hw:ArrayUAC10", "jack")

    for name, server in (("array-output.conf", "pipewire"), ("microphone.conf", "pipewire-pulse")):
        (folder := tmp_path / f"pipewire/{server}.conf.d").mkdir(parents=True)
        (folder / name).write_text(example(name))
    session = sound.environment | dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"), str(tmp_path))
    session |= {"DBUS_SESSION_BUS_ADDRESS": f"unix:path={tmp_path}/bus", "PATH": os.environ["PATH"]}
    session |= {"DBUS_SYSTEM_BUS_ADDRESS": session["DBUS_SESSION_BUS_ADDRESS"]}

    def pactl(*arguments):
        return subprocess.run(["pactl", *arguments], env=session, capture_output=True, text=True).stdout

    with ExitStack() as stack:

        def start(*command, **options):
            process = stack.enter_context(subprocess.Popen(command, env=session, **options))
            stack.callback(process.kill)
            return process

        start("dbus-daemon", "--session", f"--address={session['DBUS_SESSION_BUS_ADDRESS']}")
        until((tmp_path / "bus").exists, "D-Bus", 30)
        for server in PIPEWIRE:
            start(server)
            until((tmp_path / "pipewire-0").exists, "PipeWire", 30)
        until(lambda: "edge_bss" in pactl("list", "short", "sources"), "the microphone", 30)
        until(lambda: pactl("get-default-sink") == "array_output\n", "the array's output", 30)

        monitor = session | {"PULSE_SOURCE": "@DEFAULT_MONITOR@"}  # As in the user unit.
        daemon = stack.enter_context(Daemon(tmp_path, config=example("config.toml"), environment=monitor))
        noise = np.random.default_rng(0).integers(-9999, 9999, 60 * 16000, np.int16)
        noise.tofile(tmp_path / "noise.raw")
        start("paplay", "--raw", "--rate=16000", "--channels=1", tmp_path / "noise.raw")
        until(lambda: np.fromfile(jack.file, np.int16).any(), "sound at the jack", 30)
        daemon.until(
            lambda: any(it["role"] == "reference" and it["level_dbfs"] > -30 for it in daemon.status()["channels"]),
            "the reference",
            60,
        )
        recorder = start(
            "parecord", "--raw", "--device=edge_bss", "--rate=16000", "--channels=1", stdout=subprocess.PIPE
        )
        until(lambda: np.frombuffer(recorder.stdout.read(32000), np.int16).std() > 30, "the talker's voice", 30)
