"""Freely licensed music and sounds out of Debian 12's packages, which are unpacked and not installed."""

import gzip
import io
import re
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import mido

from tools.training.material.synth import Audio, read, render

RECORDING_SECONDS = 60
MIDI_SECONDS = 25


class Source(NamedTuple):
    kind: str
    pattern: str  # a regular expression for the end of a path, which may lead into an archive
    licence: str
    authors: str


# The licences are those in each package's copyright file. Files that may hold a voice are left out.
SOURCES = {
    "openclonk-data": [
        Source("music", r"Music\.ocg/(?!Cavern).*\.ogg", "CC BY 3.0", "K-Pone"),
        Source(
            "sounds",
            r"Sound\.ocg/(?!.*(Skin|Talk|GroupAttack|Fanfare|Trumpet|Die|Hurt)).*\.(ogg|wav)",
            "CC BY 3.0 or CC0",
            "ala, Checkmaty, Ringwaul, Sven2 and the others in its Sound.ocg/authors.txt",
        ),
    ],
    "naev-data": [
        Source(
            "music",
            r"music/(ambient[123]|automat|battlesomething|collective|empire[12]|flf_battle1|intrigue|intro"
            r"|landing_sinister|nebu_battle|sirius1|tension|upbeat|zalek)[\d_]*\.ogg",
            "CC BY 3.0",
            "Nikola Whallon",
        ),
        Source("music", r"music/(ambiphonic|void_sensor)\.ogg", "CC BY 3.0", "Zeropage"),
    ],
    "lomiri-sounds": [
        Source(
            "music",
            r"ringtones/(UBports|Entropy|Mangor.|Time not Lost|sakenointi|Wooden Drive)\.ogg",
            "CC BY 3.0 or 4.0",
            "Mauricio Duarte, TMetso, Amber Forest",
        ),
        Source(
            "sounds",
            r"/(A440|Ede|Sintesis|Sintonia|Noti Karinding|camera_click|camera_focus)\.ogg",
            "CC0, CC BY 3.0 or 4.0",
            "Mauricio Duarte, Wayne Taylor, jdaniel1999, kwahmah_02",
        ),
    ],
    "blobwars-data": [
        Source("music", r"music/(arctic|credits)", "CC BY 3.0", "Sander van Oirschot"),
        Source(
            "sounds",
            r"sound/(gulp|rico1|lava|grenadeBounce|door(Locked|Open|Opened)|blizzard2?|clock|electricity[23]|eat|rain"
            r"|fireCrackle|fireball|floodedTunnel|punch|spike|splat|switch[12]|throw|computer|tankBeam(Fire)?|waterIn)",
            "CC BY 3.0 or public domain",
            "Mike Koenig, Caroline Ford, Amanda, BlastwaveFx.com, OLPC",
        ),
    ],
    "minetest-data": [
        Source("sounds", r"(doors|tnt)/sounds/.*\.ogg", "CC BY 3.0 or CC0", "CGEffex, bennstir, HazMatt and others")
    ],
    "sound-theme-freedesktop": [
        Source("sounds", r"/(bell|complete|trash-empty)\.oga", "CC BY 3.0", "Richard Boulanger and others")
    ],
    "endless-sky-data": [
        Source("sounds", r"sounds/(?!heavy rocket hit|explosion huge).*\.(wav|mp3)", "public domain", "various")
    ],
    "marsshooter-data": [Source("sounds", r"toon/(?!countdown|start|score).*\.wav", "public domain", "various")],
    "freedoom": [Source("music", r"\.wad/D_\w+\.mid", "BSD 3-clause", "Contributors to the Freedoom project")],
}


def recordings(package: str) -> Iterator[tuple[str, str, Audio]]:
    """The kind, name and sound of each of the package's chosen files."""
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(
            ["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", package], cwd=scratch, check=True
        )
        subprocess.run(["dpkg-deb", "-x", next(Path(scratch).glob("*.deb")), scratch], check=True)
        contents = dict(files(Path(scratch)))
    for source in SOURCES[package]:
        chosen = {data: path for path, data in contents.items() if re.search(source.pattern + "$", path)}
        if not chosen:
            raise LookupError(f"{package} has no file like {source.pattern}")
        for data, path in chosen.items():
            words = [package.removesuffix("-data"), Path(path).parent.stem, Path(path).stem]
            name = "_".join(re.sub(r"\W+", "-", word, flags=re.ASCII).strip("-").lower() for word in words)
            yield (
                source.kind,
                name,
                perform(data) if path.endswith(".mid") else read(io.BytesIO(data), RECORDING_SECONDS),
            )


def perform(score: bytes) -> Audio:
    messages = list(mido.MidiFile(file=io.BytesIO(score), clip=True))
    timed = zip(accumulate(message.time for message in messages), messages, strict=True)
    return render(((time, message) for time, message in timed if not message.is_meta), MIDI_SECONDS)


def files(root: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(root.glob("usr/share/**/*")):
        if path.is_symlink() or path.is_dir():
            continue
        name, data = str(path.relative_to(root)), path.read_bytes()
        if path.name == "Sound.ocg":
            yield from clonk_group(name, gzip.decompress(b"\x1f\x8b" + data[2:]))
        elif path.suffix == ".wad":
            yield from doom_scores(name, data)
        else:
            yield name, data


def clonk_group(path: str, group: bytes) -> Iterator[tuple[str, bytes]]:
    """The files in OpenClonk's nested archive: a scrambled header, a table of entries, then their contents."""
    header, entry = 204, struct.Struct("<260s4xii4xi36x")
    contents = header + entry.size * int.from_bytes(bytes(byte ^ 237 for byte in group[37:39]), "big")
    for name, nested, size, offset in entry.iter_unpack(group[header:contents]):
        inner = path + "/" + name.split(b"\0")[0].decode("latin-1")
        data = group[contents + offset : contents + offset + size]
        yield from clonk_group(inner, data) if nested else [(inner, data)]


def doom_scores(path: str, wad: bytes) -> Iterator[tuple[str, bytes]]:
    count, table = struct.unpack_from("<ii", wad, 4)
    for offset, size, name in struct.iter_unpack("<ii8s", wad[table : table + 16 * count]):
        if wad.startswith(b"MThd", offset):
            yield path + "/" + name.rstrip(b"\0").decode() + ".mid", wad[offset : offset + size]
