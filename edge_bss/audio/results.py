"""Writes what `separate` makes, so that a file under its final name is always whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import numpy as np
import soundfile

from edge_bss.audio.files import shown
from edge_bss.dimensions import RATE_HZ, talker_channels
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.stream.processor import Output

RESULTS = {
    "sources.wav": "a channel for each talker",
    "voice.wav": "all talkers, without echo or steady noise",
    "echo_free.wav": "the mics without the loudspeaker",
    "counts.jsonl": "a record for each second",
}
_SFC_RF64_AUTO_DOWNGRADE = 0x1210  # From sndfile.h.


class ResultWriter:
    def __init__(self, stack: ExitStack, paths: list[Path], mics: int) -> None:
        *audio_paths, counts_path = paths
        self._sounds = [
            stack.enter_context(_create_wav(path, channels))
            for path, channels in zip(audio_paths, (talker_channels(mics), 1, mics), strict=True)
        ]
        self._counts = stack.enter_context(counts_path.open("wb"))

    def write(self, output: Output) -> None:
        for sound, audio in zip(self._sounds, (output.sources, output.voice, output.echo_free), strict=True):
            sound.write(np.stack(tuple(audio.T), axis=1) if audio.ndim > 1 else audio)  # Interleaves fastest.
        self._counts.write(msgspec.json.Encoder().encode_lines(output.records))


@contextmanager
def write_results(folder: Path, mics: int, overwrite: bool) -> Iterator[ResultWriter]:
    """The results appear in `folder` when the block ends well. If it fails, earlier results stay as they were."""
    _check_free(folder, overwrite)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix="unfinished-", dir=folder)
    except OSError as error:
        raise EdgeBssError(f"cannot write to {shown(folder)}: {error.strerror}; choose another --out") from error
    with scratch:
        partials = [Path(scratch.name, f"{name}.partial") for name in RESULTS]
        try:
            with ExitStack() as stack:
                yield ResultWriter(stack, partials, mics)
        except soundfile.LibsndfileError as error:
            raise EdgeBssError(f"writing to {shown(folder)} failed; check that its disk has room") from error
        _check_free(folder, overwrite)  # Another run may have finished meanwhile.
        _move_into_place(partials, folder)


def _create_wav(path: Path, channels: int) -> soundfile.SoundFile:
    """A float WAV that is RF64 only if it ends up past 4 GiB. soundfile has no public name for that switch."""
    sound = soundfile.SoundFile(os.fsencode(path), "w", RATE_HZ, channels, "FLOAT", format="RF64")
    soundfile._snd.sf_command(sound._file, _SFC_RF64_AUTO_DOWNGRADE, soundfile._ffi.NULL, 1)
    return sound


def _check_free(folder: Path, overwrite: bool) -> None:
    if not overwrite and (taken := [name for name in RESULTS if (folder / name).exists()]):
        raise EdgeBssError(f"{shown(folder / taken[0])} exists; choose another --out, or pass --overwrite")


def _move_into_place(partials: list[Path], folder: Path) -> None:
    for partial in partials:
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
    for name in RESULTS:  # All of the old go first, so that the folder never mixes two runs.
        (folder / name).unlink(missing_ok=True)
    for partial in partials:
        partial.replace(folder / partial.stem)
