"""Microphone arrays: where the mics are, which way they listen, and how they differ."""

from dataclasses import dataclass, replace

import numpy as np

from tools.scenes.signals import COLOUR_OCTAVES, NEPERS_PER_DB, colour, log_uniform, unit

Geometry = tuple[tuple[float, ...], ...]


def circle(mics: int, radius_mm: float) -> Geometry:
    """(x, y) in mm, anticlockwise from the x axis."""
    angles = 2 * np.pi * np.arange(mics) / mics
    return tuple((round(radius_mm * float(np.cos(a)), 3), round(radius_mm * float(np.sin(a)), 3)) for a in angles)


def line(mics: int, spacing_mm: float) -> Geometry:
    return tuple((spacing_mm * (mic - (mics - 1) / 2), 0) for mic in range(mics))


RESPEAKER = ((-32, 0), (0, -32), (32, 0), (0, 32))
PS_EYE = ((-30, 0), (10, 0), (-10, 0), (30, 0))
UMA_8 = ((0, 0), *circle(6, 43))


@dataclass(frozen=True)
class Array:
    """A mic's gain towards a direction is 1 plus its pattern's dot product with it: length 1 makes a cardioid."""

    places_m: np.ndarray  # [mics, 3], from the centre
    patterns: np.ndarray  # [bands, mics, 3]
    colours: np.ndarray  # [mics, octaves]

    @staticmethod
    def ideal(places_m: np.ndarray) -> "Array":
        places_m = np.pad(places_m, ((0, 0), (0, 3 - places_m.shape[1])))
        return Array(places_m, np.zeros((3, *places_m.shape)), np.zeros((len(places_m), len(COLOUR_OCTAVES))))

    @staticmethod
    def coincident(bearings_deg: np.ndarray, length: float = 1.0) -> "Array":
        """Directional mics at one point, which hear direction as level alone."""
        angles = np.radians(bearings_deg)
        patterns = length * np.stack([np.cos(angles), np.sin(angles), 0 * angles], axis=1)
        return replace(Array.ideal(np.zeros((len(angles), 3))), patterns=np.stack([patterns] * 3))

    @property
    def width_m(self) -> float:
        return float(np.linalg.norm(self.places_m[:, None] - self.places_m, axis=2).max())


def _random_places(rng: np.random.Generator, mics: int) -> np.ndarray:
    """A circle, a line or a cloud, mostly of the sizes that are sold."""
    sizes_m = [(0.01, 0.04), (0.055, 0.14), (0.14, 0.35), (0.35, 1.2)]
    width_m = log_uniform(rng, *rng.choice(sizes_m, p=[0.09, 0.66, 0.16, 0.09]))
    shape = rng.choice(["circle", "line", "cloud"], p=[0.62, 0.28, 0.1]) if mics > 2 else "line"
    points = np.zeros((mics, 3))
    if shape == "circle":
        rim = mics - int(mics > 4 and rng.random() < 0.4)
        points[:rim, :2] = circle(rim, 0.5)
    elif shape == "line":
        steps = np.cumsum(rng.uniform(0.3, 1.7, mics) if rng.random() < 0.3 else np.ones(mics))
        points[:, 0] = (steps - steps.mean()) / max(np.ptp(steps), 1)
    else:
        points = rng.uniform(-0.5, 0.5, (mics, 3)) * rng.permutation([1, 1, rng.random()])
    return width_m * rng.permutation(points)


def random_array(rng: np.random.Generator, mics: int) -> Array:
    if rng.random() < {2: 0.2, 4: 0.02}.get(mics, 0):
        apart_deg = rng.uniform(80, 130) if mics == 2 else 90
        array = Array.coincident(90 + apart_deg * (np.arange(mics) - 0.5), rng.uniform(0.7, 1.7))
        array = replace(array, places_m=rng.normal(0, rng.choice([0.001, 0.008]), (mics, 3)))
    else:
        array = Array.ideal(_random_places(rng, mics))
        if rng.random() < 0.35:  # A housing shades each mic on one side, at high frequencies.
            sides = rng.uniform(0, 0.7) * unit(unit(array.places_m) + rng.normal(0, 0.4, (mics, 3)))
            array = replace(array, patterns=np.array([0.05, 0.4, 1])[:, None, None] * sides)
    spread_db = rng.choice([0, 0.5, 1.5, 3], p=[0.2, 0.3, 0.35, 0.15])
    ripple_db = spread_db * rng.uniform(0, 0.6)
    colours = np.array([colour(rng, 0, ripple_db) + 0.5j * colour(rng, 0, ripple_db) for _ in range(mics)])
    colours += NEPERS_PER_DB * rng.normal(0, spread_db, (mics, 1))
    if rng.random() < 0.03:
        colours[rng.integers(mics)] += 1j * np.pi  # Wired the other way round.
    return replace(array, colours=colours)
