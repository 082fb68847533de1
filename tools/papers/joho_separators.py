"""What the updates add to the separators a4 and a5: python -m tools.papers.joho_separators [--speech FOLDER]."""

import argparse
from pathlib import Path

import numpy as np

from tools.papers.instantaneous_voices import SETTLED_S, instantaneous_scene
from tools.scenes import compose, room, sdr_gain_db, throughout
from tools.streams import process

STEP_SIZES = {"Defaults": {}, "`mu=0`": {"mu": 0}, "`eta=0`": {"eta": 0}, "Both 0": {"mu": 0, "eta": 0}}
ROOM_SPAN_S = (10, 20)


def in_rooms(rt60s_s, speech, **options):
    return [
        compose(throughout(2, 21), room(seed, rt60_s=rt60_s), seed=seed, speech=speech, **options)
        for seed, rt60_s in enumerate(rt60s_s, 10)
    ]


def gain_db(scene, span_s, separator, thresholds):
    references = scene.references.shape[1]
    output = process(scene.audio, references, separator=separator, thresholds=thresholds, outputs=["sources"])
    return sdr_gain_db(output.sources, scene, span_s)


def print_rows(name, scenes, span_s):
    has_echo = scenes[0].references.size
    for separator in ("a4", "a5") if has_echo else ("a4",):
        cells = [
            f"{np.mean([gain_db(scene, span_s, separator, sizes) for scene in scenes]):.1f}"
            if has_echo or "eta" not in sizes
            else ""
            for sizes in STEP_SIZES.values()
        ]
        print("|", " | ".join([name, f"`{separator}`" if has_echo else "Either", *cells]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.papers.joho_separators", description=__doc__)
    parser.add_argument("--speech", type=Path, help="a folder with one file a voice; by default the synthetic ones")
    speech, usual_s = parser.parse_args().speech, (0.2, 0.3, 0.45, 0.6)
    print("| Two talkers | Separator |", " | ".join(STEP_SIZES), "|\n" + "|---" * (2 + len(STEP_SIZES)) + "|")
    print_rows("RT60 0.12 s", in_rooms([0.12] * 4, speech), ROOM_SPAN_S)
    print_rows("RT60 0.2 to 0.6 s", in_rooms(usual_s, speech), ROOM_SPAN_S)
    print_rows("The same, under a loudspeaker 6 dB louder", in_rooms(usual_s, speech, echo_db=6), ROOM_SPAN_S)
    instantaneous = [instantaneous_scene(seconds=31, seed=seed) for seed in range(10, 16)]
    print_rows("Instantaneous, with a known third voice", instantaneous, SETTLED_S)


if __name__ == "__main__":
    main()
