"""Both rules' accuracy, through the real processor, in pyroomacoustics' rooms: a simulator that training never uses."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edge_bss.api import Processor, load_kernels
from edge_bss.runtime.counting.decision import Decider
from edge_bss.wire.thresholds import Thresholds
from tools import scenes
from tools.scenes.metrics import true_count

STAGE_S = 6
ARRAYS = {
    "2, 6 cm apart": scenes.line(2, 60),
    "3, circle": scenes.circle(3, 40),
    "4, line": scenes.PS_EYE,
    "4, circle": scenes.RESPEAKER,
    "7, circle": scenes.UMA_8,
}


@dataclass(frozen=True)
class Trial:
    counts: tuple[int, ...] = (0, 1, 2, 3)
    rt60_s: float | None = None  # By default 0.2 to 0.6 s, room by room.
    snr_db: float = 25
    angle_deg: float | None = None
    quieter_db: float | None = None
    geometry_mm: tuple = scenes.RESPEAKER
    window_s: int = 3


def outcomes(trial: Trial, speech: Path, rooms: int) -> np.ndarray:
    """`[windows, 3]`: the truth, the pooled rule's count and the vote's."""
    rows = []
    for seed, usual_rt60_s in enumerate(np.linspace(0.2, 0.6, rooms).tolist()):
        bearings_deg = None if trial.angle_deg is None else (47.0 * seed, 47.0 * seed + trial.angle_deg)
        room = scenes.room(seed, trial.geometry_mm, trial.rt60_s or usual_rt60_s, bearings_deg)
        counts = np.random.default_rng(seed).permutation(trial.counts)
        talking = scenes.in_stages(counts, STAGE_S + trial.window_s - 3)
        levels_db = None if trial.quieter_db is None else (0, -trial.quieter_db)
        scene = scenes.compose(talking, room, seed=seed, speech=speech, snr_db=trial.snr_db, levels_db=levels_db)
        processor = Processor(len(trial.geometry_mm), separator=None, window_s=trial.window_s)
        decider = Decider(processor.setup, load_kernels(Decider.kernel_keys(processor.setup)))
        for output in (processor.process(scene.audio), processor.flush()):
            for record, evidence in zip(output.records, output.evidence, strict=True):
                truth = true_count(talking, record.time_s, window_s=trial.window_s)
                if truth is not None:
                    rows.append((truth, record.count, decider.decide(evidence, Thresholds(rule="vote")).count))
    return np.array(rows, float)


def _markdown(header: list, rows: list[list]) -> str:
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in (header, ["---"] * len(header), *rows))


def _confusion(results: np.ndarray) -> str:
    rows = []
    for truth in range(5):
        _, pooled, vote = results[results[:, 0] == truth].T
        shares = [[f"{100 * (counts == count).mean():.0f}" for count in range(5)] for counts in (pooled, vote)]
        rows.append([truth, len(pooled), *(f"{ours} ({letters})" for ours, letters in zip(*shares, strict=True))])
    return _markdown(["Talkers", "Windows", *(f"Counted {count}" for count in range(5))], rows)


def tables(speech: Path, rooms: int) -> Iterator[str]:
    """Percentages; in the confusion matrix, the vote's are in brackets."""
    yield _confusion(outcomes(Trial(counts=(0, 1, 2, 3, 4)), speech, 4 * rooms))
    pair = Trial(counts=(2, 2))
    sweeps = {
        "RT60, s": {value: Trial(rt60_s=value) for value in (0.2, 0.4, 0.6, 0.9)},
        "Talker over noise, dB": {value: Trial(snr_db=value) for value in (30, 20, 10, 5, 0)},
        "Angle between two talkers": {f"{value}°": replace(pair, angle_deg=value) for value in (60, 30, 20, 10, 0)},
        "Second talker quieter by, dB": {value: replace(pair, quieter_db=value) for value in (0, 5, 10, 15, 20)},
        "Mics": {
            name: Trial(counts=tuple(range(min(len(geometry), 3) + 1)), geometry_mm=geometry)
            for name, geometry in ARRAYS.items()
        },
        "Window, s": {value: Trial(window_s=value) for value in (2, 3, 6, 10)},
    }
    for title, trials in sweeps.items():
        results = [outcomes(trial, speech, rooms) for trial in trials.values()]
        rows = [
            [f"`{rule}`", *(f"{100 * (result[:, column] == result[:, 0]).mean():.0f}" for result in results)]
            for column, rule in ((1, "pooled"), (2, "vote"))
        ]
        yield _markdown([title, *trials], rows)
