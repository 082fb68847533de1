"""Both rules' accuracy, through the real processor, in rooms and with voices that training has not seen."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_bss.api import Processor, load_kernels
from edge_bss.runtime.counting.decision import Decider
from edge_bss.wire.thresholds import Thresholds
from tools import scenes
from tools.scenes.metrics import true_count
from tools.scenes.paths import pacing

STAGE_S = 6
WALK_DEG, WALK_M = 110, 2.7
ARRAYS = {
    "2, 6 cm apart": scenes.line(2, 60),
    "4, 1 cm apart": scenes.circle(4, 7),
    "4, line": scenes.PS_EYE,
    "4, circle": scenes.RESPEAKER,
    "4, 1 m across": scenes.circle(4, 500),
    "7, circle": scenes.UMA_8,
}
DECISIONS = {
    "`pooled`": Thresholds(),
    "`pooled` without the paper's tests": Thresholds(noise_power=0, reverb_power=0),
    "`vote`": Thresholds(rule="vote"),
}


@dataclass(frozen=True)
class Trial:
    counts: tuple[int, ...] = (0, 1, 2, 3)
    rt60_s: float | None = None  # By default 0.2 to 0.6 s, room by room.
    snr_db: float = 25
    angle_deg: float | None = None
    quieter_db: float | None = None
    walking_m_per_s: float | None = None  # The first talker's top speed.
    geometry_mm: tuple = scenes.RESPEAKER
    window_s: int = 3


def _scene(trial: Trial, speech: Path, seed: int, usual_rt60_s: float) -> scenes.Scene:
    bearings_deg = None if trial.angle_deg is None else (47.0 * seed, 47.0 * seed + trial.angle_deg)
    room = scenes.room(seed, trial.geometry_mm, trial.rt60_s or usual_rt60_s, bearings_deg)
    talking = scenes.in_stages(np.random.default_rng(seed).permutation(trial.counts), STAGE_S + trial.window_s - 3)
    levels_db = None if trial.quieter_db is None else (0, -trial.quieter_db)
    paths = {}
    if trial.walking_m_per_s:
        samples, start_deg = talking.shape[1] * scenes.RATE // scenes.TICKS_PER_S, room.bearings_deg[1] + 90
        paths[0] = pacing(samples, (start_deg, start_deg + WALK_DEG), np.pi * WALK_M / trial.walking_m_per_s)
    return scenes.compose(
        talking, room, seed=seed, speech=speech, snr_db=trial.snr_db, levels_db=levels_db, paths=paths
    )


def outcomes(trial: Trial, speech: Path, rooms: int) -> np.ndarray:
    """`[windows, 1 + DECISIONS]`: the truth, and the count of each."""
    rows = []
    for seed, usual_rt60_s in enumerate(np.linspace(0.2, 0.6, rooms).tolist()):
        scene = _scene(trial, speech, seed, usual_rt60_s)
        processor = Processor(len(trial.geometry_mm), separator=None, window_s=trial.window_s)
        decider = Decider(processor.setup, load_kernels(Decider.kernel_keys(processor.setup)))
        for output in (processor.process(scene.audio), processor.flush()):
            for record, evidence in zip(output.records, output.evidence, strict=True):
                truth = true_count(
                    scene.talking, record.time_s, window_s=trial.window_s, presence_s=min(2, trial.window_s)
                )
                if truth is not None:
                    rows.append((truth, *(decider.decide(evidence, given).count for given in DECISIONS.values())))
    return np.array(rows)


def _markdown(header: list, rows: list[list]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def _right(results: np.ndarray) -> np.ndarray:
    return 100 * (results[:, 1:] == results[:, :1]).mean(0)


def tables(speech: Path, rooms: int) -> Iterator[str]:
    """Per cent right, with the vote's in brackets; then of all those windows together."""
    pair = Trial(counts=(2, 2))
    sweeps = {
        "Talking at once": {count: Trial(counts=(count, count)) for count in range(5)},
        "RT60, s": {value: Trial(rt60_s=value) for value in (0.2, 0.6, 0.9, 1.3)},
        "Talker over noise, dB": {value: Trial(snr_db=value) for value in (20, 10, 5, 0)},
        "Angle between two talkers": {f"{value}°": replace(pair, angle_deg=value) for value in (30, 20, 10, 0)},
        "Second talker quieter by, dB": {value: replace(pair, quieter_db=value) for value in (5, 10, 15, 20)},
        "Top speed of a walker, m/s": {value: Trial(counts=(1, 2), walking_m_per_s=value) for value in (0.3, 0.8, 1.4)},
        "Mics": {
            name: Trial(counts=tuple(range(min(len(geometry), 3) + 1)), geometry_mm=geometry)
            for name, geometry in ARRAYS.items()
        },
        "Window, s": {value: Trial(window_s=value) for value in (1, 2, 6, 10)},
    }
    everything, rows = [], []
    for title, trials in sweeps.items():
        results = [outcomes(trial, speech, rooms) for trial in trials.values()]
        everything += results
        cells = (
            f"{value}: **{right[0]:.0f}** ({right[-1]:.0f})"
            for value, right in zip(trials, map(_right, results), strict=True)
        )
        rows.append([title, "; ".join(cells)])
    yield _markdown(["Varied", "Per cent right"], rows)
    together = np.concatenate(everything)
    yield _markdown([f"All {len(together)} windows", *DECISIONS], [["Per cent right", *_right(together).round(1)]])
