"""Searches a rule's thresholds for those that count labelled windows best, and tests them on other windows.

The rule itself is the compiled decision kernel, which comes in as `decide`.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import msgspec

from edge_bss.dimensions import MAX_MICS, talker_channels
from edge_bss.wire.calibration import Calibration, Confusion, accuracy, windows_right
from edge_bss.wire.pushes import Values
from edge_bss.wire.thresholds import LIMITS, Thresholds

Decide = Callable[[bytes, Thresholds], int]
Windows = dict[int, list[bytes]]  # The evidence for each true count.

MIN_SPAN_WINDOWS = 8
TESTED_SHARE = 0.4
MAX_FITTED_PER_COUNT = 40  # Bounds the board's work. Neighbouring windows overlap, so little is lost.
MIN_GAIN_WINDOWS = 2  # One window more or less is luck.

# Places in a threshold's range, closer together near zero, where the powers have their effect.
_STEPS = (0, 0.003, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1)
_COARSE_STRIDE = 4


class Stretch(msgspec.Struct):
    count: int
    evidence: list[bytes]  # Of successive windows.


class Job(msgspec.Struct, kw_only=True):
    mics: int
    window_s: int
    bundle: str | None = None
    thresholds: Thresholds
    revision: int = 0
    stretches: list[Stretch]


def calibrate(job: Job, decide: Decide) -> Calibration:
    fitted, tested = split(job.stretches, job.window_s)
    proposal = fit(decide, job.thresholds, fitted)
    counts = 1 + (job.mics if job.thresholds.rule == "vote" else talker_channels(job.mics))
    before, after = (confusion(decide, thresholds, tested, counts) for thresholds in (job.thresholds, proposal))
    old, new = msgspec.structs.asdict(job.thresholds), msgspec.structs.asdict(proposal)
    changes: Values = {name: value for name, value in new.items() if value != old[name]}
    return Calibration(
        rule=job.thresholds.rule,
        revision=job.revision,
        changes=changes,
        previous={name: old[name] for name in changes},
        fitted_windows=sum(map(len, fitted.values())),
        before=before,
        after=after,
        better=_is_better(before, after),
    )


def split(stretches: Sequence[Stretch], window_s: int) -> tuple[Windows, Windows]:
    """The start of each stretch to fit on and its end to test on, without the windows between that overlap both."""
    fitted: Windows = {}
    tested: Windows = {}
    for stretch in stretches:
        tested_windows = round(TESTED_SHARE * (len(stretch.evidence) - window_s + 1))
        fitted.setdefault(stretch.count, []).extend(stretch.evidence[: -tested_windows - window_s + 1])
        tested.setdefault(stretch.count, []).extend(stretch.evidence[-tested_windows:])
    return {count: _thinned(windows) for count, windows in fitted.items()}, tested


def _thinned(windows: list[bytes]) -> list[bytes]:
    kept = min(len(windows), MAX_FITTED_PER_COUNT)
    return [windows[place * len(windows) // kept] for place in range(kept)]


def confusion(decide: Decide, thresholds: Thresholds, windows: Windows, counts: int = MAX_MICS + 1) -> Confusion:
    matrix = [[0] * counts for _ in range(counts)]
    for truth, evidences in windows.items():
        for evidence in evidences:
            matrix[truth][decide(evidence, thresholds)] += 1
    return matrix


def _mostly_right(matrix: Confusion) -> set[int]:
    return {truth for truth, row in enumerate(matrix) if 2 * row[truth] > sum(row)}


def _is_better(before: Confusion, after: Confusion) -> bool:
    """Giving up one count for another is no gain: the vote, for one, learns to say 0 by never saying 2."""
    return (
        accuracy(after) > accuracy(before)
        and windows_right(after) >= windows_right(before) + MIN_GAIN_WINDOWS
        and _mostly_right(after) >= _mostly_right(before)
    )


def fit(decide: Decide, start: Thresholds, windows: Windows) -> Thresholds:
    """Coarse grids, then one threshold at a time. The score is a staircase, so there is no gradient to follow."""

    @functools.cache
    def score(thresholds: Thresholds) -> tuple[bool, float, float]:
        """First spoil no count; then be right; then miss narrowly. Rounded, so that equal scores compare equal."""
        matrix = confusion(decide, thresholds, windows)
        rows = [(truth, row) for truth, row in enumerate(matrix) if any(row)]
        distance = sum(abs(count - truth) * n / sum(row) for truth, row in rows for count, n in enumerate(row))
        return _mostly_right(matrix) >= working, round(accuracy(matrix), 9), -round(distance, 9)

    working = _mostly_right(confusion(decide, start, windows))
    choices = {
        name: [float(f"{limits.low + step * (limits.high - limits.low):.3g}") for step in _STEPS]
        for name, limits in LIMITS.items()
        if start.rule in limits.used_by
    }
    best = start
    # One grid of all five would be too much for a board, so the paper's three have one of their own.
    for _, group in itertools.groupby(choices, lambda name: LIMITS[name].used_by):
        coarse = itertools.product(*([(name, value) for value in choices[name][2::_COARSE_STRIDE]] for name in group))
        best = max([best, *(best.changed(dict(point)) for point in coarse)], key=score)
    for name in [*choices, *choices]:
        values = sorted({*choices[name], getattr(best, name), getattr(start, name)})
        line = [best.changed({name: value}) for value in values]
        top = max(map(score, line))
        ties = [candidate for candidate in line if score(candidate) == top]
        # Leave a threshold alone if that costs nothing; otherwise keep as far as possible from where it fails.
        unmoved = best.changed({name: getattr(start, name)})
        best = unmoved if unmoved in ties else ties[len(ties) // 2]
    return best
