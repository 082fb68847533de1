"""Finds devices by card id or name, never by index, and works out how to open them. Needs no NumPy."""

import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from edge_bss.audio.capture.cards import (
    CaptureFault,
    Card,
    card_called,
    diagnose,
    find_wrong_firmware,
    list_cards,
    wrong_firmware,
)
from edge_bss.audio.layout import ChannelChoice, Layout
from edge_bss.audio.profiles import ArrayProfile
from edge_bss.dimensions import MAX_REFERENCES, RATE_HZ
from edge_bss.errors import EdgeBssError

_ANY_CHANNELS = 32  # Sound servers, loopbacks and `plug` devices claim this many or more, and take any number.


class Device(NamedTuple):
    number: int  # PortAudio's, which holds for this process only.
    name: str
    inputs: int
    outputs: int
    default_rate: int
    card: Card | None


class Stream(NamedTuple):
    """A device, and the rate and channel count at which to open it."""

    device: Device
    rate: int
    channels: int


def silence_libraries() -> None:
    """ALSA and JACK print a hundred lines at every start, and PortAudio floods when a device vanishes."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)


def match_device(name: str, devices: list[Device], cards: list[Card]) -> tuple[Device | None, Card | None]:
    """The device, and its card, which is known even when the device is not listed."""
    if exact := next((device for device in devices if device.name == name), None):
        return exact, exact.card
    if card := card_called(name, cards):
        subdevice = re.search(r",(?:DEV=)?(\d+)", name)
        address = f"(hw:{card.number},{subdevice[1] if subdevice else ''}"
        return next((device for device in devices if address in device.name), None), card
    # Only a card's name may be given in part: `mic` must not turn into `mic2` while it is unplugged.
    fitting = [card for card in cards if name.lower() in card.name.lower()]
    fitting += [device.card for device in devices if device.card and name.lower() in device.name.lower()]
    if len(set(fitting)) > 1:
        ids = ", ".join(sorted({card.id for card in fitting}))
        raise CaptureFault("failed", f"{name!r} fits several cards. Name one by its id: {ids}.")
    card = fitting[0] if fitting else None
    return next((device for device in devices if card and device.card == card), None), card


class SoundSystem:
    """The devices as they were when this was made: PortAudio never looks again."""

    def __init__(self) -> None:
        os.environ["JACK_NO_START_SERVER"] = "1"
        try:
            import pyaudio
        except ImportError as error:
            raise EdgeBssError(
                "live audio needs PyAudio: run `sudo apt install portaudio19-dev`, then `pip install pyaudio`; "
                "or play a file with --input"
            ) from error
        self._portaudio = pyaudio.PyAudio()
        self._float32 = pyaudio.paFloat32
        self.cards = list_cards()
        self.devices = [self._describe(number) for number in range(self._portaudio.get_device_count())]

    def find_array(self, name: str | None, choice: ChannelChoice) -> tuple[Stream, Layout]:
        profile = choice.array
        device = self.find(name, profile)
        try:
            layout = choice.resolve(None if device.inputs >= _ANY_CHANNELS else device.inputs, repr(device.name))
        except EdgeBssError as error:
            if profile and device.inputs < profile.channels:
                cause = f"{device.name!r} offers {device.inputs} of the {profile.channels} channels of a {profile.name}"
                raise wrong_firmware(profile, cause) from error
            raise CaptureFault("failed", str(error)) from error
        return self.stream(device, layout.channels, (profile and profile.rate) or RATE_HZ), layout

    def find_reference(self, name: str, channels: tuple[int, ...] | None, rate: int) -> tuple[Stream, tuple[int, ...]]:
        """By default its first two channels, since playback is usually stereo."""
        device = self.find(name)
        channels = channels or tuple(range(min(device.inputs, MAX_REFERENCES)))
        if max(channels) >= device.inputs:
            raise CaptureFault("failed", f"{device.name!r} has no channel {max(channels)}. Change capture.reference.")
        count = max(*channels, 1) + 1 if device.inputs >= _ANY_CHANNELS else device.inputs
        return self.stream(device, count, rate), channels

    def find(self, name: str | None, profile: ArrayProfile | None = None) -> Device:
        """The capture device of this name, or with none, the profile's card."""
        inputs = [device for device in self.devices if device.inputs]
        if name:
            found, card = match_device(name, inputs, self.cards)
        else:
            assert profile
            name = profile.card or profile.name
            card = next((card for card in self.cards if card.is_array(profile)), None)
            found = next((device for device in inputs if (card and device.card == card) or device.name == name), None)
        if found is None:
            fault = diagnose(name, card)
            raise (profile and fault.state == "absent" and find_wrong_firmware(profile)) or fault
        return found

    def find_playback(self, name: str, channels: int) -> Stream:
        device, _ = match_device(name, [device for device in self.devices if device.outputs], self.cards)
        if device is None or device.outputs < channels:
            raise CaptureFault("absent", f"there is no free playback device {name!r} with {channels} channel(s)")
        return self.stream(device, channels, RATE_HZ, "output")

    def stream(self, device: Device, channels: int, wanted_rate: int, direction: str = "input") -> Stream:
        """At the wanted rate if the device has it, else at its own."""
        settings = {"device": device.number, "channels": channels, "format": self._float32}
        try:
            self._portaudio.is_format_supported(
                wanted_rate, **{f"{direction}_{key}": value for key, value in settings.items()}
            )
        except ValueError:
            return Stream(device, device.default_rate, channels)
        return Stream(device, wanted_rate, channels)

    def open(self, stream: Stream, block_s: float, callback: Callable[..., Any], direction: str = "input") -> Any:
        """PortAudio opens the card in its widest native format, and converts to and from float32."""
        try:
            return self._portaudio.open(
                rate=stream.rate,
                channels=stream.channels,
                format=self._float32,
                frames_per_buffer=round(block_s * stream.rate),
                stream_callback=callback,
                **{direction: True, f"{direction}_device_index": stream.device.number},
            )
        except OSError as error:
            fault = diagnose(stream.device.name, stream.device.card)
            if fault.state == "absent":
                wanted = f"{stream.channels} channels at {stream.rate} Hz"
                fault = CaptureFault(
                    "failed", f"{stream.device.name!r} refused {wanted} ({error.strerror}). Replug it."
                )
            raise fault from error

    def _describe(self, number: int) -> Device:
        info = self._portaudio.get_device_info_by_index(number)
        card = next((card for card in self.cards if f"(hw:{card.number}," in info["name"]), None)
        rate = round(info["defaultSampleRate"])
        return Device(number, info["name"], info["maxInputChannels"], info["maxOutputChannels"], rate, card)


class Wiring(NamedTuple):
    """The streams to open, and which of their channels to use."""

    array: Stream
    layout: Layout
    reference: Stream | None
    references: tuple[int, ...]  # Of `reference` if there is one, else of the array.


def wire_up(system: SoundSystem, name: str | None, reference_name: str | None, choice: ChannelChoice) -> Wiring:
    if not reference_name:
        array, layout = system.find_array(name, choice)
        return Wiring(array, layout, None, layout.references)
    array, layout = system.find_array(name, replace(choice, references=()))
    return Wiring(array, layout, *system.find_reference(reference_name, choice.references, array.rate))
