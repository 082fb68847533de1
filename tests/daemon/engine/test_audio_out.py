"""Audio out, to readers that come, go and stall."""

import os
import subprocess

import numpy as np
from scipy.signal import correlate

LONG_BLOCKS = "[capture]\nblock_ms = 128\n"  # The tests' machine may be busy.


def likeness(pcm, talk):
    """How well the best quarter of a second of mono S16 matches some stretch of the first mic, from 0 to 1."""
    mic = talk[:, 0].astype(float)
    energies = correlate(mic**2, np.ones(4000), "valid")
    pieces = np.frombuffer(pcm, "<i2")[: len(pcm) // 8000 * 4000].reshape(-1, 4000).astype(float)
    return max((correlate(mic, it, "valid") / np.sqrt(energies * (it @ it) + 1e-9)).max() for it in pieces)


def test_a_fifo_serves_readers_in_turn_and_outlasts_an_unplugging(daemon_on, card, talk, tmp_path):
    with daemon_on("--device", "vmic", config=LONG_BLOCKS + '[output]\npath = "voice"') as daemon:
        daemon.next_record()
        output = daemon.status()["output"]
        assert output["dropped_blocks"] > 0
        assert (output["format"]["rate_hz"], output["format"]["channels"]) == (16000, 1)
        assert "S16 at 16000 Hz" in daemon.log
        with (tmp_path / "voice").open("rb") as reader:
            assert likeness(reader.read(64000), talk) > 0.8
        daemon.next_record()
        with (tmp_path / "voice").open("rb") as reader:
            card.unplug()
            daemon.await_state("absent")
            card.plug()
            assert len(reader.read(96000)) == 96000  # More than the pipe held.


def test_a_reader_of_standard_output_that_stalls_or_dies_costs_no_capture(daemon_on, card):
    config = LONG_BLOCKS + '[output]\nstream = "sources"\nsample_format = "F32"\npath = "-"'
    with daemon_on("--device", "vmic", config=config, stdout=subprocess.PIPE) as daemon:
        daemon.until(lambda: (daemon.status()["output"] or {}).get("dropped_blocks"))
        daemon.next_record()
        held = os.read(daemon.process.stdout.fileno(), 1 << 20)
        assert len(held) % 16 == 0 < len(held)
        assert np.abs(np.frombuffer(held, "<f4")).max() < 1
        daemon.process.stdout.close()
        daemon.next_record()
        capture = daemon.status()["capture"]
        assert (capture["dropped_blocks"], capture["opens"]) == (0, 1)


def test_voice_plays_on_a_device_at_its_own_rate(daemon_on, sound, card, talk):
    loudspeaker = sound.add_loudspeaker("speaker", rate=48000)
    with daemon_on("--device", "vmic", config=LONG_BLOCKS + '[output]\ndevice = "speaker"') as daemon:
        daemon.until(lambda: loudspeaker.file.stat().st_size > 3 * 96000)
        assert daemon.status()["output"]["format"]["rate_hz"] == 48000
    assert likeness(np.fromfile(loudspeaker.file, "<i2")[::3].tobytes(), talk) > 0.8


def test_a_missing_playback_device_is_reported_and_counting_goes_on(daemon_on, card):
    with daemon_on("--device", "vmic", config=LONG_BLOCKS + '[output]\ndevice = "speaker"') as daemon:
        daemon.next_record()
        assert any("'speaker'" in problem for problem in daemon.status()["problems"])
