"""The loopback recipe, through real ALSA, with a file in place of each sound card."""

import os
import subprocess

import numpy as np

from edge_bss.packaging.package import DEPLOY


def test_the_loudspeaker_and_the_loopback_both_get_what_is_played(tmp_path):
    cards = "".join(
        f'pcm.!{name} {{ type file; file "{tmp_path / name}"; slave.pcm {{ type null }} }}\n'
        for name in ("loudspeaker", "to_loopback")
    )
    (tmp_path / "asound.conf").write_text((DEPLOY / "loopback/asound.conf").read_text() + cards)
    stereo = np.random.default_rng(0).integers(-9999, 9999, (4800, 2), np.int16).tobytes()
    subprocess.run(
        ["aplay", "--quiet", "--file-type=raw", "--format=S16_LE", "--rate=48000", "--channels=2"],
        input=stereo,
        env=os.environ | {"ALSA_CONFIG_PATH": str(tmp_path / "asound.conf")},
        check=True,
    )
    assert (tmp_path / "loudspeaker").read_bytes().startswith(stereo)
    assert (tmp_path / "to_loopback").read_bytes().startswith(stereo)
