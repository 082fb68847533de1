import os
import threading

import numpy as np
import pytest
import soundfile

from edge_bss import EdgeBssError
from edge_bss.audio.files import open_recording
from edge_bss.audio.raw import RawFormat

RATE = 8000
AUDIO = np.random.default_rng(0).integers(-9000, 9000, (3 * RATE + 5, 3)).astype(np.float32) / 2**15


def write(path, audio, rate=RATE):
    soundfile.write(path, audio, rate, "PCM_16")
    return path


def read(files, raw=None):
    with open_recording(files, raw) as recording:
        return np.concatenate(list(recording.blocks())), recording.discrepancy()


@pytest.mark.parametrize("missing", [0, 3, 7, RATE // 4])
def test_tracks_are_channels_in_the_order_given_and_lose_no_sample(tmp_path, missing):
    expected = AUDIO.copy()
    expected[len(AUDIO) - missing :, 0] = 0
    files = [
        write(tmp_path / "c.wav", AUDIO[: len(AUDIO) - missing, 0]),
        write(tmp_path / "a.flac", AUDIO[:, 1]),
        write(tmp_path / "b.aiff", AUDIO[:, 2]),
    ]
    audio, discrepancy = read(files)
    np.testing.assert_array_equal(audio, expected)
    assert discrepancy is None


def test_raw_tracks_share_one_description(tmp_path):
    for track in range(3):
        (AUDIO[:, track] * 2**15).astype("<i2").tofile(tmp_path / str(track))
    np.testing.assert_array_equal(read(sorted(tmp_path.iterdir()), RawFormat(RATE, 1, "PCM_16"))[0], AUDIO)


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (AUDIO[:, 1], 16_000, r"odd.wav is at 16000 Hz, but .*a.wav is at 8000"),
        (AUDIO[: 2 * RATE, 1], RATE, r"odd.wav lasts 2.0 s, but .*a.wav lasts 3.0 s"),
        (AUDIO, RATE, r"odd.wav has 3 channels"),
        (AUDIO[:0, 1], RATE, r"odd.wav ends after 0.0 s"),
    ],
)
def test_files_that_are_not_one_recording_are_refused_by_name_on_opening(tmp_path, audio, rate, message):
    files = [write(tmp_path / "a.wav", AUDIO[:, 0]), write(tmp_path / "odd.wav", audio, rate)]
    with pytest.raises(EdgeBssError, match=message), open_recording(files):
        pass


def test_a_track_given_twice_is_refused_under_any_name(tmp_path):
    (tmp_path / "link.wav").symlink_to(write(tmp_path / "a.wav", AUDIO[:, 0]))
    with pytest.raises(EdgeBssError, match=r"link.wav is the same file as .*a.wav"):
        read([tmp_path / "a.wav", tmp_path / "link.wav"])


def test_a_track_whose_header_hid_its_length_is_refused_where_it_ends(tmp_path):
    whole = write(tmp_path / "a.wav", AUDIO[:, 0])
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=(whole.read_bytes()[: 44 + 3 * RATE],)).start()
    with pytest.raises(EdgeBssError, match=r"pipe ends after 1.5 s, but .*a.wav goes on"):
        read([whole, pipe])
