"""Array profiles: what each channel of a device carries. The built-in ones are the TOML files in `arrays/`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from edge_bss.dimensions import MAX_RATE_HZ, MIN_RATE_HZ
from edge_bss.errors import EdgeBssError

MAX_CHANNELS = 1024  # libsndfile's limit, and far past any capture device's.

Channel = Annotated[int, msgspec.Meta(ge=0, lt=MAX_CHANNELS)]
UsbId = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-fA-F]{4}:[0-9a-fA-F]{4}\Z")]
Geometry = tuple[tuple[float, ...], ...]

_BUILT_IN = Path(__file__).parent / "arrays"


class ArrayProfile(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One kind of array. Only `channels` and `mics` are required."""

    version: Literal[1] = 1
    name: str = ""
    description: str = ""
    channels: Annotated[int, msgspec.Meta(ge=1, le=MAX_CHANNELS)]
    mics: Annotated[tuple[Channel, ...], msgspec.Meta(min_length=1)]
    references: tuple[Channel, ...] = ()
    geometry_mm: Geometry | None = None  # (x, y) or (x, y, z) of each of `mics`.
    usb_id: UsbId | None = None
    wrong_firmware_usb_id: UsbId | None = None  # What it is on the bus while it does not run `firmware`.
    card: str | None = None  # The ALSA card id.
    rate: Annotated[int, msgspec.Meta(ge=MIN_RATE_HZ, le=MAX_RATE_HZ)] | None = None
    firmware: str | None = None  # What the array must run to deliver these channels.
    rotates: bool = False  # The driver may rotate the channel order each time the device is opened.

    def __post_init__(self) -> None:
        used = self.mics + self.references
        if max(used) >= self.channels:
            raise ValueError(f"there is no channel {max(used)}: {self.channels} channels are 0 to {self.channels - 1}")
        if len(set(used)) < len(used):
            raise ValueError("a channel may appear only once in `mics` and `references`")
        if self.geometry_mm is not None:
            mics = len(self.mics)
            if list(map(len, self.geometry_mm)) not in ([2] * mics, [3] * mics):
                raise ValueError(f"`geometry_mm` needs one [x, y], or one [x, y, z], for each of the {mics} mics")
            if not all(math.isfinite(value) for point in self.geometry_mm for value in point):
                raise ValueError("`geometry_mm` must hold finite numbers")


def built_in_profiles() -> dict[str, ArrayProfile]:
    """Every profile that ships with edge-bss, by name."""
    return {path.stem: _read(path) for path in sorted(_BUILT_IN.glob("*.toml"))}


def load_profile(name_or_file: str) -> ArrayProfile:
    """The built-in profile of that name, or else the one in that TOML file."""
    built_in = built_in_profiles()
    if profile := built_in.get(name_or_file.strip().lower()):
        return profile
    path = Path(name_or_file).expanduser()
    if not path.is_file():
        raise EdgeBssError(
            f"{name_or_file!r} is neither a known array nor a file; "
            f"choose from {', '.join(built_in)}, or give the path of a TOML profile"
        )
    return _read(path)


def _read(path: Path) -> ArrayProfile:
    try:
        table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        table.pop("sample_format", None)  # Profiles of 0.1.0 have it. A card is always opened in its widest format.
        profile = msgspec.convert(table, ArrayProfile)
    except OSError as error:
        raise EdgeBssError(f"cannot read the array profile {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EdgeBssError(f"the array profile {path} is not UTF-8 text; save it as UTF-8") from error
    except msgspec.DecodeError as error:
        keys = ", ".join(ArrayProfile.__struct_fields__)
        raise EdgeBssError(f"the array profile {path} is not valid: {error}; its keys are {keys}") from error
    return msgspec.structs.replace(profile, name=profile.name or path.stem)
