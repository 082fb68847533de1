"""`edge-bss meeting`."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click

from edge_bss.audio.files import Files
from edge_bss.audio.layout import ChannelChoice
from edge_bss.cli.console import say, tell, warn
from edge_bss.cli.options import RawOptions, channel_options, files_argument, raw_options, set_option, thresholds_from
from edge_bss.cli.signals import stopping_in_order
from edge_bss.cli.streaming import open_input, process
from edge_bss.cli.views.meeting import describe
from edge_bss.destinations import shown
from edge_bss.dimensions import MAX_PEOPLE
from edge_bss.meeting.interface import recording_name
from edge_bss.meeting.results import RESULTS, Meeting
from edge_bss.meeting.study import Progress, studying
from edge_bss.runtime.health.monitor import remedies
from edge_bss.wire.thresholds import Thresholds


@click.command("meeting", short_help="Find who spoke when in a recording, and give each person a file.")
@files_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the results go.")
@click.option("--talkers", type=click.IntRange(1, MAX_PEOPLE), metavar="N", help="How many people speak, if you know.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace earlier results in DIR.")
@channel_options
@raw_options
@set_option
def command(
    files: tuple[str, ...],
    out: Path,
    talkers: int | None,
    overwrite: bool,
    choice: ChannelChoice,
    raw: RawOptions | None,
    assignments: tuple[str, ...],
) -> None:
    """Find who spoke when in FILE, and separate each person's voice. With - for FILE, read a WAV from standard input.

    Writes turns.rttm, talkers/NAME.flac and summary.json to DIR. Several mono files are the tracks of one recording,
    in the order given.
    """
    meeting = analyse(files, out, overwrite, choice, talkers, raw, thresholds_from(None, assignments))
    say(f"{describe(meeting)}\n\n{list_results(out)}")


def analyse(
    files: Files,
    out: Path,
    overwrite: bool,
    choice: ChannelChoice,
    talkers: int | None = None,
    raw: RawOptions | None = None,
    thresholds: Thresholds | None = None,
) -> Meeting:
    with ExitStack() as stack:
        with open_input(files, raw) as recording:
            layout = choice.resolve(recording.channels, recording.name)
            study = stack.enter_context(studying(recording, layout, out, overwrite, thresholds))
            warnings = dict.fromkeys(
                remedy
                for output in process(recording, choice, layout, study.first_pass)
                for record in output.records
                for remedy in remedies(record, layout.mics)
            )
            told = [*warnings, *filter(None, [recording.discrepancy()])]
            if recording.was_stopped:
                tell("stopped; working on what had arrived")
        with stopping_in_order(None), _progress_bar() as progress:
            meeting = study.finish(recording_name(files), talkers, told, progress)
    for warning in meeting.warnings[len(told) :]:
        warn(warning)
    return meeting


def list_results(out: Path) -> str:
    paths = [shown(f"{out / name}{'/' * name.endswith('/')}") for name in RESULTS]
    width = max(map(len, paths))
    return "\n".join(f"{path:<{width}}  {content}" for path, content in zip(paths, RESULTS.values(), strict=True))


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda share: None
        return
    from edge_bss.cli.views.progress import AudioProgress

    with AudioProgress(1) as bar:
        yield lambda share: bar.update(bar.task_ids[0], completed=share, description="turns and voices")
