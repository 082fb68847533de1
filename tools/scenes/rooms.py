"""Simulated rooms: impulse responses from five seats and two loudspeakers to one array."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from tools.scenes.sounds import RATE

SEATS = 5
MAX_REFLECTIONS = 40  # The cost grows with its cube; what it cuts off is over 30 dB down at RT60 0.6 s.


def circle(mics, radius_mm):
    """(x, y) in mm, anticlockwise from the x axis."""
    angles = 2 * np.pi * np.arange(mics) / mics
    return tuple((round(radius_mm * float(np.cos(a)), 3), round(radius_mm * float(np.sin(a)), 3)) for a in angles)


def line(mics, spacing_mm):
    return tuple((spacing_mm * (mic - (mics - 1) / 2), 0) for mic in range(mics))


RESPEAKER = ((-32, 0), (0, -32), (32, 0), (0, 32))
PS_EYE = ((-30, 0), (10, 0), (-10, 0), (30, 0))
UMA_8 = ((0, 0), *circle(6, 43))


@dataclass(frozen=True)
class Room:
    geometry_mm: tuple
    seats: np.ndarray  # [5, taps, mics]
    loudspeakers: np.ndarray  # [2, taps, mics], 15 to 50 cm from the array
    bearings_deg: np.ndarray  # [5], anticlockwise from the x axis


def room(seed=0, geometry_mm=RESPEAKER, rt60_s=0.3, bearings_deg=None):
    """A shoebox with seats 0.7 to 2.2 m away and at least 32 degrees apart (24 for a line). Cached on disk.

    `bearings_deg` places the first seats.
    """
    key = repr((seed, np.asarray(geometry_mm, float).tolist(), float(rt60_s), bearings_deg)).encode()
    name = hashlib.sha256(key + Path(__file__).read_bytes()).hexdigest()[:24]
    path = platformdirs.user_cache_path("edge-bss-rooms", ensure_exists=True) / f"{name}.npz"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}.npz")
        np.savez(partial, **_simulate(np.random.default_rng(seed), np.array(geometry_mm), rt60_s, bearings_deg))
        partial.replace(path)
    with np.load(path) as saved:
        return Room(geometry_mm, **saved)


def _simulate(rng, geometry_mm, rt60_s, first_bearings_deg):
    import pyroomacoustics as pra  # Slow to import, and a cached room does without it.

    size_m = np.array([rng.uniform(3.5, 7), rng.uniform(3.5, 6), rng.uniform(2.4, 3.1)])
    absorption, reflections = pra.inverse_sabine(rt60_s, size_m)
    box = pra.ShoeBox(
        size_m,
        fs=RATE,
        materials=pra.Material(absorption),
        max_order=min(reflections, MAX_REFLECTIONS),
        use_rand_ism=True,
        max_rand_disp=0.05,
    )
    centre_m = np.array([*(size_m[:2] / 2 + rng.uniform(-0.6, 0.6, 2)), rng.uniform(0.7, 1.2)])
    box.add_microphone_array((centre_m + np.pad(geometry_mm / 1000, ((0, 0), (0, 1)))).T)

    if np.ptp(geometry_mm[:, 1]) == 0:  # A line cannot tell front from back.
        bearings_deg = 18 + 36 * rng.permutation(SEATS) + rng.uniform(-6, 6, SEATS)
    else:
        bearings_deg = (rng.uniform(0, 360) + 72 * rng.permutation(SEATS) + rng.uniform(-20, 20, SEATS)) % 360
    if first_bearings_deg is not None:
        bearings_deg[: len(first_bearings_deg)] = first_bearings_deg
    places = [(angle, rng.uniform(0.7, 2.2), rng.uniform(0.1, 0.6)) for angle in np.radians(bearings_deg)]
    places += [(angle, rng.uniform(0.15, 0.5), -0.05) for angle in rng.uniform(0, 2 * np.pi) + np.array([0, 2])]
    for angle, distance_m, height_m in places:
        direction = np.array([np.cos(angle), np.sin(angle)])
        to_wall_m = (np.where(direction > 0, size_m[:2] - centre_m[:2], centre_m[:2]) - 0.3) / (abs(direction) + 1e-9)
        box.add_source(centre_m + np.append(direction * min(distance_m, *to_wall_m), height_m))

    pra.random.seed(int(rng.integers(2**31)))
    box.compute_rir()
    taps = round((rt60_s + 0.05) * RATE)
    responses = np.zeros((len(places), taps, len(geometry_mm)), np.float32)
    for mic, row in enumerate(box.rir):
        for place, response in enumerate(row):
            responses[place, : len(response), mic] = response[:taps]
    return {"seats": responses[:SEATS], "loudspeakers": responses[SEATS:], "bearings_deg": bearings_deg}
