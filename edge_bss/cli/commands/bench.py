"""`edge-bss bench`"""

import sys
from pathlib import Path

import click
import msgspec
import numpy as np
import soundfile

from edge_bss.api import load_kernels
from edge_bss.audio.layout import ChannelChoice
from edge_bss.cli.commands.demo import SCENE
from edge_bss.cli.daemon_options import config_option, or_system_config
from edge_bss.cli.options import channel_options
from edge_bss.daemon.config.file import channel_choice, load_config
from edge_bss.dimensions import RATE_HZ
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.processor import kernel_keys
from edge_bss.runtime.stream.stages import Setup
from edge_bss.runtime.stream.timing import HOP_S, SLOW_PATH_S, Timings, time_stages
from edge_bss.wire.thresholds import SEPARATORS, Separator

_BUSY = slice(7 * RATE_HZ, 19 * RATE_HZ)  # Of the demo's scene: the loudspeaker, and one or both talkers.


@click.command("bench", short_help="Find out whether this machine keeps up with an array.")
@channel_options
@click.option("--separator", type=click.Choice(SEPARATORS), help="By default the configuration's, or room.")
@config_option("Take the array from this configuration. By default the system service's, if there is one.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(choice: ChannelChoice, separator: Separator | None, path: Path | None, as_json: bool) -> None:
    """Time each stage on a busy room, and say whether this machine keeps up. It needs no array, and fails if not."""
    import resource  # Windows lacks it, and `edge-bss --help` imports every command.

    setup = _setup(choice, separator, path)
    timings = time_stages(setup, load_kernels(kernel_keys(setup)), busy_room(setup.mics, setup.references))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    if as_json:
        figures = {"mics": setup.mics, "references": setup.references, "separator": setup.separator}
        verdict = {"load": timings.load, "peak_mb": peak_mb, "keeps_up": timings.keeps_up}
        click.echo(msgspec.json.encode(figures | msgspec.to_builtins(timings) | verdict))
    else:
        click.echo(f"{setup.mics} mic(s), {setup.references} reference(s), the {setup.separator} separator\n")
        click.echo(_table(timings))
        click.echo(f"Memory: {peak_mb:.0f} MB at most, in this process.\n\n{verdict_on(timings)}")
    sys.exit(not timings.keeps_up)


def _setup(choice: ChannelChoice, separator: Separator | None, path: Path | None) -> Setup:
    """Channel options stand alone. Without any, the configuration decides, and without that, a common array."""
    chosen = choice != ChannelChoice()
    config = load_config(path if chosen else or_system_config(path), {"processing.separator": separator})
    second_device = None if chosen else config.capture.reference_device
    choice = choice if chosen else channel_choice(config.capture)
    if choice.array or choice.mics:
        layout = (msgspec.structs.replace(choice, references=()) if second_device else choice).resolve()
        mics, references = len(layout.mics), len(layout.references)
    elif chosen or config.capture.device or config.capture.input:
        raise EdgeBssError("say how many microphones to time: --array NAME, or channels, as in --mics 0-3")
    else:
        mics, references = 4, 1
    if second_device:
        references = len(choice.references or (0, 1))
    processing = config.processing
    window_s = int(processing.window_s)
    return Setup(
        mics=mics, references=references, window_s=window_s, separator=processing.separator, outputs=("sources",)
    )


def busy_room(mics: int, references: int) -> Floats:
    """The demo's scene with these channels. A channel that it lacks is a late copy of another, with its own hiss."""
    scene, _ = soundfile.read(SCENE, start=_BUSY.start, stop=_BUSY.stop, dtype="float32")
    heard, played = scene[:, :-1].T, scene[:, -1]
    channels = [np.roll(heard[mic % len(heard)], mic // len(heard)) for mic in range(mics)]
    channels += [np.roll(played, -16 * reference) for reference in range(references)]
    audio: Floats = np.random.default_rng(0).standard_normal((len(scene), len(channels)), np.float32)
    audio *= 1e-4
    audio += np.stack(channels, axis=1)
    return audio


def _table(timings: Timings) -> str:
    lines = []
    for title, stages in (
        (f"Every hop ({1000 * HOP_S:.0f} ms)", timings.fast_path),
        (f"Every second (in {1000 * SLOW_PATH_S:.0f} ms)", timings.slow_path),
    ):
        lines.append(f"{title:26}real-time factor      worst")
        lines += [f"  {name:24}{cost.load:16.4f}{1000 * cost.worst_s:8.2f} ms" for name, cost in stages.items()]
        lines.append("")
    return "\n".join(lines)


def verdict_on(timings: Timings) -> str:
    share = f"it needs {timings.load:.0%} of one core"
    remedy = "Use fewer microphones, or no reference, or a faster board."
    if timings.has_room:
        return f"This machine keeps up: {share}."
    if timings.keeps_up:
        return f"This machine only just keeps up: {share}, and other work or heat may cost it counts. {remedy}"
    return f"This machine does NOT keep up: {share}. {remedy}"
