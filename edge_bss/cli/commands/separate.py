"""`edge-bss separate`."""

import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edge_bss.audio.files import open_recording, shown
from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.results import RESULTS, write_results
from edge_bss.cli.options import (
    channel_options,
    rule_option,
    separator_option,
    set_option,
    thresholds_from,
    window_option,
)
from edge_bss.cli.streaming import process, processor_for
from edge_bss.cli.views.timeline import Tally
from edge_bss.wire.records import Record
from edge_bss.wire.thresholds import Rule, Separator


@click.command("separate", short_help="Cancel the loudspeaker and separate the voices in a recording.")
@click.argument("file")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the results go.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace earlier results in DIR.")
@channel_options
@separator_option
@rule_option
@window_option
@set_option
def command(
    file: str,
    out: Path,
    overwrite: bool,
    choice: ChannelChoice,
    separator: Separator,
    rule: Rule | None,
    window_s: int,
    assignments: tuple[str, ...],
) -> None:
    """Cancel the loudspeaker and separate the voices in FILE. With - for FILE, read a WAV from standard input.

    Writes sources.wav, voice.wav, echo_free.wav and counts.jsonl to DIR.
    """
    thresholds = thresholds_from(rule, assignments)
    tally = Tally()
    separate(file, out, overwrite, choice, tally.add, separator=separator, window_s=window_s, thresholds=thresholds)
    print(f"{tally}\n\n{list_results(out)}")


def separate(
    file: str | Path,
    out: Path,
    overwrite: bool,
    choice: ChannelChoice,
    on_record: Callable[[Record], None],
    **settings: Any,
) -> None:
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))  # So that unfinished files go.
    with open_recording(file) as recording:
        layout = choice.resolve(recording.channels, recording.name)
        with write_results(out, len(layout.mics), overwrite) as results:
            for output in process(recording, choice, layout, processor_for(recording, layout, **settings)):
                results.write(output)
                for record in output.records:
                    on_record(record)


def list_results(out: Path, files: dict[str, str] = RESULTS) -> str:
    paths = [shown(out / name) for name in files]
    width = max(map(len, paths))
    return "\n".join(f"{path:<{width}}  {content}" for path, content in zip(paths, files.values(), strict=True))
