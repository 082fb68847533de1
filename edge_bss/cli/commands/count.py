"""`edge-bss count`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from edge_bss.audio.layout import ChannelChoice
from edge_bss.cli.console import say
from edge_bss.cli.options import (
    RawOptions,
    channel_options,
    files_argument,
    raw_options,
    rule_option,
    set_option,
    thresholds_from,
    window_option,
)
from edge_bss.cli.streaming import open_input, process, processor_for
from edge_bss.cli.views.plot import CountPlot
from edge_bss.cli.views.timeline import print_timeline
from edge_bss.runtime.stream.processor import Output
from edge_bss.wire.thresholds import Rule, Thresholds


@click.command("count", short_help="Count the talkers in a recording, second by second.")
@files_argument
@click.option("--json", "as_json", is_flag=True, help="Print a JSON record for each second.")
@click.option("--plot", type=click.Path(path_type=Path), metavar="PNG", help="Also draw the evidence.")
@channel_options
@raw_options
@rule_option
@window_option
@set_option
def command(
    files: tuple[str, ...],
    as_json: bool,
    plot: Path | None,
    choice: ChannelChoice,
    raw: RawOptions | None,
    rule: Rule | None,
    window_s: int,
    assignments: tuple[str, ...],
) -> None:
    """Count the talkers in FILE, second by second. With - for FILE, read a WAV from standard input.

    Several mono files are the tracks of one recording, in the order given.
    """
    thresholds = thresholds_from(rule, assignments)
    with open_input(files, raw) as recording:
        if plot:
            from edge_bss.cli.views.plot import check_plot_path

            check_plot_path(plot, recording.descriptors)
        layout = choice.resolve(recording.channels, recording.name)
        processor = processor_for(recording, layout, separator=None, window_s=window_s, thresholds=thresholds)
        outputs = process(recording, choice, layout, processor)
        if plot:
            outputs = _plotted(
                outputs, plot, thresholds, title=recording.name if files[1:] else Path(recording.name).name
            )
        records = (record for output in outputs for record in output.records)
        if as_json:
            for record in records:
                say(msgspec.json.encode(record).decode())
        else:
            print_timeline(records, window_s, live=recording.duration_s is None)


def _plotted(outputs: Iterator[Output], path: Path, thresholds: Thresholds, title: str) -> Iterator[Output]:
    plot = CountPlot(thresholds, title)
    for output in outputs:
        plot.add(output)
        yield output
    plot.save(path)
