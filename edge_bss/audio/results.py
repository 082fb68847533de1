"""Writes what `separate` makes. A file under its final name is always valid, and nothing made of a stream is lost."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from edge_bss.audio.growing_wav import GrowingWav, append
from edge_bss.destinations import check_folder, check_not_input, shown, writing
from edge_bss.dimensions import RATE_HZ, talker_channels
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.stream.processor import Output
from edge_bss.runtime.stream.stages import OUTPUTS

RESULTS = {
    "sources.wav": "a channel for each talker",
    "voice.wav": "all talkers, without echo or steady noise",
    "echo_free.wav": "the mics without the loudspeaker",
    "counts.jsonl": "a record for each second",
}
_COUNTS = "counts.jsonl"
_OPTION = "--out"
_SYNC_FRAMES = 5 * RATE_HZ  # What a power cut may take from a stream.


def result_names(outputs: Sequence[str]) -> list[str]:
    return [*(f"{output}.wav" for output in outputs), _COUNTS]


class ResultWriter:
    """Writes to a folder of drafts inside `folder`. They are valid files, of one length, after every `write`."""

    def __init__(
        self, stack: ExitStack, folder: Path, drafts: Path, mics: int, from_stream: bool, outputs: Sequence[str]
    ) -> None:
        self.frames = 0
        self.failed = False
        self._folder, self._from_stream = folder, from_stream
        self._files = {
            name: stack.enter_context(io.FileIO(_draft(drafts, name), "x")) for name in result_names(outputs)
        }
        channels = {"sources": talker_channels(mics), "voice": 1, "echo_free": mics}
        self._wavs = {output: GrowingWav(self._files[f"{output}.wav"], channels[output]) for output in outputs}
        self._counts_bytes = 0

    def write(self, output: Output) -> None:
        frames = self.frames + max(len(getattr(output, name)) for name in self._wavs)
        lines = msgspec.json.Encoder().encode_lines(output.records)
        for name, wav in self._wavs.items():
            with self._writing(f"{name}.wav"):
                wav.write(getattr(output, name))
                wav.mark_length(frames)
        with self._writing(_COUNTS):
            append(self._files[_COUNTS], lines)
        sync_is_due = frames // _SYNC_FRAMES > self.frames // _SYNC_FRAMES
        self.frames, self._counts_bytes = frames, self._counts_bytes + len(lines)
        if self._from_stream and sync_is_due:
            self.sync()

    def sync(self) -> None:
        for name, file in self._files.items():
            with self._writing(name):
                os.fsync(file.fileno())

    def undo_broken_write(self) -> None:
        """Cutting comes first, since it frees room. Each step may fail on a bad disk, and the others still help."""
        sizes = [*(wav.size(self.frames) for wav in self._wavs.values()), self._counts_bytes]
        for file, size in zip(self._files.values(), sizes, strict=True):
            with suppress(OSError):
                file.truncate(size)
        for wav in self._wavs.values():
            with suppress(OSError):
                wav.mark_length(self.frames)
        with suppress(EdgeBssError):
            self.sync()

    @contextmanager
    def _writing(self, name: str) -> Iterator[None]:
        try:
            with writing(self._folder / name, _OPTION):
                yield
        except EdgeBssError:
            self.failed = True
            raise


def check_results_folder(folder: Path, overwrite: bool, inputs: Sequence[Path | int] = ()) -> None:
    check_folder(folder, _OPTION)
    for path in (folder / name for name in RESULTS):
        check_not_input(path, _OPTION, inputs)
        with writing(path, _OPTION):
            if path.exists() and not path.is_file():
                raise EdgeBssError(f"{shown(path)} exists and is not a file; choose another {_OPTION}")
    if not overwrite and (taken := _taken(folder)):
        raise EdgeBssError(f"{shown(folder / taken[0])} exists; choose another {_OPTION}, or pass --overwrite")


@contextmanager
def write_results(
    folder: Path, mics: int, overwrite: bool, from_stream: bool = False, outputs: Sequence[str] = OUTPUTS
) -> Iterator[ResultWriter]:
    """The results appear in `folder` when the block ends well. If it fails, earlier results stay as they were.

    A stream cannot be run again, so what was made of it is kept even then, and the error says where.
    """
    check_results_folder(folder, overwrite)
    with writing(folder, _OPTION):
        folder.mkdir(parents=True, exist_ok=True)
        drafts = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))
    results = None
    try:
        with ExitStack() as files:
            with writing(folder, _OPTION):
                results = ResultWriter(files, folder, drafts, mics, from_stream, outputs)
            try:
                yield results
                results.sync()
            except BaseException:
                if from_stream:
                    results.undo_broken_write()
                raise
        check_results_folder(folder, overwrite)  # Another run may have finished meanwhile.
        with writing(folder, _OPTION):
            for name in RESULTS:  # All of the old go first, so that the folder never mixes two runs.
                (folder / name).unlink(missing_ok=True)
            _publish(drafts, folder, outputs)
    except BaseException as error:
        if not (from_stream and results and results.frames):
            shutil.rmtree(drafts, ignore_errors=True)
            raise
        # After a refusal the folder stays free, for the run that puts it right.
        place = drafts if _taken(folder) or (isinstance(error, Exception) and not results.failed) else folder
        try:
            _publish(drafts, place, outputs)
        except OSError:
            place = drafts
        kept = f"The first {results.frames / RATE_HZ:.1f} s are kept in {shown(place)}"
        if isinstance(error, Exception) and not isinstance(error, EdgeBssError):
            error.add_note(kept)
            raise
        raise EdgeBssError(f"{error if isinstance(error, EdgeBssError) else 'interrupted'}. {kept}") from error


def _draft(drafts: Path, name: str) -> Path:
    return drafts / f"{name}.partial"


def _taken(folder: Path) -> list[str]:
    return [name for name in RESULTS if os.path.lexists(folder / name)]


def _publish(drafts: Path, folder: Path, outputs: Sequence[str]) -> None:
    for name in result_names(outputs):
        _draft(drafts, name).replace(folder / name)
    if folder != drafts:
        with suppress(OSError):  # Something else, such as a file manager, has put a file there.
            drafts.rmdir()
