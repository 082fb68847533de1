import io
import os
import struct
import threading
from contextlib import suppress

import numpy as np
import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from edge_bss import EdgeBssError
from edge_bss.audio.files import open_recording

RATE = 8000
AUDIO = np.random.default_rng(0).integers(-100, 100, (20_001, 3)).astype(np.float32) / 128  # Exact in 8 bits.
CONTAINERS = ["WAV", "WAVEX", "RF64", "W64", "AIFF", "CAF", "AU"]
LIST = b"LIST" + struct.pack("<I", 24) + b"INFOICMT" + struct.pack("<I", 12) + b"hello world\0"
ID3 = b"ID3\4\0\0" + bytes([0, 4, 0, 1]) + bytes(range(256)) * 256 + b"!"  # As large as a cover picture.
TRAILERS = {
    "LIST": LIST,
    "id3 chunk": b"id3 " + struct.pack("<I", len(ID3)) + ID3 + b"\0",
    "two chunks": b"cue " + struct.pack("<II", 4, 0) + LIST,
    "ID3v2": ID3,
    "ID3v1": b"TAG" + b"title".ljust(125),
    "APE": b"APETAGEX" + bytes(range(90)),
}


def encoded(container="WAV", subtype="PCM_16", endian="FILE", audio=AUDIO, rate=RATE):
    file = io.BytesIO()
    soundfile.write(file, audio, rate, subtype, endian, container)
    return file.getvalue()


def with_length(wav, data_bytes):
    """The WAV with another length in its header."""
    at = wav.index(b"data") + 4
    riff_bytes = min(data_bytes + at - 4, 2**32 - 1)
    return b"RIFF" + struct.pack("<I", riff_bytes) + wav[8:at] + struct.pack("<I", data_bytes) + wav[at + 4 :]


def read_and_judge(path):
    with open_recording(path) as recording:
        return np.concatenate(list(recording.blocks())), recording.discrepancy()


def read(path):
    """Of a recording that must give no cause for remark."""
    audio, discrepancy = read_and_judge(path)
    assert discrepancy is None
    return audio


def with_stale_header(container, frames, subtype="PCM_16", audio=AUDIO):
    """As a recorder leaves it that last corrected the header after so many frames."""
    whole, early = encoded(container, subtype, audio=audio), encoded(container, subtype, audio=audio[:frames])
    start = len(encoded(container, subtype, audio=audio[:0]))
    return early[:start] + whole[start:]


@pytest.fixture
def as_file(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content)
        return tmp_path / "file"

    return save


@pytest.fixture
def as_pipe(tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)

    def write(content):
        with suppress(BrokenPipeError):
            path.write_bytes(content)

    def start(content):
        threading.Thread(target=write, args=(content,), daemon=True).start()
        return path

    return start


