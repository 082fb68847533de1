"""Scores of an output against the truth of its scene. Audio is compared sample for sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.optimize import linear_sum_assignment

from tools.scenes.activity import during
from tools.scenes.composer import Scene
from tools.scenes.signals import RATE, TICKS_PER_S

OpenSpan = tuple[float, float | None]  # None is the end of the audio.


def true_count(talking: np.ndarray, time_s: float, *, window_s: float = 3, presence_s: float = 2) -> int | None:
    """How many spoke in the window that ends at `time_s`, or None where that is a matter of opinion.

    A talker is present after `presence_s` of speech in the window, and absent with none in it or just before it.
    """
    now, window = round(time_s * TICKS_PER_S), round(window_s * TICKS_PER_S)
    present = talking[:, max(0, now - window) : now].sum(1) >= presence_s * TICKS_PER_S
    absent = ~talking[:, max(0, now - window - TICKS_PER_S // 2) : now].any(1)
    return int(present.sum()) if (present | absent).all() else None


def counts_right(
    records: Iterable[object], talking: np.ndarray, *, start_s: int = 4, window_s: float = 3, presence_s: float = 2
) -> list[bool]:
    """For each second from `start_s` that has a clear truth, whether its record is right. Take the mean.

    Records are the product's objects, or their JSON as dicts.
    """
    counts = {round(_field(record, "time_s"), 1): _field(record, "count") for record in records}
    seconds = range(start_s, talking.shape[1] // TICKS_PER_S + 1)
    truths = {second: true_count(talking, second, window_s=window_s, presence_s=presence_s) for second in seconds}
    return [counts.get(second) == truth for second, truth in truths.items() if truth is not None]


def usual_count(records: Iterable[object]) -> int:
    """The most frequent count above zero, the larger on a tie; 0 if there is none."""
    tally = np.bincount([count for record in records if (count := _field(record, "count"))], minlength=1)
    return len(tally) - 1 - int(tally[::-1].argmax())


def turns_right(spans_s: Iterable[Iterable[tuple[float, float]]], talking: np.ndarray) -> float:
    """1 less the diarization error rate, from each person's spans. Overlap counts, and 0.1 s round an edge does not."""
    said = during(talking.shape[1] / TICKS_PER_S, *map(list, spans_s))
    scored = ~maximum_filter1d(np.diff(talking, prepend=False).any(0), 2 * TICKS_PER_S // 10 + 1)
    truth, said = talking[:, scored].astype(int), said[:, scored].astype(int)
    shared = truth @ said.T
    right = shared[linear_sum_assignment(shared, maximize=True)].sum()
    return float(1 - (np.maximum(truth.sum(0), said.sum(0)).sum() - right) / truth.sum())


def sdr_db(estimate: np.ndarray, truth: np.ndarray, span_s: OpenSpan = (0, None)) -> float:
    """The lower of plain and scale-invariant SDR of two mono signals: a wrong level or delay is distortion."""
    estimate, truth = _during(estimate, span_s), _during(truth, span_s)
    truth_energy, estimate_energy, shared = truth @ truth, estimate @ estimate, truth @ estimate
    plain = truth_energy / max(truth_energy - 2 * shared + estimate_energy, 1e-20)
    scale_invariant = shared**2 / max(truth_energy * estimate_energy - shared**2, 1e-30)
    return float(10 * np.log10(np.clip(min(plain, scale_invariant), 1e-2, 1e5)))


def sdr_gain_db(outputs: np.ndarray, scene: Scene, span_s: OpenSpan = (0, None)) -> float:
    """The talkers' mean SDR over the first mic's, each matched to one channel of `outputs` for the whole span."""
    outputs = outputs.reshape(len(outputs), -1)
    outputs = np.pad(outputs, ((0, 0), (0, max(0, scene.images.shape[1] - outputs.shape[1]))))
    after = np.array([[sdr_db(output, image, span_s) for output in outputs.T] for image in scene.images.T])
    before = [sdr_db(scene.mics[:, 0], image, span_s) for image in scene.images.T]
    return float(after[linear_sum_assignment(after, maximize=True)].mean() - np.mean(before))


def erle_db(output: np.ndarray, mic: np.ndarray, span_s: OpenSpan = (0, None)) -> float:
    """How much quieter a mono output is than the mic, in a span where only the loudspeaker plays."""
    return float(20 * np.log10(_during(mic, span_s).std() / max(_during(output, span_s).std(), 1e-20)))


def _during(signal: np.ndarray, span_s: OpenSpan) -> np.ndarray:
    span = slice(*(None if time_s is None else round(time_s * RATE) for time_s in span_s))
    return signal[span].astype(np.float64).ravel()


def _field(record: object, name: str) -> Any:
    return record[name] if isinstance(record, dict) else getattr(record, name)
