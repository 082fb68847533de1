"""What an array hears in a shoebox, fast enough that every training scene has its own.

A response is image sources at first (Allen and Berkley, 1979), with directional talkers and mics and nearby
reflectors, and then a decaying field of plane waves, which has the right coherence between the mics of any array.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from tools.scenes.arrays import Array
from tools.scenes.paths import WALK_STEP, Path
from tools.scenes.signals import COLOURLESS, RATE, gains_of, log_uniform, unit

SOUND_M_PER_S = 343.0
MOST_TAPS = 16_384
LEAD_TAPS = 32  # Room for the ringing of a fractional delay, and for the nearest mic of a wide array.
STILL_EARLY_TAPS, MOVING_EARLY_TAPS = 1280, 640
OVERSAMPLING = 4
BAND_CENTRES_HZ = np.array([250, 1500, 6000])
MOUTH_DIRECTIVITY = np.array([0.15, 0.3, 0.46])
TAILS = 5  # A moving source's tail is a changing blend of so many.
WALL_MARGIN_M = 0.2


@dataclass(frozen=True)
class Space:
    array: Array
    size_m: np.ndarray  # [3]
    centre_m: np.ndarray  # [3], of the array
    rt60_s: np.ndarray  # [bands]
    wall_log_gains: np.ndarray  # [3 axes, 2 walls, bands], per reflection
    scattering: float  # The share of each reflection's energy that joins the diffuse field.
    reflectors: list[tuple[np.ndarray, float, float]]  # A table or a screen: normal, distance in m, gain.
    field: np.ndarray  # [bands, mics, 3 * MOST_TAPS]: diffuse sound of unit power, which does not decay.
    decay: np.ndarray  # [bands, taps]
    turns: np.ndarray | None = None  # The array's angle in radians at each WALK_STEP.


def _band_shapes(taps: int) -> np.ndarray:
    """`[bands, bins]`: gains that add up to one at every frequency."""
    octaves = np.log2(fft.rfftfreq(taps, 1 / RATE) + 1)
    return np.array([np.interp(octaves, np.log2(BAND_CENTRES_HZ), row) for row in np.eye(3)], np.float32)


def _arrival_spectra(delays: np.ndarray, gains: np.ndarray, taps: int) -> np.ndarray:
    """`[..., bins]` of impulses `[..., arrivals]` at fractional delays in samples."""
    rows, length = gains[..., 0].size, taps * OVERSAMPLING
    place, fraction = np.divmod(delays * OVERSAMPLING, 1)
    index = (np.clip(place.astype(int), 0, length - 2) + length * np.arange(rows).reshape(*gains.shape[:-1], 1)).ravel()
    grid = np.bincount(index, (gains * (1 - fraction)).ravel(), rows * length)
    grid[1:] += np.bincount(index, (gains * fraction).ravel(), rows * length)[:-1]
    return fft.rfft(grid.astype(np.float32).reshape(*gains.shape[:-1], length))[..., : taps // 2 + 1]


def _diffuse_field(rng: np.random.Generator, array: Array) -> np.ndarray:
    """Plane waves from all round, though more along some axes than others, as in any real room."""
    waves, taps = 12_000, 2 * MOST_TAPS
    directions = unit(rng.standard_normal((waves, 3)) * rng.uniform([0.5, 0.5, 0.25], 1) + rng.normal(0, 0.1, 3))
    delays = rng.uniform(0, taps, waves) - array.places_m @ directions.T * RATE / SOUND_M_PER_S
    gains = rng.choice([-1, 1], waves) * np.sqrt(taps / waves) * (1 + array.patterns[1] @ directions.T)
    field = fft.irfft(_arrival_spectra(delays, gains, taps) * _band_shapes(taps)[:, None])
    return np.concatenate([field, field[..., :MOST_TAPS]], axis=-1)


def _free_path_m(size_m: np.ndarray) -> float:
    return float(2 / (1 / size_m).sum())


def shoebox(
    rng: np.random.Generator, array: Array, rt60_s: float, size_m: np.ndarray, centre_m: np.ndarray, *, bare: bool
) -> Space:
    """A bare one has even walls and nothing in it."""
    rt60s_s = rt60_s * (np.ones(3) if bare else rng.uniform([0.8, 0.9, 0.45], [1.4, 1.1, 1.0]))
    shares = np.ones((3, 2, 1)) if bare else rng.uniform(0.2, 1.8, (3, 2, 1))
    wall_log_gains = -6.91 * _free_path_m(size_m) / SOUND_M_PER_S / rt60s_s * shares / shares.mean()
    reflectors = []
    if not bare and rng.random() < 0.5:
        reflectors.append((np.array([0, 0, -1.0]), log_uniform(rng, 0.01, 0.4), rng.uniform(0.4, 0.95)))
    for _ in range(0 if bare else rng.integers(3)):
        reflectors.append((unit(rng.standard_normal(3) * [1, 1, 0.3]), rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.6)))
    taps = int(np.clip(0.8 * rt60s_s.max() * RATE, STILL_EARLY_TAPS, MOST_TAPS))
    falls = 6.91 * np.arange(taps) / RATE / rt60s_s[:, None]
    lingering = rng.uniform(0, 0.15)  # Sound that runs along the room's length dies more slowly.
    decay = np.sqrt((1 - lingering) * np.exp(-2 * falls) + lingering * np.exp(-1.25 * falls)).astype(np.float32)
    scattering = 0.0 if bare else rng.uniform(0.05, 0.5)
    return Space(
        array, size_m, centre_m, rt60s_s, wall_log_gains, scattering, reflectors, _diffuse_field(rng, array), decay
    )


def _image_sources(space: Space, places_m: np.ndarray, reach_m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each image's offset from the array `[steps, n, 3]`, its mirroring `[n, 3]` and its gain `[n, bands]`."""
    shifts, mirrorings, log_gains = [], [], []
    for length_m, centre_m, walls in zip(space.size_m, space.centre_m, space.wall_log_gains, strict=True):
        cells = np.arange(-int(reach_m / length_m) - 1, int(reach_m / length_m) + 2)
        odd = cells % 2
        shifts.append((cells + odd) * length_m - 2 * odd * centre_m)
        mirrorings.append(1 - 2 * odd)
        bounces = np.abs(np.stack([cells // 2, (cells + 1) // 2], axis=1))
        log_gains.append(bounces @ (walls + np.log1p(-space.scattering) / 2))
    middle_m = places_m.mean(0)
    x, y, z = (shift + mirroring * at for shift, mirroring, at in zip(shifts, mirrorings, middle_m, strict=True))
    chosen = np.nonzero(x[:, None, None] ** 2 + y[:, None] ** 2 + z**2 < reach_m**2)
    shift, mirroring, log_gain = (
        np.stack([values[index] for values, index in zip(axes, chosen, strict=True)], axis=1)
        for axes in (shifts, mirrorings, log_gains)
    )
    offsets, gain = shift + mirroring * places_m[:, None], np.exp(log_gain.sum(1))
    for normal, distance_m, strength in space.reflectors:
        if (places_m @ normal).max() < distance_m:
            mirrored = places_m + 2 * (distance_m - places_m @ normal)[:, None] * normal
            offsets = np.concatenate([offsets, mirrored[:, None]], axis=1)
            mirroring = np.vstack([mirroring, np.ones(3)])
            gain = np.vstack([gain, strength * np.array([0.6, 1, 1])])
    return offsets, mirroring, gain


def _early(space: Space, places_m: np.ndarray, facings: np.ndarray, turns: np.ndarray, taps: int) -> np.ndarray:
    """`[steps, mics, taps]`. The direct sound reaches the array's centre at LEAD_TAPS, wherever it comes from."""
    distances_m = np.linalg.norm(places_m, axis=1)
    offsets, mirroring, gain = _image_sources(space, places_m, distances_m.mean() + _early_s(taps) * SOUND_M_PER_S)
    beam = np.linalg.norm(facings, axis=1).max() * MOUTH_DIRECTIVITY
    gain = gain * (1 - beam - beam * np.einsum("sni,si->sn", unit(offsets) * mirroring, unit(facings))[..., None])
    level = (offsets[..., 0] + 1j * offsets[..., 1]) * np.exp(-1j * turns)[:, None]
    offsets = np.stack([level.real, level.imag, offsets[..., 2]], axis=-1).astype(np.float32)
    paths_m = np.linalg.norm(offsets[:, None] - space.array.places_m[:, None].astype(np.float32), axis=-1)
    pickup = 1 + space.array.patterns @ unit(offsets).swapaxes(1, 2)[:, None]
    delays = (paths_m - distances_m[:, None, None]) * RATE / SOUND_M_PER_S + LEAD_TAPS
    gains = gain.swapaxes(1, 2)[:, :, None] * pickup * ((delays < taps - 8) / (paths_m + 0.01))[:, None]
    return fft.irfft((_arrival_spectra(delays[:, None], gains, taps) * _band_shapes(taps)[:, None]).sum(1))


def _early_s(taps: int) -> float:
    return 0.8 * taps / RATE


def _field_stretch(rng: np.random.Generator, space: Space) -> np.ndarray:
    """`[bands, mics, taps]`, unrelated in practice to any other."""
    start = rng.integers(2 * MOST_TAPS)
    return space.field[..., start : start + space.decay.shape[1]]


def _tails(
    rng: np.random.Generator, space: Space, places_m: np.ndarray, beam: np.ndarray, early_s: float
) -> np.ndarray:
    """`[steps, mics, taps]`. In each band a tail is new once its source has moved about half a wavelength."""
    after_s = (np.arange(space.decay.shape[1], dtype=np.float32) - LEAD_TAPS) / RATE
    specular = np.exp(np.log1p(-space.scattering) * after_s.clip(0) * SOUND_M_PER_S / _free_path_m(space.size_m))
    onset = np.sqrt(np.where(after_s < early_s, 1 - specular, 1)) * (after_s > 0.002)
    power = 4 * np.pi * SOUND_M_PER_S / (RATE * space.size_m.prod()) * ((1 - beam) ** 2 + beam**2 / 3)
    flight_s = np.linalg.norm(places_m, axis=1).mean() / SOUND_M_PER_S
    level = np.sqrt(power) * np.exp(-6.91 * flight_s / space.rt60_s) * rng.uniform(0.8, 1.25)
    envelope = (level[:, None] * onset * space.decay).astype(np.float32)[:, None]
    count = TAILS if len(places_m) > 1 else 1
    tails = np.stack([_field_stretch(rng, space) * envelope for _ in range(count)], axis=1)
    waves = unit(rng.standard_normal((3, count, 3))) * (2 * np.pi * BAND_CENTRES_HZ / SOUND_M_PER_S)[:, None, None]
    blends = unit(np.cos(np.einsum("si,bti->sbt", places_m, waves) + rng.uniform(0, 2 * np.pi, (3, count))))
    return np.tensordot(blends.astype(np.float32), tails, 2)


def inside(space: Space, places_m: np.ndarray) -> np.ndarray:
    """Drawn towards the array as far as the walls demand, so that bearings stay."""
    room_m = np.where(places_m > 0, space.size_m - space.centre_m, space.centre_m) - WALL_MARGIN_M
    return places_m * np.minimum(room_m / (np.abs(places_m) + 1e-9), 1).min(-1, keepdims=True)


def responses(
    rng: np.random.Generator, space: Space, path: Path, steps: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """`[steps, mics, taps]`, without the mics' colours."""
    taps = STILL_EARLY_TAPS if len(path.places_m) == 1 else MOVING_EARLY_TAPS
    places_m, facings = inside(space, path.places_m[steps]), path.facings[steps]
    turns = np.zeros(len(places_m)) if space.turns is None else space.turns[steps]
    beam = np.linalg.norm(facings, axis=1).max() * MOUTH_DIRECTIVITY
    # Turning moves the mics through the field, which is much like moving the source.
    result = _tails(rng, space, places_m + turns[:, None] * space.array.width_m / 4, beam, _early_s(taps))
    result[..., :taps] += _early(space, places_m, facings, turns, taps)
    return result


def diffuse_response(rng: np.random.Generator, space: Space) -> np.ndarray:
    """`[mics, taps]` from all round."""
    return (_field_stretch(rng, space) * np.sqrt(space.decay)[:, None]).sum(0)


def _overlap_add(
    blocks: np.ndarray, response: np.ndarray, colours: np.ndarray, starts: np.ndarray, end: int
) -> np.ndarray:
    """Each block through its own response, or all through one. The result runs on past `end`."""
    size = fft.next_fast_len(blocks.shape[1] + response.shape[-1] + LEAD_TAPS, real=True)
    pieces = fft.irfft(
        fft.rfft(blocks, size)[:, None] * (fft.rfft(response, size) * gains_of(colours, size // 2 + 1)), size
    )
    total = np.zeros((response.shape[-2], end + size), np.float32)
    for start, piece in zip(starts, pieces, strict=True):
        total[:, start : start + size] += piece
    return total


def through(
    sound: np.ndarray, response: np.ndarray, colours: np.ndarray = COLOURLESS, *, steady: bool = False
) -> np.ndarray:
    """`[mics, samples]` through a fixed response `[mics, taps]`. With `steady`, the room rings from the start."""
    block = max(4 * response.shape[1], 16_384)
    blocks = np.pad(sound.astype(np.float32), (0, -len(sound) % block)).reshape(-1, block)
    total = _overlap_add(blocks, response, colours, np.arange(len(blocks)) * block, len(sound))
    if steady:
        taps = min(response.shape[1], len(sound))
        total[:, :taps] += total[:, len(sound) : len(sound) + taps]
    return total[:, : len(sound)]


def heard(
    rng: np.random.Generator, space: Space, sound: np.ndarray, path: Path, colour: np.ndarray | float = 0.0
) -> np.ndarray:
    """`[mics, samples]`. A moving source is heard through one response a step, each fading into the next."""
    colours = space.array.colours + colour
    if space.turns is not None:
        path = path.resampled(len(sound), WALK_STEP)
    if len(path.places_m) == 1:
        return through(sound, responses(rng, space, path)[0], colours)
    step = path.step_samples
    padded = np.pad(sound.astype(np.float32), (step, step * len(path.places_m) - len(sound)))
    blocks = np.lib.stride_tricks.sliding_window_view(padded, 2 * step)[::step]
    sounding = np.flatnonzero(blocks.any(1))
    if not len(sounding):
        return np.zeros((len(colours), len(sound)), np.float32)
    blocks = blocks[sounding] * np.bartlett(2 * step + 1)[:-1].astype(np.float32)
    total = _overlap_add(blocks, responses(rng, space, path, sounding), colours, sounding * step, len(padded))
    return total[:, step : step + len(sound)]
