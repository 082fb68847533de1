import io

import numpy as np
import pytest
import soundfile

from edge_bss import EdgeBssError, Output
from edge_bss.audio.growing_wav import GrowingWav
from edge_bss.audio.results import RESULTS, write_results

LOUD = Output(np.full((100, 2), 3, np.float32), np.zeros(100, np.float32), np.zeros((100, 2), np.float32))


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_results_appear_at_the_end_as_ordinary_unclipped_wavs(tmp_path):
    with write_results(tmp_path, 2, overwrite=False) as results:
        results.write(LOUD)
        assert names(tmp_path).isdisjoint(RESULTS)
    assert names(tmp_path) == set(RESULTS)
    assert (tmp_path / "sources.wav").read_bytes().startswith(b"RIFF")
    np.testing.assert_array_equal(soundfile.read(tmp_path / "sources.wav")[0], LOUD.sources)


def test_a_failed_run_leaves_the_earlier_results(tmp_path):
    (tmp_path / "voice.wav").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), write_results(tmp_path, 2, overwrite=True) as results:
        results.write(LOUD)
        raise KeyboardInterrupt
    assert names(tmp_path) == {"voice.wav"}
    assert (tmp_path / "voice.wav").read_text() == "earlier"


def test_results_that_appear_meanwhile_are_not_overwritten(tmp_path):
    with pytest.raises(EdgeBssError, match="--overwrite"), write_results(tmp_path, 2, overwrite=False):
        (tmp_path / "voice.wav").write_text("another run's")
    assert (tmp_path / "voice.wav").read_text() == "another run's"


@pytest.mark.parametrize("error", [EdgeBssError("refused"), KeyboardInterrupt()])
def test_a_failed_stream_is_kept_beside_the_earlier_results(tmp_path, error):
    (tmp_path / "voice.wav").write_text("earlier")
    with (
        pytest.raises(EdgeBssError, match=r"are kept in .*unfinished-"),
        write_results(tmp_path, 2, True, True) as results,
    ):
        results.write(LOUD)
        raise error
    assert (tmp_path / "voice.wav").read_text() == "earlier"
    [kept] = tmp_path.glob("unfinished-*")
    assert names(kept) == set(RESULTS)
    np.testing.assert_array_equal(soundfile.read(kept / "sources.wav")[0], LOUD.sources)


def test_a_stream_survives_another_run_taking_its_folder(tmp_path):
    with pytest.raises(EdgeBssError, match="are kept in"), write_results(tmp_path, 2, False, True) as results:
        results.write(LOUD)
        (tmp_path / "voice.wav").write_text("another run's")
    assert soundfile.info(next(tmp_path.glob("unfinished-*/voice.wav"))).frames == 100


@pytest.mark.parametrize(("frames", "container"), [(2**29 - 200, "WAVEX"), (2**29 - 100, "RF64"), (2**32, "RF64")])
def test_a_wav_becomes_rf64_only_past_4_gib(tmp_path, frames, container):
    with io.FileIO(tmp_path / "long.wav", "w") as file:
        wav = GrowingWav(file, 2)
        wav.mark_length(frames)  # Sparse, so it takes no room.
        wav.write(LOUD.sources)
        wav.mark_length(frames + 100)
    info = soundfile.info(tmp_path / "long.wav")
    assert (info.format, info.frames, info.subtype) == (container, frames + 100, "FLOAT")
    np.testing.assert_array_equal(soundfile.read(tmp_path / "long.wav", start=frames)[0], LOUD.sources)
