"""`edge-bss pair`"""

from pathlib import Path

import click

from edge_bss.cli.daemon_options import config_option, or_system_config, state_dir_option
from edge_bss.daemon.config.address import ADDRESS_FILE, Address
from edge_bss.daemon.config.file import load_config, state_dir_of
from edge_bss.errors import EdgeBssError
from edge_bss.wire.pairing import Pairing


@click.command("pair")
@config_option("The daemon's configuration. By default the system service's.")
@state_dir_option
@click.option("--host", metavar="NAME|IP", help="How the other machine reaches this one. By default HOSTNAME.local.")
@click.option("--read-only", is_flag=True, help="Use the token that can read but not push.")
@click.option(
    "--new-token", "replace", is_flag=True, help="Replace the token first. The old one stops working at once."
)
@click.option("--certificate", is_flag=True, help="Print the certificate instead, for curl or Prometheus to trust.")
def command(
    path: Path | None, state_dir: str | None, host: str | None, read_only: bool, replace: bool, certificate: bool
) -> None:
    """Print the line that lets a host tool in. It holds the token, so keep it as you would a password."""
    # These need a Unix, and `edge-bss --help` imports every command.
    from edge_bss.daemon.http.access import FULL_TOKEN, READ_TOKEN, new_token, parse_token
    from edge_bss.daemon.http.certificate import TLS_FILE, certificate_in, fingerprint_in, network_name

    path = path if state_dir else or_system_config(path)
    folder = state_dir_of(load_config(path, {"state_dir": state_dir}))
    token_file = folder / (READ_TOKEN if read_only else FULL_TOKEN)
    try:
        address = Address.parse((folder / ADDRESS_FILE).read_text())
        pem = None if address.ip.is_loopback else (folder / TLS_FILE).read_bytes()
        fingerprint = fingerprint_in(pem) if pem is not None else None
        # Read even if it is to be replaced, so that nothing but a token ever is.
        token = b"" if replace and not token_file.exists() else parse_token(token_file.read_bytes())
    except PermissionError as error:
        raise EdgeBssError(f"{folder} belongs to the daemon's user; run this with sudo") from error
    except FileNotFoundError as error:
        raise EdgeBssError(
            f"no daemon has run in {folder}; start it first, or give its --state-dir; "
            "if it is running, its disk may be full"
        ) from error
    except ValueError as error:
        raise EdgeBssError(f"a file in {folder} is damaged ({error}); restart the daemon, which renews it") from error

    if pem is None:
        where = f'set listen = "0.0.0.0:{address.port}" in {path}' if path else f"use --listen 0.0.0.0:{address.port}"
        advice = f"The daemon listens on loopback only. For other machines, {where}, restart it, and pair again."
        if certificate:
            raise EdgeBssError(advice)
        board = str(address)
    else:
        advice = "On the other machine, run: edge-bss-host add NAME LINE"
        host = host or (network_name() if address.ip.is_unspecified else str(address.ip))
        host = f"[{host.strip('[]')}]" if host.count(":") > 1 else host
        board = f"{host}:{address.port}"

    fresh = new_token() if replace else None
    line = Pairing(board, (parse_token(fresh) if fresh else token).decode(), fingerprint).line
    try:
        Pairing.parse(line)
    except EdgeBssError as error:
        raise EdgeBssError(f"--host takes a name or an address without a port, not {host!r}") from error
    if fresh:  # Last, so that a refusal locks nobody out.
        _save_token(token_file, fresh)
    if certificate and pem:
        click.echo(certificate_in(pem))
    else:
        click.echo(line)
        click.echo(advice, err=True)


def _save_token(path: Path, token: bytes) -> None:
    from edge_bss.daemon.store.state import write_atomically

    try:
        write_atomically(path, token)
    except OSError as error:
        remedy = "run this with sudo" if isinstance(error, PermissionError) else "free some space, or make it writable"
        raise EdgeBssError(f"cannot save a new token in {path.parent}: {error.strerror}; {remedy}") from error
