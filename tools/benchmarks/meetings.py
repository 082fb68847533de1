"""Scores simulated meetings: `python -m tools.benchmarks.meetings SPEECH`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import soundfile

from edge_bss import analyse_meeting
from edge_bss.dimensions import MAX_MICS
from edge_bss.wire.turns import Floor
from tools.scenes import Scene, sdr_gain_db, turns_right, voices
from tools.scenes.meetings import random_meeting
from tools.scenes.stock import Stock
from tools.streams import process

SECONDS = 120
KINDS = {"2 to 7 people": (range(2, 8), 0.0), "3 or 4, who all change seats": (range(3, 5), 1.0)}


def scores(scene: Scene) -> list[float]:
    records = process(scene.audio, separator=None).records
    live = Floor(talker for record in records for talker in record.talkers).spans()
    with TemporaryDirectory() as name:
        meeting = analyse_meeting(scene.save(Path(name, "meeting.wav")), name)
        alone = np.column_stack([soundfile.read(path)[0] for path in Path(name, "talkers").iterdir()])
    people = scene.talking.any(1).sum()
    return [
        100 * (1 - turns_right(live.values(), scene.talking)),
        100 * (records[-1].people == people),
        100 * (1 - turns_right((talker.spans_s for talker in meeting.talkers), scene.talking)),
        100 * (meeting.people == people),
        sdr_gain_db(alone, scene),
    ]


@click.command()
@click.argument("speech", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--mics", default=[4], multiple=True, show_default=True, type=click.IntRange(1, MAX_MICS))
@click.option("--meetings", default=12, show_default=True, type=click.IntRange(1), help="For each row.")
def main(speech: Path, mics: list[int], meetings: int) -> None:
    """Score simulated meetings of the voices in SPEECH: seven or more files, each of one voice."""
    stock = Stock(voices(speech), [], [], [], [])
    click.echo(
        "| Mics | Meetings | Live: error | Live: `people` right | `meeting`: error | `people` right | `talkers/` |"
    )
    click.echo("|---" * 7 + "|")
    for number in mics:
        for kind, (sizes, moving_odds) in KINDS.items():
            rng = np.random.default_rng([number, len(sizes)])
            made = (
                random_meeting(rng, stock, number, size, SECONDS, moving_odds) for size in np.resize(sizes, meetings)
            )
            means = np.mean([scores(meeting.scene) for meeting in made], 0)
            click.echo("| {} | {} | {:.1f}% | {:.0f}% | {:.1f}% | {:.0f}% | {:.1f} dB |".format(number, kind, *means))


if __name__ == "__main__":
    main()
