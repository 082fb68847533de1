"""The TOML file that `get --toml` writes and `set` reads."""

import json
import re
import tomllib
import unicodedata
from typing import IO, Any, NamedTuple

from edge_bss.errors import EdgeBssError
from edge_bss.wire.pushes import CurrentThresholds, Description
from edge_bss.wire.thresholds import parse_assignments
from firmware_host.text import decoded

FORMAT_VERSION = 1
MAX_FILE_BYTES = 64_000


class ThresholdsFile(NamedTuple):
    changes: dict[str, object]
    board_id: str | None
    revision: int | None

    def revision_on(self, board_id: str) -> int | None:
        """The revision that the file starts from, which means nothing on a board that it was not read from."""
        return self.revision if self.board_id in (None, board_id) else None


def range_text(description: Description) -> str:
    if description.choices:
        return " or ".join(description.choices)
    return f"{description.minimum:g} to {description.maximum:g}"


def format_thresholds(current: CurrentThresholds, board_id: str) -> str:
    lines = [
        "# Edit, then push with `edge-bss-host set FILE`. A threshold that is left out keeps its value.",
        f"version = {FORMAT_VERSION}",
        "# Where these values were read. They stop a push from undoing somebody's later change.",
        f"board_id = {json.dumps(board_id)}",
        f"revision = {current.revision}",
        "",
        "[thresholds]",
    ]
    for name, value in current.thresholds.items():
        description = current.descriptions[name]
        lines += [
            f"# {description.meaning}",
            f"# Range: {range_text(description)}. Default: {description.default}.",
            f"{name} = {json.dumps(value)}",
            "",
        ]
    return "\n".join(lines)


def read_thresholds(stream: IO[bytes], name: str) -> ThresholdsFile:
    """The `[thresholds]` heading is optional. The board judges the names and the values."""
    document = _parse_toml(stream, name)
    version, board_id, revision = (document.pop(key, None) for key in ("version", "board_id", "revision"))
    if version not in (None, FORMAT_VERSION, str(FORMAT_VERSION)):
        raise EdgeBssError(f"{name} has version {version!r}, and this release reads {FORMAT_VERSION}. Upgrade it.")
    if revision is not None and not str(revision).isdecimal():
        raise EdgeBssError(f"{name}: revision must be a whole number, as `get` wrote it, not {revision!r}.")
    table = document.pop("thresholds") if isinstance(document.get("thresholds"), dict) else {}
    entries = [*document.items(), *table.items()]
    for key, value in entries:
        if isinstance(value, dict):
            raise EdgeBssError(f"{name}: [{key}] does not belong in a thresholds file. The only table is [thresholds].")
    if not entries:
        raise EdgeBssError(f"{name} holds no thresholds. `edge-bss-host get --toml` writes a file to start from.")
    changes = parse_assignments(f"{key}={value}" for key, value in entries)
    return ThresholdsFile(changes, None if board_id is None else str(board_id), revision and int(revision))


def _parse_toml(stream: IO[bytes], name: str) -> dict[str, Any]:
    data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise EdgeBssError(f"{name} is over {MAX_FILE_BYTES // 1000} kB, so it is no thresholds file. Check the path.")
    text = decoded(data)  # Only comments can hold a character that a legacy encoding would spoil.
    lines = unicodedata.normalize("NFKC", text).splitlines()  # Pasted no-break spaces become plain ones.
    try:
        return tomllib.loads("\n".join([*lines, ""]))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = f" in {lines[int(place[1]) - 1].strip()[:80]!r}" if place else ""
        raise EdgeBssError(
            f'{name} is not TOML: {error}{line}. Write lines such as noise_power = 0.02 and rule = "vote".'
        ) from None
