"""`edge-bss count`."""

from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from edge_bss.audio.files import open_recording, shown
from edge_bss.audio.layout import ChannelChoice
from edge_bss.cli.options import channel_options, rule_option, set_option, thresholds_from, window_option
from edge_bss.cli.streaming import process, processor_for
from edge_bss.cli.views.timeline import print_timeline
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.stream.processor import Output
from edge_bss.wire.thresholds import Rule, Thresholds


@click.command("count", short_help="Count the talkers in a recording, second by second.")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON record for each second.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), metavar="PNG", help="Also draw the evidence.")
@channel_options
@rule_option
@window_option
@set_option
def command(
    file: str,
    as_json: bool,
    plot: Path | None,
    choice: ChannelChoice,
    rule: Rule | None,
    window_s: int,
    assignments: tuple[str, ...],
) -> None:
    """Count the talkers in FILE, second by second. With - for FILE, read a WAV from standard input."""
    thresholds = thresholds_from(rule, assignments)
    if plot:
        _check_plot_path(plot, file)
    with open_recording(file) as recording:
        layout = choice.resolve(recording.channels, recording.name)
        processor = processor_for(recording, layout, separator=None, window_s=window_s, thresholds=thresholds)
        outputs = process(recording, choice, layout, processor)
        if plot:
            outputs = _plotted(outputs, plot, thresholds, title=Path(recording.name).name)
        records = (record for output in outputs for record in output.records)
        if as_json:
            for record in records:
                print(msgspec.json.encode(record).decode(), flush=True)
        else:
            print_timeline(records, window_s, live=recording.duration_s is None)


def _check_plot_path(plot: Path, file: str) -> None:
    if not plot.parent.is_dir():
        raise EdgeBssError(f"there is no folder {shown(plot.parent)} for the plot; make it, or choose another --plot")
    if plot.resolve() == Path(file).resolve():
        raise EdgeBssError("the plot would replace the recording; give --plot a name of its own, such as counts.png")


def _plotted(outputs: Iterator[Output], path: Path, thresholds: Thresholds, title: str) -> Iterator[Output]:
    from edge_bss.cli.views.plot import CountPlot

    plot = CountPlot(thresholds, title)
    for output in outputs:
        plot.add(output)
        yield output
    plot.save(path)
