"""The passes over a recording, from its first block to the folder of results."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from numbers import Integral
from pathlib import Path

import numpy as np

from edge_bss.api import load_kernels
from edge_bss.audio.files import Recording
from edge_bss.audio.layout import Layout
from edge_bss.destinations import shown
from edge_bss.dimensions import MAX_PEOPLE, RATE_HZ
from edge_bss.errors import EdgeBssError
from edge_bss.meeting import activity, results
from edge_bss.meeting.blocks import Blocks
from edge_bss.meeting.clues import Clues
from edge_bss.meeting.first_pass import FirstPass
from edge_bss.meeting.grouping import group_stints
from edge_bss.meeting.models import Models
from edge_bss.meeting.results import Meeting
from edge_bss.meeting.spool import Spools
from edge_bss.meeting.voices import Voices, write_voices
from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE
from edge_bss.runtime.meetings.seats import Kinship
from edge_bss.runtime.stream.stages import Setup
from edge_bss.wire.thresholds import Thresholds

Progress = Callable[[float], None]  # Is told what share of the work is done.
SWEEPS = 4  # Through the blocks: models and turns, then models and voices.


def check_talkers(talkers: object) -> None:
    is_number = isinstance(talkers, Integral) and not isinstance(talkers, bool)
    if talkers is not None and not (is_number and talkers in range(1, MAX_PEOPLE + 1)):
        raise EdgeBssError(f"talkers must be a whole number from 1 to {MAX_PEOPLE}, not {talkers!r}")


def spooled_bytes(mics: int, duration_s: float) -> float:
    """The audio, the models and the notes."""
    return duration_s * (32_000 * mics + 4500 * mics**2 + 7000)


class Study:
    """Give `first_pass` the whole recording and flush it, and then `finish`."""

    def __init__(self, setup: Setup, thresholds: Thresholds | None, spools: Spools, drafts: Path) -> None:
        later = [keyed.kernel_key(setup.mics) for keyed in (Kinship, Models, Clues, Voices)]
        self._kernels = load_kernels([*FirstPass.kernel_keys(setup), *later, activity.KERNEL_KEY])
        self.first_pass = FirstPass(setup, self._kernels, spools, thresholds)
        self._spools, self._drafts = spools, drafts

    def finish(self, name: str, talkers: int | None, warnings: list[str], progress: Progress) -> Meeting:
        kernels, stints, blocks, done = self._kernels, self.first_pass.notetaker, Blocks(self.first_pass), count(1)

        def tick() -> None:
            progress(next(done) / (SWEEPS * len(blocks)))

        kinship = Kinship(blocks.mics, kernels)
        kinship.live[...] = stints.dependable
        grouped = group_stints(stints, kinship, talkers)
        clues = Clues(blocks, kernels, grouped.owners, stints.stint_seconds)
        models = Models(blocks, kernels, self._spools, grouped.moves)
        speaking = self._spools.new(np.float32, MAX_PEOPLE)
        activity.find_activity(clues.of_blocks(models, tick), clues.present, kernels, speaking)
        activity.carry_to_end(speaking, blocks)
        spans = activity.spans_in(speaking, blocks)
        if grouped.were_too_many:
            warnings = [*warnings, f"more than {MAX_PEOPLE} people seem to speak, so some share a name; split the file"]
        if talkers and len(spans) < talkers:
            warnings = [*warnings, f"only {len(spans)} of the {talkers} talkers could be told apart"]
        meeting = Meeting.of(list(spans.values()), blocks.samples / RATE_HZ, warnings)
        paths = {
            person: results.voice_file(self._drafts, one) for person, one in zip(spans, meeting.talkers, strict=True)
        }
        write_voices(Voices(blocks, kernels, speaking).of_blocks(models, list(spans), tick), paths)
        results.write_texts(self._drafts, meeting, name)
        return meeting


@contextmanager
def studying(
    recording: Recording, layout: Layout, out: Path, overwrite: bool, thresholds: Thresholds | None
) -> Iterator[Study]:
    """The results appear in `out` when the block ends well."""
    if INSTALLED_BUNDLE.is_dir():
        raise EdgeBssError("a board has no kernels for whole recordings; copy the file to a PC, and run this there")
    mics = len(layout.mics)
    setup = Setup(
        mics=mics, references=len(layout.references), rate=recording.rate, channel_numbers=tuple(layout.picked)
    )
    results.check_results_folder(out, overwrite, recording.descriptors)
    with results.drafting(out, overwrite) as drafts, Spools(drafts) as spools:
        needed, free = spooled_bytes(mics, recording.duration_s or 0), shutil.disk_usage(drafts).free
        if needed > free and not recording.is_pipe:  # A pipe's header seldom tells its true length.
            raise EdgeBssError(
                f"this needs {needed / 1e6:.0f} MB while it works, but the disk of {shown(out)} has "
                f"{free / 1e6:.0f} MB free; make room, or choose another {results.OPTION}"
            )
        yield Study(setup, thresholds, spools, drafts)
