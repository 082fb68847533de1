"""`edge-bss meeting` as a function."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from edge_bss.api import applied, expect, whole_numbers
from edge_bss.audio.files import Files, open_recording, paths_of
from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.profiles import load_profile
from edge_bss.meeting.results import Meeting
from edge_bss.meeting.study import Progress, check_talkers, studying
from edge_bss.runtime.health.monitor import remedies
from edge_bss.wire.thresholds import Thresholds

FIRST_PASS_SHARE = 0.4  # Of the time.


def recording_name(files: Files) -> str:
    first = paths_of(files)[0]
    return "meeting" if first == "-" else Path(first).stem


def analyse_meeting(
    files: Files,
    out: str | Path,
    *,
    talkers: int | None = None,
    array: str | None = None,
    mics: Iterable[int] | None = None,
    references: Iterable[int] | None = None,
    thresholds: Thresholds | Mapping[str, object] | None = None,
    overwrite: bool = False,
    progress: Progress = lambda share: None,
) -> Meeting:
    """Find who spoke when in a recording. Writes `turns.rttm`, `talkers/` and `summary.json`, and returns the summary.

    Args:
        files: The recording's path, or those of its mono tracks in order.
        out: The folder for the results.
        talkers: How many people speak, if that is known: 1 to 12.
        array: The name of the array's profile, or its TOML file.
        mics: The microphones' channels, counted from 0; by default the array's, or all that are not references.
        references: The channels that hold what the loudspeaker plays.
        thresholds: Those that decide who is counted, or a mapping of those that differ from the defaults.
        overwrite: Replace earlier results in `out`.
        progress: Is called with the share of the work that is done, from 0 to 1.
    """
    paths = files if isinstance(files, list | tuple) else [files]
    expect(all(isinstance(path, str | os.PathLike) for path in paths), "files", "a path or a list of paths", files)
    expect(isinstance(out, str | os.PathLike), "out", "a folder's path", out)
    expect(isinstance(array, str | os.PathLike | None), "array", "a profile's name or path", array)
    expect(callable(progress), "progress", "a function of one number", progress)
    check_talkers(talkers)
    choice = ChannelChoice(
        None if array is None else load_profile(str(array)),
        None if mics is None else whole_numbers(mics, "mics"),
        None if references is None else whole_numbers(references, "references"),
    )
    chosen = applied({} if thresholds is None else thresholds, Thresholds())
    with open_recording(files) as recording:
        layout = choice.resolve(recording.channels, recording.name)
        with studying(recording, layout, Path(out), overwrite, chosen) as study:
            warnings: dict[str, None] = {}
            for block in recording.blocks():
                for record in study.first_pass.process(block[:, layout.picked]).records:
                    warnings |= dict.fromkeys(remedies(record, layout.mics))
                    progress(FIRST_PASS_SHARE * min(record.time_s / (recording.duration_s or float("inf")), 1))
            for record in study.first_pass.flush().records:
                warnings |= dict.fromkeys(remedies(record, layout.mics))
            told = [*warnings, *filter(None, [recording.discrepancy()])]
            return study.finish(
                recording_name(files), talkers, told, lambda share: progress(1 - (1 - FIRST_PASS_SHARE) * (1 - share))
            )
