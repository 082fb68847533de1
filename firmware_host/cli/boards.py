"""`add`, `list` and `remove`."""

import sys

import click
import msgspec

from edge_bss.errors import EdgeBssError
from edge_bss.wire.pairing import Pairing
from firmware_host.boards import editing_boards, find_board, load_boards, normal_name
from firmware_host.cli.targets import json_option, tell, timeout_option
from firmware_host.client import Client
from firmware_host.errors import Unreachable
from firmware_host.text import decoded, for_terminal

MAX_NAME_LENGTH = 64


def names_a_change(word: str) -> bool:
    """Whether `set` takes this word for a pair or a file, rather than for a board."""
    return "=" in word[1:] or word == "-" or word.lower().endswith(".toml")


def _check_name(name: str, commands: list[str]) -> None:
    if name.startswith("edge-bss://"):
        raise EdgeBssError("The name comes first: `edge-bss-host add NAME PAIRING-LINE`.")
    if not 0 < len(name) <= MAX_NAME_LENGTH or for_terminal(name) != name:
        raise EdgeBssError(f"A name has 1 to {MAX_NAME_LENGTH} characters, and no control characters. Choose another.")
    if name in commands or name.startswith("-") or names_a_change(name):
        raise EdgeBssError(f"{name!r} would be taken for a command, an option, a pair or a file. Choose another name.")


@click.command()
@click.argument("name")
@click.argument("line", metavar="[PAIRING-LINE]", required=False)
@click.option("--replace", is_flag=True, help="Pair a saved name again, as after a new token or a reinstallation.")
@timeout_option
@click.pass_context
def add(context: click.Context, name: str, line: str | None, replace: bool, timeout_s: float) -> None:
    """Save a board under a name.

    PAIRING-LINE is what `edge-bss pair` prints on the board. It holds the token: to keep it out of your shell's
    history, leave it out, and paste it or pipe it in.
    """
    name = normal_name(name)
    group = context.find_root().command
    _check_name(name, list(group.commands) if isinstance(group, click.Group) else [])
    if line is None and sys.stdin.isatty():
        line = click.prompt("Pairing line", hide_input=True, err=True)
    if line is None:
        line = decoded(sys.stdin.buffer.read(4096))
    pairing = Pairing.parse(line)
    try:
        found = f"It answers, and its health is: {Client.paired(pairing, timeout_s=timeout_s).status().health}"
    except Unreachable as error:
        found = f"It could not be checked: {error.args[0]}"
    with editing_boards() as boards:
        if boards.get(name, pairing) != pairing and not replace:
            raise EdgeBssError(f"{name!r} is already saved. Choose another name, or give --replace.")
        boards[name] = pairing
    tell(f"Saved {name} ({pairing.address}). {found}")


@click.command("list")
@json_option
def list_boards(as_json: bool) -> None:
    """List the saved boards, without their tokens."""
    boards = load_boards()
    if as_json:
        for name, pairing in boards.items():
            fields = {"board": name, "url": pairing.url, "fingerprint": pairing.fingerprint}
            click.echo(msgspec.json.encode(fields).decode())
    elif boards:
        from firmware_host.views.tables import show, table

        rows = [(name, pairing.url, (pairing.fingerprint or "-")[:16]) for name, pairing in boards.items()]
        show(table(["board", "address", "pinned certificate"], rows))
    else:
        tell("No board is saved. Use `edge-bss-host add NAME PAIRING-LINE`.")


@click.command()
@click.argument("names", nargs=-1, required=True, metavar="BOARD...")
def remove(names: tuple[str, ...]) -> None:
    """Forget saved boards. The boards themselves do not change."""
    with editing_boards() as boards:
        found = dict.fromkeys(find_board(name, boards) for name in names)
        for name in found:
            del boards[name]
    tell(f"Removed {', '.join(found)}.")
