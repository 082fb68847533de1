"""`edge-bss demo`."""

import filecmp
import os
import shlex
from pathlib import Path

import click
import msgspec
import soundfile

from edge_bss.audio.layout import ChannelChoice
from edge_bss.audio.profiles import ArrayProfile, Geometry
from edge_bss.cli.commands import meeting
from edge_bss.cli.commands.separate import list_results, separate
from edge_bss.cli.console import say
from edge_bss.cli.views.meeting import describe, strip
from edge_bss.cli.views.timeline import clock, count_cell
from edge_bss.destinations import FLAC, check_file, check_folder, shown, write_file, writing
from edge_bss.dimensions import DEFAULT_WINDOW_S
from edge_bss.errors import EdgeBssError
from edge_bss.meeting.results import TALKERS, check_results_folder
from edge_bss.wire.records import Record, Talker

SCENE = Path(__file__).with_name("demo_scene.flac")
TRUTH = SCENE.with_suffix(".json")

MEETING_FOLDER = "meeting"

_HEARD_AFTER_S = 0.5


class Truth(msgspec.Struct):
    """The scene's channels are these mics, then the reference."""

    geometry_mm: Geometry
    spans_s: dict[str, tuple[float, float]]  # When each talker speaks.
    bearings_deg: dict[str, int]

    def heard(self, time_s: float) -> list[str]:
        """Who spoke in the window that ends then."""
        return [
            name
            for name, (start_s, end_s) in self.spans_s.items()
            if min(end_s, time_s) - max(start_s, time_s - DEFAULT_WINDOW_S) >= _HEARD_AFTER_S
        ]


@click.command("demo", short_help="Count and separate a built-in scene, and compare with the truth.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="edge-bss-demo",
    show_default=True,
    metavar="DIR",
    help="Where the audio goes.",
)
@click.option("--overwrite", is_flag=True, help="Replace results in DIR that are not the demo's own.")
def command(out: Path, overwrite: bool) -> None:
    """Count and separate a built-in scene, in which a loudspeaker plays while two talkers come and go.

    Then find who spoke when in it, as in a meeting.
    """
    copy = out / SCENE.name
    has_copy = _holds_the_scene(copy, overwrite)
    truth = msgspec.json.decode(TRUTH.read_bytes(), type=Truth)
    mics = len(truth.geometry_mm)
    array = ArrayProfile(channels=mics + 1, mics=tuple(range(mics)), references=(mics,), geometry_mm=truth.geometry_mm)
    talkers = " and ".join(f"{name} at {bearing_deg} deg" for name, bearing_deg in truth.bearings_deg.items())
    say(
        f"A simulated room with {mics} microphones. A loudspeaker beside them reads aloud all the time,\n"
        f"6 dB louder than the talkers who come and go: {talkers}. The voices are synthetic.\n"
    )
    minutes = out / MEETING_FOLDER
    replaces_minutes = overwrite or (has_copy and _is_of_the_scene(minutes / TALKERS / "person01.flac"))
    check_results_folder(minutes, replaces_minutes)
    records: list[Record] = []
    separate(
        SCENE,
        out,
        overwrite or (has_copy and _is_of_the_scene(out / "voice.wav")),
        ChannelChoice(array),
        records.append,
    )
    if not has_copy:
        write_file(copy, SCENE.read_bytes(), "--out")

    _compare(records, truth)
    say("\nListen to the input, then to what came out:\n")
    say(list_results(out, {SCENE.name: "the input: the mics, then what the loudspeaker was sent"}))
    found = meeting.analyse(SCENE, minutes, replaces_minutes, ChannelChoice(array))
    say(f"\nTaken as a meeting, and studied as a whole: {describe(found)}")
    for name, span_s in truth.spans_s.items():
        say(f"{f'truly {name}':<8}{clock(span_s[1] - span_s[0]):>9}{'':16}{strip([span_s], found.duration_s)}")
    say(f"\n{meeting.list_results(minutes)}")
    arguments = f"{shlex.quote(str(copy))} --reference {mics}"
    say(f"\nTo count it yourself: edge-bss count {arguments}")
    say(f"To find its turns:    edge-bss meeting {arguments} --out DIR")


def _holds_the_scene(copy: Path, overwrite: bool) -> bool:
    """Refuses a file of that name that is someone else's."""
    check_folder(copy.parent, "--out")
    with writing(copy, "--out"):
        if not copy.exists():
            return False
        if copy.is_file() and filecmp.cmp(copy, SCENE, shallow=False):
            return True
    check_file(copy, "--out", FLAC)
    if not overwrite:
        raise EdgeBssError(f"{shown(copy)} is not this demo's scene; choose another --out, or pass --overwrite")
    return False


def _is_of_the_scene(result: Path) -> bool:
    """The demo's folder may since have been used for another recording, which will not be just as long."""
    try:
        return bool(soundfile.info(os.fsencode(result)).frames == soundfile.info(SCENE).frames)
    except soundfile.LibsndfileError:
        return not result.exists()


def _compare(records: list[Record], truth: Truth) -> None:
    say(f"time  {f'spoke in the last {DEFAULT_WINDOW_S} s':<23}{'counted':<16}channels of sources.wav in use")
    right = 0
    for record in records:
        heard = truth.heard(record.time_s)
        right += record.count == len(heard)
        counted = count_cell(record.count) + (" (wrong)" if record.count != len(heard) else "")
        channels = ", ".join(map(_channel, record.talkers))
        say(f"{clock(record.time_s)}  {len(heard)}  {' and '.join(heard):<20}{counted:<16}{channels}".rstrip())
    say(f"\nThe count was right in {right} of {len(records)} seconds.")


def _channel(talker: Talker) -> str:
    return str(talker.channel) if talker.bearing_deg is None else f"{talker.channel} at {talker.bearing_deg:.0f} deg"
