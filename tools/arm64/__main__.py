"""python -m tools.arm64 COMMAND"""

from pathlib import Path

import click

from edge_bss.audio.layout import ChannelChoice
from edge_bss.cli.options import channel_options
from edge_bss.packaging.libraries import RELEASES
from edge_bss.runtime.machine.kernel import KernelKey
from edge_bss.wire.thresholds import SEPARATORS
from tools.arm64 import machine, stream_cost
from tools.benchmarks import scenes


@click.group()
def main() -> None:
    """Run edge-bss under qemu as a Cortex-A53. The arm64 Python is kept in $EDGE_BSS_ARM64, or in your cache."""


@main.command()
def setup() -> None:
    """Fetch the arm64 Python and qemu that `kernel`, `processor`, `agree` and `steps` use (about 750 MB)."""
    machine.set_up()


@main.command()
@click.argument("name")
@click.argument("sizes", nargs=-1)
@click.option("--flag", "flags", multiple=True, help="One more flag for IREE's compiler.")
@click.option("--rows", default=25, help="How many of the costliest places to list.")
def kernel(name: str, sizes: tuple[str, ...], flags: tuple[str, ...], rows: int) -> None:
    """Count one call of the kernel FEATURE.MODULE.FUNCTION, with SIZES such as mics=4, on random positive input."""
    from tools.arm64 import kernel_cost

    pairs = (size.split("=") for size in sizes)
    key = KernelKey.of(name, **{size: int(value) if value.isdigit() else value for size, value in pairs})
    kernel_cost.report(key, flags, rows)


@main.command()
@click.option("--mics", default=4)
@click.option("--references", default=1)
@click.option("--separator", type=click.Choice(SEPARATORS), default="room")
@click.option("--outputs", default="sources", help="Any of sources,voice,echo_free.")
@click.option("--quiet", is_flag=True, help="An empty room, in place of two talkers and a loudspeaker.")
@click.option("--seconds", default=2, help=f"How much audio to count, after {stream_cost.SETTLING_S} s to settle.")
@click.option("--dispatches", default=0, help="How many of the costliest dispatches to list.")
def processor(mics: int, references: int, separator: str, outputs: str, quiet: bool, seconds: int, dispatches: int):
    """Count the whole processor per audio second and per hop, with Python and the FFTs."""
    audio = (scenes.quiet if quiet else scenes.busy)(stream_cost.SETTLING_S + seconds, mics, references)
    cost = stream_cost.measure(audio, mics, separator, tuple(filter(None, outputs.split(","))))
    stream_cost.report(cost, dispatches)


@main.command()
@click.argument("recording", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@channel_options
def agree(recording: Path, choice: ChannelChoice) -> None:
    """Count RECORDING with a Cortex-A53 bundle and no JAX, and compare the records with this PC's."""
    from tools.arm64 import agreement

    agreement.report(recording, choice)


@main.command()
@click.option("--mics", default=4)
@click.option("--references", default=1)
def steps(mics: int, references: int) -> None:
    """Compare one step of each of the processor's kernels on the Cortex-A53 with this PC's, in a busy room."""
    from tools.arm64 import agreement

    agreement.report_kernels(scenes.busy(16, mics, references), mics)


@main.command()
@click.option("--os", "releases", type=click.Choice(list(RELEASES)), multiple=True, help="By default, both.")
def install(releases: tuple[str, ...]) -> None:
    """Build the package, then install, run, upgrade and remove it in an arm64 Debian. Needs root."""
    from tools.arm64 import installation

    for release in releases or RELEASES:
        installation.prove(release)


main()