@pytest.fixture(params=["as_file", "as_pipe"])
def delivered(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize(("container", "endian"), [("WAV", "FILE"), ("WAV", "BIG"), ("WAVEX", "FILE")])
def test_every_kind_of_wav_gives_the_same_samples(delivered, container, subtype, endian):
    np.testing.assert_array_equal(read(delivered(encoded(container, subtype, endian))), AUDIO)


@pytest.mark.parametrize(
    ("container", "subtype", "endian"),
    [
        (container, subtype, endian)
        for container in CONTAINERS
        for subtype in ("PCM_S8", "PCM_16", "PCM_24", "FLOAT", "ULAW", "IMA_ADPCM")
        for endian in ("FILE", "LITTLE", "BIG")
        if soundfile.check_format(container, subtype, endian)
    ],
)
def test_every_container_gives_what_libsndfile_reads(as_file, container, subtype, endian):
    path = as_file(encoded(container, subtype, endian, audio=AUDIO[:, :2]))
    np.testing.assert_array_equal(read(path), soundfile.read(path, dtype="float32")[0])


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_comes_through_a_pipe(as_pipe, container):
    np.testing.assert_array_equal(read(as_pipe(encoded(container))), AUDIO)


def test_flac(as_file):
    np.testing.assert_array_equal(read(as_file(encoded("FLAC"))), AUDIO)


def test_arecords_24_bits_in_four_bytes(delivered):
    header = bytearray(encoded(subtype="PCM_32")[:44])
    header[34] = 24
    audio = AUDIO + np.float32(2**-23)
    np.testing.assert_array_equal(read(delivered(header + (audio * 2**23).astype("<i4").tobytes())), audio)


def test_mp3_read_in_blocks_is_the_same_as_read_whole(as_file):
    path = as_file(encoded("MP3", "MPEG_LAYER_III", audio=AUDIO[:, :2] / 4))
    np.testing.assert_allclose(read(path), soundfile.read(path)[0], atol=1e-6)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("data_bytes", [2**31, 2**32 - 1, 0x7FFFF000, 0], ids=["arecord", "ffmpeg", "sox", "zero"])
def test_a_header_written_before_the_length_was_known(delivered, subtype, data_bytes):
    np.testing.assert_array_equal(read(delivered(with_length(encoded(subtype=subtype), data_bytes))), AUDIO)


def test_flac_of_unknown_length(as_file):
    flac = bytearray(encoded("FLAC"))
    flac[22:26] = bytes(4)
    np.testing.assert_array_equal(read(as_file(flac)), AUDIO)


@pytest.mark.parametrize("data_bytes", [2**31, 5 * 2**30 % 2**32], ids=["arecord", "overflowed"])
def test_a_wav_past_4_gib_is_as_long_as_its_file(as_file, data_bytes):
    path = as_file(with_length(encoded(), data_bytes))
    os.truncate(path, 44 + 5 * 2**30)  # Sparse, so it takes no room.
    with open_recording(path) as recording:
        assert recording.duration_s == 5 * 2**30 // 6 / RATE
        np.testing.assert_array_equal(next(recording.blocks()), AUDIO[:RATE])


@pytest.mark.parametrize("frames", [0, RATE, 12_345])
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_header_that_says_too_little(delivered, container, frames):
    audio, discrepancy = read_and_judge(delivered(with_stale_header(container, frames)))
    np.testing.assert_array_equal(audio, AUDIO)
    assert not frames or f"holds 2.5 s, though its header says {frames / RATE:.1f} s" in discrepancy


@pytest.mark.parametrize("after", [b"some text", b"ab c\4\0\0\0", bytes(3000)], ids=["text", "chunk", "zeros"])
def test_samples_that_look_like_metadata_are_audio(delivered, after):
    wav = bytearray(with_stale_header("WAV", RATE))
    wav[44 + 6 * RATE : 44 + 6 * RATE + len(after)] = after
    wav[-6000 : -6000 + len(LIST)] = LIST
    assert len(read_and_judge(delivered(wav))[0]) == len(AUDIO)


@pytest.mark.parametrize("frames", [len(AUDIO), RATE, 0])
@pytest.mark.parametrize("trailer", TRAILERS)
def test_metadata_after_the_samples_is_not_audio(delivered, trailer, frames):
    wav = with_stale_header("WAV", frames) + TRAILERS[trailer]
    np.testing.assert_array_equal(read_and_judge(delivered(wav))[0], AUDIO)


@pytest.mark.parametrize(
    ("container", "subtype", "trailer"),
    [
        ("WAV", "PCM_24", LIST),  # After a byte of padding.
        ("WAV", "PCM_16", b"abcd\2\0\0\0hi"),
        ("WAV", "PCM_16", LIST[:-9]),
        ("WAV", "PCM_16", bytes(500)),
        ("RF64", "PCM_16", LIST),
        ("W64", "PCM_16", bytes(2) + b"\xbc\x94\x5f\x92" + bytes(range(12)) + struct.pack("<Q", 32) + b"summary!"),
        ("AIFF", "PCM_16", b"ID3 " + struct.pack(">I", len(ID3)) + ID3),
        ("CAF", "PCM_16", b"info" + struct.pack(">Q", 4) + bytes(4)),
    ],
    ids=["padded", "unknown", "cut", "zeros", "RF64", "W64", "AIFF", "CAF"],
)
def test_whatever_follows_a_true_header_is_left_alone(delivered, container, subtype, trailer):
    np.testing.assert_array_equal(read(delivered(encoded(container, subtype) + trailer)), AUDIO)


def test_a_second_recording_in_the_same_stream_is_not_passed_over_in_silence(delivered):
    audio, discrepancy = read_and_judge(delivered(2 * encoded()))
    np.testing.assert_array_equal(audio, AUDIO)
    assert "second header" in discrepancy


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_recording_cut_short_gives_what_is_there_and_says_what_is_not(delivered, container):
    audio, discrepancy = read_and_judge(delivered(encoded(container)[: -6 * RATE + 1]))
    np.testing.assert_array_equal(audio, AUDIO[:-RATE])
    assert "the last 1.0 s of the 2.5 s in its header are missing" in discrepancy


@pytest.mark.parametrize(
    ("container", "subtype", "way"),
    [
        ("FLAC", "PCM_16", "as_file"),
        ("MP3", "MPEG_LAYER_III", "as_file"),
        ("WAV", "IMA_ADPCM", "as_file"),
        ("OGG", "VORBIS", "as_file"),
        ("OGG", "VORBIS", "as_pipe"),
        ("OGG", "OPUS", "as_file"),
    ],
)
def test_a_compressed_recording_cut_short(request, tmp_path, container, subtype, way):
    content = encoded(container, subtype, audio=np.tile(AUDIO[:, :2], (3, 1)) / 2)
    (tmp_path / "whole").write_bytes(content)
    whole = read(tmp_path / "whole")
    audio, discrepancy = read_and_judge(request.getfixturevalue(way)(content[: len(content) * 2 // 3]))
    assert len(whole) / 3 < len(audio) < len(whole)
    np.testing.assert_array_equal(audio[:-600], whole[: len(audio) - 600])
    assert "is cut short" in discrepancy


def test_ogg_is_whole_only_with_its_last_page(as_file, as_pipe):
    content = encoded("OGG", "VORBIS", audio=np.tile(AUDIO, (3, 1)))
    assert len(read(as_pipe(content))) == 3 * len(AUDIO)
    assert "its end is missing" in read_and_judge(as_file(content[: content.rindex(b"OggS")]))[1]


def test_flac_whose_header_says_too_little_is_not_passed_over_in_silence(as_file):
    flac = bytearray(encoded("FLAC", audio=np.tile(AUDIO, (3, 1))))
    flac[22:26] = struct.pack(">I", RATE)
    assert "more bytes after the 1.0 s" in read_and_judge(as_file(flac))[1]


@settings(derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(CONTAINERS), st.dictionaries(st.integers(4, 110), st.sampled_from([0, 1, 127, 255]), max_size=4))
def test_a_damaged_header_is_read_or_refused(as_file, container, damage):
    content = bytearray(encoded(container))
    for offset, value in damage.items():
        content[offset] = value
    with suppress(EdgeBssError):
        assert read_and_judge(as_file(content))[0].size <= 4 * len(content)


def test_a_live_sender_is_not_held_up_while_the_reader_is_busy(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    audio = np.tile(AUDIO, (10, 1))
    sender = threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(encoded(audio=audio),), daemon=True)
    sender.start()
    with open_recording(tmp_path / "pipe") as recording:
        sender.join(20)
        assert not sender.is_alive()
        np.testing.assert_array_equal(np.concatenate(list(recording.blocks())), audio)


@pytest.mark.parametrize("name", ["take.raw", "take.mp3", "réunion 会议 [1].WAV", os.fsdecode(b"caf\xe9\n.wav")])
def test_the_name_does_not_matter(tmp_path, name):
    (tmp_path / name).write_bytes(encoded())
    np.testing.assert_array_equal(read(str(tmp_path / name)), AUDIO)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"minutes of the meeting\n" * 50, "not audio"),
        (encoded()[:30], "header is damaged"),
        (encoded(audio=AUDIO[:0]), "holds 0 ms"),
        (encoded(audio=AUDIO[: RATE - 1]), "holds 999 ms.*at least 1 second"),
        (encoded(rate=4000), "4000 Hz; resample"),
        (encoded()[:20_000], "cut short.*holds 415 ms"),
        (
            encoded("FLAC")[:5000] + bytes(99) + encoded("FLAC", audio=np.tile(AUDIO, (3, 1)))[5099:],
            "damaged after 0 s",
        ),
    ],
    ids=["empty", "text", "half a header", "no samples", "short", "rate", "cut", "hole"],
)
def test_a_bad_file_is_refused_with_its_cause(as_file, content, message):
    with pytest.raises(EdgeBssError, match=message):
        read(as_file(content))


def test_flac_from_a_pipe_is_refused(as_pipe):
    with pytest.raises(EdgeBssError, match="send plain WAV"):
        read(as_pipe(encoded("FLAC")))
