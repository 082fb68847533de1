"""`edge-bss compile`: a bundle of every kernel for one set of channels."""

from pathlib import Path

import click

from edge_bss.audio.layout import ChannelChoice
from edge_bss.cli.console import say
from edge_bss.cli.options import channel_options, window_option
from edge_bss.compiler.bundle import write_bundle
from edge_bss.compiler.cache import cached_kernels
from edge_bss.compiler.targets import TARGET_NAMES, Target
from edge_bss.destinations import check_folder, shown, writing
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE
from edge_bss.runtime.stream.processor import bundle_keys
from edge_bss.runtime.stream.stages import Setup


@click.command()
@channel_options
@window_option
@click.option("--target", "target_name", type=click.Choice(TARGET_NAMES), default="pc", show_default=True)
@click.option("--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="A new or empty folder.")
def command(choice: ChannelChoice, window_s: int, target_name: str, out: Path) -> None:
    """Compile the kernels for an array into a bundle."""
    if INSTALLED_BUNDLE.is_dir():
        raise EdgeBssError("this board has no compiler; run `edge-bss compile` on a PC")
    check_folder(out, "--out")
    with writing(out, "--out"):
        if out.exists() and any(out.iterdir()):
            raise EdgeBssError(f"{shown(out)} is not empty; remove it or choose another --out")
        if out.exists() and out.samefile("."):  # The bundle takes the folder's place.
            raise EdgeBssError("the bundle cannot replace the current folder; give --out a new one, such as bundle")
    layout = choice.resolve()
    target = Target.named(target_name)
    setup = Setup(mics=len(layout.mics), references=len(layout.references), window_s=window_s)
    kernels = cached_kernels(bundle_keys(setup), target)
    with writing(out, "--out"):
        write_bundle(out.resolve(), kernels, target)
    say(str(out))
