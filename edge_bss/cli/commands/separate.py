"""`edge-bss separate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.results import RESULTS, check_results_folder, write_results
from edge_bss.cli.console import say, tell
from edge_bss.cli.options import (
    RawOptions,
    channel_options,
    raw_options,
    rule_option,
    separator_option,
    set_option,
    thresholds_from,
    window_option,
)
from edge_bss.cli.streaming import open_input, process, processor_for
from edge_bss.cli.views.timeline import Tally
from edge_bss.destinations import shown
from edge_bss.dimensions import RATE_HZ
from edge_bss.wire.records import Record
from edge_bss.wire.thresholds import Rule, Separator


@click.command("separate", short_help="Cancel the loudspeaker and separate the voices in a recording.")
@click.argument("file")
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the results go.")
@click.option("--overwrite", "--force", is_flag=True, help="Replace earlier results in DIR.")
@channel_options
@raw_options
@separator_option
@rule_option
@window_option
@set_option
def command(
    file: str,
    out: Path,
    overwrite: bool,
    choice: ChannelChoice,
    raw: RawOptions | None,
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
    settings = {"separator": separator, "window_s": window_s, "thresholds": thresholds}
    written_s = separate(file, out, overwrite, choice, tally.add, raw, **settings)
    say(f"{tally}\n\nWrote {written_s:.1f} s:\n{list_results(out)}")


def separate(
    file: str | Path,
    out: Path,
    overwrite: bool,
    choice: ChannelChoice,
    on_record: Callable[[Record], None],
    raw: RawOptions | None = None,
    **settings: Any,
) -> float:
    """Returns how many seconds it wrote."""
    with open_input(file, raw) as recording:
        check_results_folder(out, overwrite, [recording.descriptor])
        layout = choice.resolve(recording.channels, recording.name)
        with write_results(out, len(layout.mics), overwrite, from_stream=recording.is_pipe) as results:
            for output in process(recording, choice, layout, processor_for(recording, layout, **settings)):
                results.write(output)
                for record in output.records:
                    on_record(record)
        written_s = results.frames / RATE_HZ
        if recording.was_stopped:
            tell(f"stopped; the {written_s:.1f} s that had arrived are kept in {shown(out)}")
    return written_s


def list_results(out: Path, others: dict[str, str] | None = None) -> str:
    files = (others or {}) | RESULTS
    paths = [shown(out / name) for name in files]
    width = max(map(len, paths))
    return "\n".join(f"{path:<{width}}  {content}" for path, content in zip(paths, files.values(), strict=True))
