"""Plain rooms for tests and benchmarks: five seats and two loudspeakers round an ideal array."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import butter, sosfilt

from tools.scenes.acoustics import Space, responses, shoebox
from tools.scenes.arrays import RESPEAKER, Array, Geometry
from tools.scenes.paths import place, still
from tools.scenes.signals import RATE

SEATS = 5
LOWEST_HZ = 60


@dataclass(frozen=True)
class Room:
    seats: np.ndarray  # [5, taps, mics]
    loudspeakers: np.ndarray  # [2, taps, mics], 15 to 50 cm from the array
    bearings_deg: np.ndarray  # [5], anticlockwise from the x axis
    space: Space


def room(
    seed: int = 0,
    geometry_mm: Geometry | Array = RESPEAKER,
    rt60_s: float = 0.3,
    bearings_deg: tuple[float, ...] | None = None,
) -> Room:
    """A shoebox with seats 0.7 to 2.2 m away and at least 32 degrees apart (24 for a line).

    `bearings_deg` places the first seats.
    """
    rng = np.random.default_rng(seed)
    array = geometry_mm if isinstance(geometry_mm, Array) else Array.ideal(np.array(geometry_mm) / 1000)
    size_m = np.array([rng.uniform(3.5, 7), rng.uniform(3.5, 6), rng.uniform(2.4, 3.1)])
    centre_m = np.array([*(size_m[:2] / 2 + rng.uniform(-0.6, 0.6, 2)), rng.uniform(0.7, 1.2)])
    if np.ptp(array.places_m[:, 1]) == 0:  # A line cannot tell front from back.
        seats_deg = 18 + 36 * rng.permutation(SEATS) + rng.uniform(-6, 6, SEATS)
    else:
        seats_deg = (rng.uniform(0, 360) + 72 * rng.permutation(SEATS) + rng.uniform(-20, 20, SEATS)) % 360
    if bearings_deg is not None:
        seats_deg[: len(bearings_deg)] = bearings_deg
    places = [place(angle, rng.uniform(0.7, 2.2), rng.uniform(0.1, 0.6)) for angle in seats_deg]
    places += [place(angle, rng.uniform(0.15, 0.5), -0.05) for angle in rng.uniform(0, 360) + np.array([0, 115])]
    space = shoebox(rng, array, rt60_s, size_m, centre_m, bare=True)
    heard = responses_from(rng, space, np.array(places))
    # Image sources add up at 0 Hz, where no loudspeaker plays.
    loudspeakers = sosfilt(butter(2, LOWEST_HZ, "high", fs=RATE, output="sos"), heard[SEATS:], axis=1)
    return Room(heard[:SEATS], loudspeakers.astype(np.float32), seats_deg, space)


def responses_from(rng: np.random.Generator, space: Space, places_m: np.ndarray) -> np.ndarray:
    """`[places, taps, mics]`, of sources that stand still and sound alike in all directions."""
    return np.array([responses(rng, space, still(place_m))[0].T for place_m in places_m])
