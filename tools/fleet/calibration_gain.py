"""What calibration gains for each rule in simulated rooms: `python -m tools.fleet.calibration_gain --speech FOLDER`.

Each room is calibrated as `edge-bss-host calibrate` does it, and the outcome is then judged on a fresh meeting in
the same room, with the voices drawn anew and the talkers in other seats.
"""

from dataclasses import replace

import click
import numpy as np

from edge_bss import Processor, Thresholds
from edge_bss.cli.calibration_worker import load_rule
from edge_bss.daemon.calibration.fit import Job, Stretch, calibrate, confusion
from edge_bss.dimensions import DEFAULT_WINDOW_S
from edge_bss.wire.calibration import accuracy
from edge_bss.wire.thresholds import RULES
from tools.scenes import compose, in_stages, room, voices
from tools.scenes.speech import continuous_speech

MICS = 4
STEP_S, MEETING_STAGE_S = 30, 12
CONDITIONS = {
    "Dry and quiet (RT60 0.2 s)": (0.2, {}),
    "Reverberant (RT60 0.6 s)": (0.6, {}),
    "Noise 10 dB and a fan 6 dB under the talkers (0.4 s)": (0.4, {"snr_db": 10, "fan_db": -6}),
    "An unwanted voice 20 dB under the talkers (0.4 s)": (0.4, {"fan_db": -20, "noise": "voice"}),
}


def stretches(counts, stage_s, place, seed, speech, options):
    """The evidence of the windows that lie wholly within each stage."""
    if options.get("noise") == "voice":
        options = {**options, "noise": continuous_speech(voices(speech)[seed % 5])}
    scene = compose(in_stages(counts, stage_s), place, seed=seed, speech=speech, **options)
    processor = Processor(MICS, separator=None)
    outputs = [processor.process(scene.audio), processor.flush()]
    windows = [pair for output in outputs for pair in zip(output.records, output.evidence, strict=True)]
    return [
        Stretch(
            count,
            [
                evidence.tobytes()
                for record, evidence in windows
                if record.count is not None and DEFAULT_WINDOW_S < record.time_s - stage * stage_s <= stage_s
            ],
        )
        for stage, count in enumerate(counts)
    ]


def trial(decide, rule, labelled, meeting):
    """Whether the fit was pushed; then the accuracy before and after for 0 to 2 talkers, and for 3."""
    before = Thresholds(rule=rule)
    result = calibrate(Job(mics=MICS, window_s=DEFAULT_WINDOW_S, thresholds=before, stretches=labelled), decide)
    after = before.changed(result.changes) if result.better else before
    return result.better, *(
        accuracy(confusion(decide, thresholds, {stage.count: stage.evidence for stage in stages}))
        for stages in (meeting[:3], meeting[3:])
        for thresholds in (before, after)
    )


@click.command(help=__doc__)
@click.option("--speech", type=click.Path(exists=True, file_okay=False), help="One file a voice; by default synthetic.")
@click.option("--rooms", default=4, show_default=True, help="For each condition.")
@click.option("--seed", default=0, show_default=True)
@click.option("--talkers", type=click.IntRange(1, 3), default=2, show_default=True, help="In the last labelled step.")
@click.option("--only", default="", help="Only the conditions whose name holds this text.")
def main(speech, rooms, seed, talkers, only):
    decide = load_rule(MICS, DEFAULT_WINDOW_S)
    print("| Room | Rule | Pushed | 0 to 2 talkers right | 3 talkers right |\n|---|---|---|---|---|")
    for condition, (rt60_s, options) in CONDITIONS.items():
        if only not in condition:
            continue
        trials = {rule: [] for rule in RULES}
        for number in range(seed, seed + rooms):
            place = room(seed=number, rt60_s=rt60_s)
            reseated = replace(place, seats=place.seats[np.r_[2, 3, 0, 1, 4]])
            labelled = stretches(list(range(talkers + 1)), STEP_S, place, 2 * number, speech, options)
            meeting = stretches([0, 1, 2, 3], MEETING_STAGE_S, reseated, 2 * number + 1, speech, options)
            for rule in RULES:
                trials[rule].append(trial(decide, rule, labelled, meeting))
        for rule, outcomes in trials.items():
            pushed, *shares = np.mean(outcomes, axis=0)
            gains = " | ".join(f"{before:.0%} to {after:.0%}" for before, after in (shares[:2], shares[2:]))
            print(f"| {condition} | `{rule}` | {pushed * rooms:.0f} of {rooms} | {gains} |", flush=True)


if __name__ == "__main__":
    main()
