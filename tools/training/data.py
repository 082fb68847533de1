"""The recordings that training draws on, and the tenth of them that it keeps for checking."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from tools.scenes.speech import audio_files
from tools.scenes.stock import Stock

HELD_OUT_EVERY = 10


@dataclass(frozen=True)
class Data:
    speech: tuple[Path, ...]  # Folders of recordings, each of one voice.
    noise: tuple[Path, ...]  # Folders of long recordings in which nobody speaks. Names that begin `music` are music.
    material: Path | None  # A folder that `material.gather` has filled.

    def files(self) -> dict[str, list[Path]]:
        recordings = [path for folder in self.noise for path in audio_files(folder)]
        music, songs, events = (
            audio_files(self.material / name) if self.material else [] for name in ("music", "songs", "sounds")
        )
        return {
            "voices": [path for folder in self.speech for path in audio_files(folder)],
            "music": music + [path for path in recordings if path.name.startswith("music")] * 8,
            "songs": songs,
            "noises": [path for path in recordings if not path.name.startswith("music")],
            "events": events,
        }

    def stock(self, *, held_out: bool) -> Stock:
        def part(paths: list[Path]) -> list[Path]:
            kept_back = set(sorted(set(paths))[HELD_OUT_EVERY // 2 :: HELD_OUT_EVERY])
            return [path for path in paths if (path in kept_back) == held_out] or paths

        files = self.files()
        # There are too few kinds of noise to do without any.
        return Stock(**{kind: paths if kind == "noises" else part(paths) for kind, paths in files.items()})

    def description(self) -> dict[str, dict]:
        """For each kind of recording: its sources by name, and a checksum of the files."""
        described = {}
        for kind, paths in self.files().items():
            paths, digest = sorted(set(paths)), hashlib.sha256()
            for path in paths:
                digest.update(path.read_bytes())
            sources = sorted({path.stem.partition("_")[0] for path in paths})
            described[kind] = {"files": len(paths), "sources": sources, "sha256": digest.hexdigest()}
        return described
