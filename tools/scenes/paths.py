"""How a source moves: its place and heading at even steps of time."""

from dataclasses import dataclass, replace

import numpy as np

from tools.scenes.signals import RATE, TICK, TICKS_PER_S, log_uniform, unit, wander

SWAY_STEP, WALK_STEP = 40 * TICK, 12 * TICK


@dataclass(frozen=True)
class Path:
    """A path of one step stands still."""

    places_m: np.ndarray  # [steps, 3], from the array's centre
    facings: np.ndarray  # [steps, 3]. The length is the source's directivity: 0 for none, 1 for a mouth.
    step_samples: int = 0

    def resampled(self, samples: int, step_samples: int) -> "Path":
        times = steps_of(samples, step_samples)
        own_times = np.arange(len(self.places_m)) * self.step_samples / RATE
        places_m, facings = (
            np.stack([np.interp(times, own_times, axis) for axis in values.T], axis=1)
            for values in (self.places_m, self.facings)
        )
        return Path(places_m, facings, step_samples)


def steps_of(samples: int, step_samples: int) -> np.ndarray:
    """Their times in seconds."""
    return np.arange(-(-samples // step_samples) + 1) * step_samples / RATE


def place(bearing_deg: np.ndarray | float, distance_m: np.ndarray | float, height_m: float) -> np.ndarray:
    angle = np.radians(bearing_deg)
    return np.stack(np.broadcast_arrays(distance_m * np.cos(angle), distance_m * np.sin(angle), height_m), axis=-1)


def still(place_m: np.ndarray, facing: np.ndarray | None = None) -> Path:
    return Path(place_m[None], np.zeros((1, 3)) if facing is None else facing[None])


def pacing(samples: int, bearings_deg: tuple[float, float], period_s: float, distance_m: float = 1.4) -> Path:
    """To and fro on an arc round the array."""
    share = (1 - np.cos(2 * np.pi * steps_of(samples, WALK_STEP) / period_s)) / 2
    places_m = place(np.interp(share, (0, 1), bearings_deg), distance_m, 0.6)
    return Path(places_m, np.zeros_like(places_m), WALK_STEP)


def _curves(rng: np.random.Generator, times_s: np.ndarray, changes_per_s: float, count: int) -> np.ndarray:
    ticks = (times_s * TICKS_PER_S).astype(int)
    return np.stack([wander(rng, ticks[-1] + 1, changes_per_s)[ticks] for _ in range(count)], axis=1)


def _turned(rng: np.random.Generator, path: Path, spread: float) -> Path:
    """The head looks about, by some `spread` radians."""
    times_s = np.arange(len(path.facings)) * path.step_samples / RATE
    turn = np.exp(1j * spread * _curves(rng, times_s, log_uniform(rng, 0.2, 1), 1)[:, 0])
    level = (path.facings[:, 0] + 1j * path.facings[:, 1]) * turn
    return replace(path, facings=np.stack([level.real, level.imag, path.facings[:, 2]], axis=1))


def swaying(rng: np.random.Generator, seat: Path, samples: int) -> Path:
    """Someone who leans and turns where they sit or stand."""
    path = seat.resampled(samples, SWAY_STEP)
    reach_m = min(log_uniform(rng, 0.01, 0.16), 0.15 * np.linalg.norm(seat.places_m))
    lean = _curves(rng, steps_of(samples, SWAY_STEP), log_uniform(rng, 0.25, 1.5), 3) * reach_m * [1, 1, 0.3]
    return _turned(rng, replace(path, places_m=path.places_m + lean), rng.uniform(0.1, 0.9))


def walking(
    rng: np.random.Generator, start: Path, samples: int, range_deg: float, slowest_m_per_s: float = 0.15
) -> Path:
    """Someone who walks from place to place, within `range_deg` of their first bearing, and sometimes stops."""
    x, y, height_m = start.places_m[0]
    first_deg, usual_m = np.degrees(np.arctan2(y, x)), max(np.hypot(x, y), 0.8)
    top_m_per_s, radial = log_uniform(rng, slowest_m_per_s, 1.4), rng.choice([0.03, 0.3])
    stops = [(0.0, first_deg + rng.uniform(-1, 1) * range_deg, usual_m)]
    while stops[-1][0] < samples / RATE + 1:
        time_s, bearing_deg, distance_m = stops[-1]
        goal = first_deg + rng.uniform(-1, 1) * range_deg, usual_m * rng.lognormal(0, radial)
        way_m = np.hypot(np.radians(goal[0] - bearing_deg) * usual_m, goal[1] - distance_m)
        stops.append((time_s + 0.3 + way_m / (top_m_per_s * rng.uniform(0.6, 1)), *goal))
        if rng.random() < 0.3:
            stops.append((stops[-1][0] + rng.uniform(0.3, 4), *goal))
    times_s, (stop_times_s, *polar) = steps_of(samples, WALK_STEP), np.transpose(stops)
    places_m = place(*(np.interp(times_s, stop_times_s, values) for values in polar), height_m)
    places_m += _curves(rng, times_s, 3, 3) * rng.uniform(0, 0.03)
    ahead = unit(np.gradient(places_m, axis=0) * rng.choice([0, 30]) - unit(places_m))
    return _turned(rng, Path(places_m, ahead * np.linalg.norm(start.facings), WALK_STEP), rng.uniform(0, 0.6))


def turning(rng: np.random.Generator, samples: int) -> np.ndarray:
    """The array's angle in radians at each WALK_STEP, as on a robot that looks about."""
    times_s = steps_of(samples, WALK_STEP)
    speeds = _curves(rng, times_s, log_uniform(rng, 0.3, 1), 1)[:, 0]
    speeds *= (np.abs(speeds) > rng.choice([0, 0.6])) * log_uniform(rng, 0.1, 0.8)
    return speeds.cumsum() * WALK_STEP / RATE
