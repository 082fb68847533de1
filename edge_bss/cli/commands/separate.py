"""`edge-bss separate`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from edge_bss.audio.files import Files
from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.results import RESULTS, check_results_folder, result_names, write_results
from edge_bss.cli.console import say, tell
from edge_bss.cli.options import (
    RawOptions,
    channel_options,
    files_argument,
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
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.stream.stages import OUTPUTS
from edge_bss.wire.records import Record
from edge_bss.wire.thresholds import Rule, Separator


@click.command("separate", short_help="Cancel the loudspeaker and separate the voices in a recording.")
@files_argument
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="Where the results go.")
@click.option(
    "--outputs",
    "typed_outputs",
    default=",".join(OUTPUTS),
    show_default=True,
    metavar="NAMES",
    help="Which audio to make and write.",
)
@click.option("--overwrite", "--force", is_flag=True, help="Replace earlier results in DIR.")
@channel_options
@raw_options
@separator_option
@rule_option
@window_option
@set_option
def command(
    files: tuple[str, ...],
    out: Path,
    typed_outputs: str,
    overwrite: bool,
    choice: ChannelChoice,
    raw: RawOptions | None,
    separator: Separator,
    rule: Rule | None,
    window_s: int,
    assignments: tuple[str, ...],
) -> None:
    """Cancel the loudspeaker and separate the voices in FILE. With - for FILE, read a WAV from standard input.

    Writes sources.wav, voice.wav, echo_free.wav and counts.jsonl to DIR. Several mono files are the tracks of one
    recording, in the order given.
    """
    thresholds = thresholds_from(rule, assignments)
    outputs, tally = _parse_outputs(typed_outputs), Tally()
    settings = {"separator": separator, "window_s": window_s, "thresholds": thresholds}
    written_s = separate(files, out, overwrite, choice, tally.add, raw, outputs, **settings)
    say(f"{tally}\n\nWrote {written_s:.1f} s:\n{list_results(out, outputs=outputs)}")


def _parse_outputs(typed: str) -> list[str]:
    names = [name.removesuffix(".wav") for name in typed.replace(",", " ").split()]
    if not names or not set(names) <= set(OUTPUTS):
        raise EdgeBssError(
            f"--outputs takes one or more of {', '.join(OUTPUTS)}, as in --outputs voice,sources, not {typed!r}; "
            "counts.jsonl is always written"
        )
    return [name for name in OUTPUTS if name in names]


def separate(
    files: Files,
    out: Path,
    overwrite: bool,
    choice: ChannelChoice,
    on_record: Callable[[Record], None],
    raw: RawOptions | None = None,
    outputs: Sequence[str] = OUTPUTS,
    **settings: Any,
) -> float:
    """Returns how many seconds it wrote."""
    with open_input(files, raw) as recording:
        check_results_folder(out, overwrite, recording.descriptors)
        layout = choice.resolve(recording.channels, recording.name)
        with write_results(out, len(layout.mics), overwrite, recording.is_pipe, outputs) as results:
            processor = processor_for(recording, layout, outputs=outputs, **settings)
            for output in process(recording, choice, layout, processor):
                results.write(output)
                for record in output.records:
                    on_record(record)
        written_s = results.frames / RATE_HZ
        if recording.was_stopped:
            tell(f"stopped; the {written_s:.1f} s that had arrived are kept in {shown(out)}")
    return written_s


def list_results(out: Path, others: dict[str, str] | None = None, outputs: Sequence[str] = OUTPUTS) -> str:
    files = (others or {}) | {name: RESULTS[name] for name in result_names(outputs)}
    paths = [shown(out / name) for name in files]
    width = max(map(len, paths))
    return "\n".join(f"{path:<{width}}  {content}" for path, content in zip(paths, files.values(), strict=True))
