import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tools.scenes import RATE


def suggested(done):
    [line] = done.stderr.splitlines()
    assert line.isprintable()
    return line.partition("have ffmpeg convert it: ")[2]


def test_the_line_repeats_the_command_with_its_options(edge_bss_command, tmp_path):
    (tmp_path / "a call.m4a").write_bytes(b"\0\0\0\x1cftypM4A " + bytes(999))
    done = edge_bss_command("count", "--mics", "0 1", "a call.m4a", "--json", "--window=2", fails=True)
    assert suggested(done) == (
        "ffmpeg -v error -i 'a call.m4a' -c:a pcm_f32le -f wav - | edge-bss count - --mics '0 1' --json --window=2"
    )


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
@pytest.mark.parametrize("names", [["-it's 10:30 $HOME.m4a"], ["d\n.m4a", "c é.m4a", "b.m4a", "a.m4a"]])
def test_the_line_works(edge_bss_command, tmp_path, names):
    audio = np.random.default_rng(0).normal(0, 0.05, (2 * RATE, 4))
    for name, channels in zip(names, np.split(audio, len(names), axis=1), strict=True):
        soundfile.write(tmp_path / "plain.wav", channels, RATE, "PCM_24")
        subprocess.run(["ffmpeg", "-i", "plain.wav", "-c:a", "alac", f"file:{name}"], cwd=tmp_path, check=True)
    done = edge_bss_command("separate", "--out", "the results", "--outputs", "echo_free", "--", *names, fails=True)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    subprocess.run(["bash", "-c", suggested(done)], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    np.testing.assert_allclose(soundfile.read(tmp_path / "the results/echo_free.wav")[0], audio, atol=0.01)
