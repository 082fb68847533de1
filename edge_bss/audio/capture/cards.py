"""What ALSA knows and PortAudio hides: card ids, USB ids, and why a device will not open."""

import ctypes
import errno
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from edge_bss.audio.profiles import ArrayProfile
from edge_bss.errors import EdgeBssError

PROC_ASOUND = Path("/proc/asound")
USB_DEVICES = Path("/sys/bus/usb/devices")
_CAPTURE, _NONBLOCK = 1, 1


class CaptureFault(EdgeBssError):
    """Something about a device that may pass. `state` is what the status calls it."""

    def __init__(self, state: str, message: str) -> None:
        super().__init__(message)
        self.state = state


class Card(NamedTuple):
    number: int
    id: str
    name: str
    usb_id: str | None

    def is_array(self, profile: ArrayProfile) -> bool:
        if self.usb_id and profile.usb_id and self.usb_id == profile.usb_id.lower():
            return True
        return self.id == profile.card


def list_cards() -> list[Card]:
    table = _read(PROC_ASOUND / "cards")
    return [
        Card(int(number), card_id, name.strip(), _read(PROC_ASOUND / f"card{number}/usbid").strip() or None)
        for number, card_id, name in re.findall(r"^\s*(\d+) \[(\S+)\s*\]: .*? - (.*)$", table, re.MULTILINE)
    ]


def card_called(name: str, cards: list[Card]) -> Card | None:
    """By id, alone or as ALSA writes it (`hw:CARD=Array,DEV=0`), or by number (`hw:1`)."""
    hardware = re.fullmatch(r"(?:plug)?hw:(?:CARD=)?([^,]+)(?:,.*)?", name)
    wanted = (hardware[1] if hardware else name).lower()
    return next(
        (card for card in cards if wanted == card.id.lower() or (hardware and wanted == str(card.number))), None
    )


def wrong_firmware(profile: ArrayProfile, cause: str) -> CaptureFault:
    remedy = f"It needs {profile.firmware}" if profile.firmware else "Check its firmware and driver"
    return CaptureFault("wrong_firmware", f"{cause}. {remedy}. edge-bss never flashes anything.")


def find_wrong_firmware(profile: ArrayProfile) -> CaptureFault | None:
    """Is the array plugged in under another id? The bus is asked, since it may then have no sound card at all."""
    plugged_in = (
        f"{_read(device / 'idVendor').strip()}:{_read(device / 'idProduct').strip()}"
        for device in USB_DEVICES.glob("*")
    )
    usb_id = profile.wrong_firmware_usb_id
    if not usb_id or usb_id.lower() not in plugged_in:
        return None
    array = profile.description or profile.name
    return wrong_firmware(profile, f"The {array} is plugged in, but as {usb_id}, which hides its microphones")


def load_alsa() -> ctypes.CDLL | None:
    """Only Linux has it."""
    return ctypes.CDLL("libasound.so.2") if sys.platform == "linux" else None


def diagnose(name: str, card: Card | None) -> CaptureFault:
    """Why a device offers no input. PortAudio lists absent, busy and forbidden ones alike: not at all."""
    error = _open_error(f"hw:{card.number}" if card else name)
    control = Path(f"/dev/snd/controlC{card.number}") if card else None
    if error in (errno.EACCES, errno.EPERM) or (control and control.exists() and not os.access(control, os.W_OK)):
        return CaptureFault(
            "no_permission",
            f"This user may not open {name!r}. Add it to the audio group (`sudo adduser USER audio`) and log in again.",
        )
    if error == errno.EBUSY:
        return CaptureFault(
            "busy",
            f"Another program holds {name!r}, perhaps PipeWire or the edge-bss service. "
            "`sudo fuser -v /dev/snd/*` names it; stop it, or capture through it.",
        )
    return CaptureFault(
        "absent", f"There is no capture device {name!r}. Plug it in, or pick another from `edge-bss doctor`."
    )


def _open_error(pcm_name: str) -> int:
    if not (alsa := load_alsa()):
        return errno.ENODEV
    pcm = ctypes.c_void_p()
    result: int = alsa.snd_pcm_open(ctypes.byref(pcm), pcm_name.encode(), _CAPTURE, _NONBLOCK)
    if result == 0:
        alsa.snd_pcm_close(pcm)
    return -result


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
