"""Virtual sound cards, which real PyAudio opens as it would a USB array."""

import fcntl
import shlex
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tools.rig.tampering import with_own_mounts


@cache
def _plugin():
    """Returns its folder too, which lasts as long as it is referred to."""
    folder = TemporaryDirectory(prefix="edge-bss-card-")
    library = Path(folder.name) / "virtual_card.so"
    sources = [Path(__file__).with_name(name) for name in ("virtual_card.c", "virtual_mixer.c")]
    subprocess.run(["cc", "-O1", "-shared", "-fPIC", "-DPIC", *sources, "-o", library, "-lasound"], check=True)
    return library, folder


class VirtualCard:
    def __init__(self, name, file, **settings):
        self.name, self.file, self.settings = name, file, settings
        self.mixer = file.with_suffix(".mixer")
        self._away = file.with_suffix(".away")

    def unplug(self):
        self.file.rename(self._away)

    def plug(self):
        self._away.rename(self.file)

    def mark(self, fault, present=True):
        """`freeze` stops the audio without any error; `denied` refuses to open."""
        marker = Path(f"{self.file}.{fault}")
        marker.touch() if present else marker.unlink()

    def set_mixer(self, switches, volumes):
        """Give it a mixer, with a value of each for every channel. It does not act on the audio."""
        self.mixer.write_bytes(bytes([*switches, *volumes]))

    @contextmanager
    def held(self):
        """As by another program. Raises BlockingIOError if the card is open already."""
        with self.file.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield

    def play(self, audio):
        """Loop this. On an open card it takes effect at once, and must be as long as what it replaces."""
        scale, kind = (2**15, "<i2") if self.settings["bits"] == 16 else (2**31, "<i4")
        self.file.touch()
        with self.file.open("r+b") as file:
            file.write(np.clip(np.rint(audio.astype(float) * scale), -scale, scale - 1).astype(kind).tobytes())


class VirtualSound:
    """A machine's sound cards. A process sees them, and no others, if it runs with `environment`."""

    def __init__(self, folder):
        self._folder = Path(folder)
        self._folder.mkdir(exist_ok=True)
        self._cards, self._more = {}, []
        self.environment = {"ALSA_CONFIG_PATH": str(self._folder / "asound.conf")}
        self._write_config()

    def add(self, name, audio, *, rate=16000, bits=16, ppm=0):
        """A capture card that loops `[samples, channels]`. Cards with loops of one length play in step."""
        card = self._add(name, channels=audio.shape[1], rate=rate, bits=bits, ppm=ppm)
        card.file.unlink(missing_ok=True)
        card.play(audio)
        return card

    def add_loudspeaker(self, name, *, channels=1, rate=16000, **settings):
        """A playback card that appends S16 to its `file`. `virtual_card.c` lists the other settings."""
        card = self._add(name, channels=channels, rate=rate, bits=16, playback=1, **settings)
        card.file.touch()
        return card

    def configure(self, text):
        """Add to ALSA's configuration."""
        self._more.append(text)
        self._write_config()

    def with_usb_device(self, usb_id, command):
        """The command, on a machine whose USB bus has this device and no other."""
        device = self._folder / "bus/usb/devices/1-1"
        device.mkdir(parents=True, exist_ok=True)
        for name, number in zip(("idVendor", "idProduct"), usb_id.split(":"), strict=True):
            (device / name).write_text(f"{number}\n")
        return with_own_mounts(f"mount --bind {shlex.quote(str(self._folder / 'bus'))} /sys/bus", command)

    def _add(self, name, **settings):
        self._cards[name] = VirtualCard(name, self._folder / f"{name}.raw", **settings)
        self._write_config()
        return self._cards[name]

    def _write_config(self):
        lines = [f'{kind} {{ lib "{_plugin()[0]}" }}' for kind in ("pcm_type.virtual_card", "ctl_type.virtual_mixer")]
        for name, card in sorted(self._cards.items()):
            settings = "; ".join(f"{key} {value}" for key, value in card.settings.items())
            lines.append(f'pcm.{name} {{ type virtual_card; file "{card.file}"; {settings} }}')
            lines.append(f'ctl.{name} {{ type virtual_mixer; file "{card.mixer}" }}')
        lines += self._more
        # PortAudio 19.6 can abort on an assertion unless the last device that it lists fails to open.
        lines.append('pcm.zz_absent { type empty; slave.pcm "no_such_pcm" }')
        draft = self._folder / "asound.draft"
        draft.write_text("\n".join(lines) + "\n")
        draft.replace(self.environment["ALSA_CONFIG_PATH"])
