"""The folder that `meeting` fills. Earlier results stay as they were until the new ones are whole."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from edge_bss.destinations import check_folder, check_not_input, shown, writing
from edge_bss.errors import EdgeBssError
from edge_bss.wire.turns import Interval, shares_of

OPTION = "--out"
TURNS, TALKERS, SUMMARY = "turns.rttm", "talkers", "summary.json"
RESULTS = {
    TURNS: "who spoke when",
    f"{TALKERS}/": "a file for each person, with their voice alone",
    SUMMARY: "each one's talk time and turns",
}
_VOICE_FILES = "person[0-9][0-9].flac"


class Participant(msgspec.Struct, frozen=True):
    name: str  # In `turns.rttm`, and of their file in `talkers/`.
    talk_s: float
    turns: int
    spans_s: list[Interval]


class Meeting(msgspec.Struct, frozen=True):
    """What `summary.json` holds."""

    duration_s: float
    people: int
    talk_s: float  # In which anyone spoke.
    overlap_s: float  # In which two or more did.
    talkers: list[Participant]  # In the order in which they first spoke.
    warnings: list[str]

    @staticmethod
    def of(spans: Sequence[list[Interval]], duration_s: float, warnings: list[str]) -> "Meeting":
        shares = shares_of(dict(enumerate(spans)))
        talkers = [Participant(f"person{one.id + 1:02}", one.talk_s, one.turns, spans[one.id]) for one in shares.people]
        return Meeting(duration_s, len(talkers), shares.talk_s, shares.overlap_s, talkers, warnings)

    def rttm(self, recording: str) -> str:
        """NIST's Rich Transcription Time Marked format, whose fields can hold no space."""
        recording = re.sub(r"[^\w.-]", "_", recording)
        return "".join(
            f"SPEAKER {recording} 1 {start:.3f} {end - start:.3f} <NA> <NA> {name} <NA> <NA>\n"
            for start, end, name in sorted((*span, one.name) for one in self.talkers for span in one.spans_s)
        )


def voice_file(folder: Path, talker: Participant) -> Path:
    return folder / TALKERS / f"{talker.name}.flac"


def write_texts(folder: Path, meeting: Meeting, recording: str) -> None:
    (folder / TURNS).write_bytes(meeting.rttm(recording).encode())
    (folder / SUMMARY).write_bytes(msgspec.json.encode(meeting) + b"\n")


def check_results_folder(folder: Path, overwrite: bool, inputs: Sequence[Path | int] = ()) -> None:
    check_folder(folder, OPTION)
    check_folder(folder / TALKERS, OPTION)
    with writing(folder, OPTION):
        for path in _results_in(folder):
            check_not_input(path, OPTION, inputs)
            if not path.is_file():
                raise EdgeBssError(f"{shown(path)} exists and is not a file; choose another {OPTION}")
            if not overwrite:
                raise EdgeBssError(f"{shown(path)} exists; choose another {OPTION}, or pass --overwrite")


@contextmanager
def drafting(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yields a folder for drafts, which become the results if the block ends well."""
    with writing(folder, OPTION):
        folder.mkdir(parents=True, exist_ok=True)
        drafts = Path(tempfile.mkdtemp(prefix="unfinished-", dir=folder))
        try:
            (drafts / TALKERS).mkdir()
            yield drafts
            for path in _results_in(drafts):
                with path.open("rb+") as file:
                    os.fsync(file.fileno())
        except BaseException:
            shutil.rmtree(drafts, ignore_errors=True)
            raise
    try:
        check_results_folder(folder, overwrite)  # Another run may have finished meanwhile.
        with writing(folder, OPTION):
            (folder / TALKERS).mkdir(exist_ok=True)
            for path in reversed(_results_in(folder)):  # All of the old go first, so that two runs never mix.
                path.unlink()
            for path in _results_in(drafts):
                shutil.move(path, folder / path.relative_to(drafts))
    except EdgeBssError as error:
        raise EdgeBssError(f"{error}. The new results are kept in {shown(drafts)}") from error
    shutil.rmtree(drafts, ignore_errors=True)


def _results_in(folder: Path) -> list[Path]:
    """The summary comes last, and so is there only when all is."""
    paths = [*sorted((folder / TALKERS).glob(_VOICE_FILES)), folder / TURNS, folder / SUMMARY]
    return [path for path in paths if os.path.lexists(path)]
