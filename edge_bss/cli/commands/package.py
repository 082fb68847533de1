"""`edge-bss package`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from edge_bss.audio.layout import ChannelChoice, format_channels
from edge_bss.audio.profiles import built_in_profiles
from edge_bss.cli.options import channel_options, window_option
from edge_bss.errors import EdgeBssError
from edge_bss.packaging.libraries import RELEASES

if TYPE_CHECKING:
    from edge_bss.packaging.package import Board


@click.command()
@channel_options
@click.option("--device", metavar="NAME", help="The array's card id or a part of its name, if its profile has none.")
@click.option(
    "--os",
    "release",
    type=click.Choice(list(RELEASES), case_sensitive=False),
    required=True,
    help="The board's release: VERSION_CODENAME in its /etc/os-release.",
)
@window_option
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", default=".", help="The folder for the .deb.")
def command(choice: ChannelChoice, device: str | None, release: str, window_s: int, out: Path) -> None:
    """Build the one .deb that a 64-bit Raspberry Pi needs. Run it on a PC."""
    from edge_bss.packaging.package import build_package
    from edge_bss.runtime.machine.bundle import INSTALLED_BUNDLE

    if INSTALLED_BUNDLE.is_dir():
        raise EdgeBssError("a board has no compiler; run `edge-bss package` on a PC, and copy the .deb here")
    board = describe_board(choice, device, release, window_s)
    click.echo(f"Building for {release}. The first time takes a few minutes.", err=True)
    deb = build_package(board, out)
    click.echo(deb)
    click.echo(f"Copy it to the board, and there run: sudo apt install ./{deb.name}", err=True)


def describe_board(choice: ChannelChoice, device: str | None, release: str, window_s: int) -> "Board":
    from edge_bss.packaging.package import CUSTOM_ARRAY_FILE, Board
    from edge_bss.runtime.stream.stages import Setup

    array, built_in = choice.array, built_in_profiles()
    if array is None:
        raise EdgeBssError(f"say which array the board has: --array with {', '.join(built_in)} or a TOML profile")
    if not (device or array.card or array.usb_id):
        raise EdgeBssError(f"the board could not find {array.name}; give its profile a `card`, or pass --device")
    layout = choice.resolve()
    custom = array not in built_in.values()
    capture = {"array": CUSTOM_ARRAY_FILE if custom else array.name}
    capture |= {"device": device} if device else {}
    capture |= {} if choice.mics is None else {"mics": format_channels(choice.mics)}
    capture |= {} if choice.references is None else {"reference": format_channels(choice.references)}
    return Board(
        release=release,
        setup=Setup(mics=len(layout.mics), window_s=window_s, geometry_mm=layout.geometry_mm),
        capture=capture,
        usb_id=array.usb_id,
        card=array.card or device,
        custom_array=msgspec.to_builtins(array) if custom else None,
    )
