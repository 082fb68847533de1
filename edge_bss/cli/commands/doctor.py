"""`edge-bss doctor`"""

import os
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from edge_bss.audio.capture.cards import CaptureFault, find_wrong_firmware
from edge_bss.audio.capture.devices import Device, SoundSystem, silence_libraries, wire_up
from edge_bss.audio.capture.mixer import muted_controls
from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.profiles import ArrayProfile, built_in_profiles
from edge_bss.cli.daemon_options import capture_options, config_option, or_system_config
from edge_bss.daemon.config.file import channel_choice, load_config
from edge_bss.daemon.config.model import CaptureConfig
from edge_bss.wire.status import SILENT

_METER_FLOOR_DBFS, _METER_STEP_DB = -100, 5


@click.command("doctor")
@config_option("Check what this configuration listens to. By default the system service's, or else any known array.")
@capture_options
@click.option("--seconds", type=click.IntRange(1, 30), default=4, show_default=True, help="How long to listen.")
def command(path: Path | None, seconds: int, **options: str | None) -> None:
    """List the capture devices, listen to the array, and say what is wrong with it."""
    path = path if options["device"] or options["array"] else or_system_config(path)
    capture = load_config(path, {f"capture.{key}": value for key, value in options.items()}).capture
    silence_libraries()
    system = SoundSystem()
    _list_devices(system)
    try:
        problems = _examine(system, capture, seconds)
    except CaptureFault as fault:
        problems = [f"{fault.state.replace('_', ' ')}: {fault}"]
    click.echo("\n" + ("\n".join(f"Problem: {problem}" for problem in problems) or "The array is ready."))
    sys.stdout.flush()
    os._exit(bool(problems))  # Closing a stream hangs if its device has frozen.


def _list_devices(system: SoundSystem) -> None:
    click.echo("Capture devices:")
    inputs = [device for device in system.devices if device.inputs]
    for device in inputs:
        card = f", card id {device.card.id}" if device.card else ""
        known = f": {profile.description} (--array {profile.name})" if (profile := _recognise(device)) else ""
        click.echo(f"  {device.name!r}, {device.inputs} channel(s){card}{known}")
    for idle in system.cards:
        if all(device.card != idle for device in inputs):
            click.echo(f"  {idle.name!r}, card id {idle.id}: playback only, busy or not permitted")
    if not inputs and not system.cards:
        click.echo("  none")


def _recognise(device: Device) -> ArrayProfile | None:
    profiles = built_in_profiles().values()
    return next((it for it in profiles if device.name == it.card or (device.card and device.card.is_array(it))), None)


def _choose(system: SoundSystem, capture: CaptureConfig) -> ChannelChoice:
    choice = channel_choice(capture)
    if choice.array or (capture.device and choice.mics):
        return choice
    if capture.device:
        return replace(choice, array=_recognise(system.find(capture.device)))
    # By card as well, since a busy array is not among the devices.
    known = [
        profile for profile in built_in_profiles().values() if any(card.is_array(profile) for card in system.cards)
    ]
    known += filter(None, map(_recognise, system.devices))
    if not known:
        absent = CaptureFault("absent", "No known array is plugged in. Plug one in, or name another with --device.")
        raise next(filter(None, map(find_wrong_firmware, built_in_profiles().values())), absent)
    return replace(choice, array=known[0])


def _examine(system: SoundSystem, capture: CaptureConfig, seconds: int) -> list[str]:
    from edge_bss.audio.capture.checkup import check_up

    choice = _choose(system, capture)
    wiring = wire_up(system, capture.device, capture.reference_device, choice)
    array = wiring.array
    known = f" as a {choice.array.name}" if choice.array else ""
    click.echo(f"\nListening to {array.device.name!r}{known}, at {array.rate} Hz, for {seconds} s. Please talk.\n")
    checkup = check_up(system, wiring, choice.array, seconds)
    click.echo(f"  channel  {'role':<11}{'level':<33}health")
    for row, channel in enumerate(checkup.channels):
        if row == array.channels and wiring.reference:
            click.echo(f"  on {wiring.reference.device.name!r}, at {wiring.reference.rate} Hz:")
        meter = "#" * min(20, round((channel.level_dbfs - _METER_FLOOR_DBFS) / _METER_STEP_DB))
        level = f"{channel.level_dbfs:6.1f} dBFS {meter:<20}"
        click.echo(f"  {channel.channel:>7}  {channel.role:<11}{level} {channel.health}".rstrip())
    if not checkup.problems:  # A muted analogue input still hisses, like a quiet room.
        for muted in muted_controls(array.device, wiring.layout.mics):
            click.echo(f"\nIf the levels are no higher when you talk: {muted}.")
    if not wiring.references:
        click.echo("\nThere is no reference, so a loudspeaker would count as a talker. See --reference-device.")
    elif all(channel.health == SILENT for channel in checkup.channels if channel.role == "reference"):
        route = "into that device too" if wiring.reference else "through the array's own output"
        click.echo(f"\nThe reference is silent. That is right if nothing is playing; otherwise, play {route}.")
    return checkup.problems
