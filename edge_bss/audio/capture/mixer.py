"""Finds the ALSA mixer controls that silence an array's microphones. It changes none of them."""

import ctypes
import shlex
from collections.abc import Iterable, Iterator
from ctypes import byref, c_char_p, c_long, c_void_p
from typing import NamedTuple

from edge_bss.audio.capture.cards import load_alsa
from edge_bss.audio.capture.devices import Device
from edge_bss.audio.layout import format_channels

_BOOLEAN, _INTEGER = 1, 2
_KINDS = {"Capture Switch": _BOOLEAN, "Capture Volume": _INTEGER}  # How ALSA requires their names to end.
_RESULTS = {
    "snd_hctl_first_elem": c_void_p,
    "snd_hctl_elem_next": c_void_p,
    "snd_hctl_elem_get_name": c_char_p,
    "snd_ctl_elem_info_get_min": c_long,
    "snd_ctl_elem_value_get_integer": c_long,
}


class _Control(NamedTuple):
    name: str
    number: int  # ALSA's index, among the controls of one name.
    is_switch: bool
    values: list[int]  # One for each channel, or one for all.
    lowest: int

    def silences(self, channel: int) -> bool:
        values = self.values if len(self.values) == 1 else self.values[channel : channel + 1]
        return values == [self.lowest]


def muted_controls(device: Device, channels: Iterable[int]) -> list[str]:
    """A sentence for each capture control that is off or at its minimum on any of these channels."""
    mixer, channels = f"hw:{device.card.id}" if device.card else device.name, sorted(channels)
    return [
        _in_words(mixer, control, muted)
        for control in _capture_controls(mixer)
        if (muted := [channel for channel in channels if control.silences(channel)])
    ]


def _in_words(mixer: str, control: _Control, channels: list[int]) -> str:
    highest = max(control.values)
    level = "on" if control.is_switch else str(highest) if highest > control.lowest else "100%"
    name = f"name={shlex.quote(control.name)}" + (f",index={control.number}" if control.number else "")
    return (
        f"the mixer control {control.name!r} is {'off' if control.is_switch else 'at its minimum'} "
        f"on channel{'s' * (len(channels) > 1)} {format_channels(channels)}; "
        f"run `amixer -D {shlex.quote(mixer)} cset {name} {level}`, and keep that with `sudo alsactl store`"
    )


def _capture_controls(mixer: str) -> Iterator[_Control]:
    alsa, handle = load_alsa(), c_void_p()
    if not alsa or alsa.snd_hctl_open(byref(handle), mixer.encode(), 0) < 0:
        return
    for function, result in _RESULTS.items():
        getattr(alsa, function).restype = result
    try:
        element = alsa.snd_hctl_first_elem(handle) if alsa.snd_hctl_load(handle) >= 0 else None
        while element:
            if control := _read(alsa, c_void_p(element)):
                yield control
            element = alsa.snd_hctl_elem_next(c_void_p(element))
    finally:
        alsa.snd_hctl_close(handle)


def _read(alsa: ctypes.CDLL, element: c_void_p) -> _Control | None:
    name = alsa.snd_hctl_elem_get_name(element).decode(errors="replace")
    kind = next((kind for ending, kind in _KINDS.items() if name.endswith(ending)), None)
    info = ctypes.create_string_buffer(alsa.snd_ctl_elem_info_sizeof())
    value = ctypes.create_string_buffer(alsa.snd_ctl_elem_value_sizeof())
    if not kind or alsa.snd_hctl_elem_info(element, info) < 0 or alsa.snd_ctl_elem_info_get_type(info) != kind:
        return None
    if alsa.snd_hctl_elem_read(element, value) < 0:
        return None
    values = [alsa.snd_ctl_elem_value_get_integer(value, at) for at in range(alsa.snd_ctl_elem_info_get_count(info))]
    lowest = 0 if kind == _BOOLEAN else alsa.snd_ctl_elem_info_get_min(info)
    return _Control(name, alsa.snd_hctl_elem_get_index(element), kind == _BOOLEAN, values, lowest)
