"""Random scenes as life makes them: people move and interrupt, mics differ, loudspeakers distort, and music plays."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tools.scenes import acoustics, activity, devices, paths, sounds
from tools.scenes.acoustics import Space
from tools.scenes.arrays import random_array
from tools.scenes.composer import Scene
from tools.scenes.signals import (
    RATE,
    TALKER_RMS,
    TICK,
    TICKS_PER_S,
    at_level,
    by_sample,
    colour,
    log_uniform,
    swell,
    unit,
    white,
)
from tools.scenes.speech import random_speech
from tools.scenes.stock import Stock

MOST_TALKERS = 5
INTRUDERS = {  # The odds of each, and its lowest and highest level in dB.
    "machine": (0.14, -22, -2),
    "clatter": (0.13, -18, 2),
    "noise": (0.08, -18, 1),
    "music": (0.15, -16, 2),
    "ambience": (0.12, -20, 0),
    "babble": (0.08, -24, -4),
    "buffeting": (0.04, -15, 10),
}
ECHO_ODDS = 0.15
TALKER_ODDS = {  # Of 1, 2, 3 and 4 talkers, by a scene's subject.
    "walker": (0.15, 0.62, 0.23, 0),
    "hall": (0.1, 0.35, 0.47, 0.08),
    "uneven": (0, 0.4, 0.54, 0.06),
    "noisy": (0.62, 0.33, 0.05, 0),
}

Subject = Literal["two", "crowd", "walker", "hall", "uneven", "noisy", "music", "loudspeaker"]


@dataclass(frozen=True)
class Conditions:
    """Levels are in dB above a talker of average level."""

    rt60_s: float
    noise_db: float
    intruders_db: dict[str, float]
    echo_db: float | None
    talking: np.ndarray  # [talkers, ticks], boolean


def _random_conditions(rng: np.random.Generator, mics: int, seconds: int, trouble: float) -> Conditions:
    rt60_s = rng.uniform(*rng.choice([(0.08, 0.2), (0.2, 0.7), (0.7, 1.15), (1.15, 1.7)], p=[0.06, 0.73, 0.17, 0.04]))
    snr_db = rng.uniform(*rng.choice([(-2, 12), (12, 38), (38, 70)], p=[0.12, 0.81, 0.07]))
    intruders_db = {
        name: rng.uniform(*span) for name, (odds, *span) in INTRUDERS.items() if rng.random() < trouble * odds
    }
    echo_db = rng.uniform(-3, 22) if rng.random() < trouble**2 * ECHO_ODDS else None
    # Where the signals say little, the network falls back on what is usual, and that is one or two talkers.
    murky = rt60_s > 1.15 or max(-snr_db, -20, *intruders_db.values()) > -12 or echo_db is not None
    usual = [0.25, 0.5, 0.2, 0.05, 0] if murky else [0.06, 0.14, 0.24, 0.42, 0.14]
    talkers = min(1 + rng.choice(MOST_TALKERS, p=usual), mics + 1)
    pattern = rng.choice([activity.random_spells, activity.random_conversation], p=[0.72, 0.28])
    talking = pattern(rng, talkers, seconds)
    if rng.random() < 0.25:
        talking = activity.with_pauses(rng, talking)
    if (intruders_db or echo_db is not None) and rng.random() < 0.3:
        talking[:, slice(*np.sort([rng.choice([0, talking.shape[1]]), rng.integers(talking.shape[1])]))] = False
    return Conditions(rt60_s, -snr_db, intruders_db, echo_db, talking)


def _about(rng: np.random.Generator, subject: Subject, usual: Conditions) -> Conditions:
    """With less else to hear. Music and the loudspeaker often play to nobody."""
    seconds = usual.talking.shape[1] / TICKS_PER_S
    if subject in TALKER_ODDS:
        talkers = 1 + rng.choice(4, p=TALKER_ODDS[subject])
        talking = activity.random_spells(rng, talkers, seconds) | (rng.random((talkers, 1)) < 0.4)
        if rng.random() < 0.3:
            talking = activity.with_pauses(rng, talking)
        rt60_s = rng.uniform(0.65, 1.2) if subject == "hall" else min(usual.rt60_s, rng.uniform(0.5, 0.9))
        if subject != "noisy":
            return Conditions(rt60_s, -rng.uniform(14, 42), {}, None, talking)
        names = rng.choice(["ambience", "babble", "noise", "machine"], 2, p=[0.35, 0.4, 0.15, 0.1])
        return Conditions(rt60_s, -rng.uniform(3, 25), {name: rng.uniform(-15, -1) for name in names}, None, talking)
    if subject == "two":
        talking = activity.random_spells(rng, 2, seconds) | (rng.random((2, 1)) < 0.6)
        for ticks in talking:  # Some arrive late.
            ticks[: rng.choice([0, rng.integers(len(ticks) * 3 // 4)], p=[0.65, 0.35])] = False
        rt60_s = rng.choice([usual.rt60_s, rng.uniform(0.5, 1.15)], p=[0.85, 0.15])
        return Conditions(rt60_s, -rng.uniform(12, 42), {}, usual.echo_db, talking)
    if subject == "crowd":
        pattern = rng.choice([activity.random_spells, activity.random_conversation], p=[0.85, 0.15])
        talking = pattern(rng, rng.choice([3, 4, 5], p=[0.3, 0.55, 0.15]), seconds)
        return Conditions(min(usual.rt60_s, rng.uniform(0.7, 1.15)), -rng.uniform(14, 38), {}, None, talking)
    talking = usual.talking[: rng.choice([1, 2, 3], p=[0.4, 0.5, 0.1])]
    if (company := rng.random()) < 0.75:
        spared = np.sort([rng.choice([0, talking.shape[1]]), rng.integers(talking.shape[1])])
        talking[:, slice(None) if company < 0.3 else slice(*spared)] = False
    intruders_db = {name: level_db - 10 for name, level_db in usual.intruders_db.items() if name != "music"}
    usual = replace(usual, noise_db=min(usual.noise_db, -10), talking=talking, intruders_db=intruders_db, echo_db=None)
    if subject == "music":
        return replace(usual, intruders_db=intruders_db | {"performance": rng.uniform(-12, 2)})
    return replace(usual, echo_db=rng.uniform(-5, 22))


def random_space(rng: np.random.Generator, mics: int, rt60_s: float, samples: int) -> Space:
    size_m = rng.uniform([3.2, 3, 2.3], [8.5, 7, 3.3])
    if rng.random() < (0.5 if rt60_s > 0.8 else 0.1):
        size_m *= rng.uniform(1.2, 2)
    margin_m = size_m[:2] * 0.36 if rng.random() < 0.75 else np.full(2, 0.7)
    centre_m = np.array([*rng.uniform(margin_m, size_m[:2] - margin_m), rng.uniform(0.65, 1.4)])
    space = acoustics.shoebox(rng, random_array(rng, mics), rt60_s, size_m, centre_m, bare=rng.random() < 0.35)
    is_robot = space.array.width_m < 0.25 and rng.random() < 0.05
    return replace(space, turns=paths.turning(rng, samples)) if is_robot else space


def _bearings_deg(rng: np.random.Generator, talkers: int) -> np.ndarray:
    """Round the array or on one side of it, sometimes shoulder to shoulder."""
    span_deg = rng.choice([360, 180, rng.uniform(20, 40) * talkers], p=[0.55, 0.3, 0.15])
    seats = talkers if span_deg not in (360, 180) else MOST_TALKERS
    start_deg = rng.uniform(0, 360) if span_deg == 360 else 90 - span_deg / 2
    return start_deg + span_deg / seats * (rng.permutation(seats)[:talkers] + rng.uniform(0.2, 0.8, talkers))


def _talkers(
    rng: np.random.Generator, space: Space, talkers: int, samples: int, subject: Subject | None
) -> list[tuple[paths.Path, float]]:
    """Each one's path and level in dB."""
    nearest_m = 0.2 + space.array.width_m / 2
    distances_m = rng.choice([1.0, 2.4, 3.6], p=[0.12, 0.7, 0.18]) * rng.uniform(0.27, 1, talkers)
    levels_db = rng.uniform(-1, 1, talkers) * rng.choice([3, 6], p=[0.7, 0.3])
    if subject == "hall":
        distances_m = rng.uniform(1, 3.5, talkers)
    if talkers > 1 and (rng.random() < 0.17 or subject == "uneven"):  # One is near, and the others are far and faint.
        distances_m = np.array([rng.uniform(0.3, 0.9), *rng.uniform(1.5, 3.3, talkers - 1)])
        levels_db = np.array([3, *rng.uniform(-12.5, -2, talkers - 1)])
    is_level, sways = rng.random() < 0.2, rng.random() < 0.35
    walkers = rng.choice(3, p=[0.5, 0.45, 0.05] if talkers < 3 else [0.87, 0.12, 0.01])
    if subject in TALKER_ODDS:
        walkers, sways = int(subject == "walker" or rng.random() < 0.1), rng.random() < 0.3 + 0.4 * (subject == "noisy")
    slowest_m_per_s = 0.45 if subject == "walker" else 0.15
    placed = []
    for index, (bearing_deg, distance_m) in enumerate(zip(_bearings_deg(rng, talkers), distances_m, strict=True)):
        height_m = rng.uniform(-0.1, 0.1) if is_level else rng.uniform(0.05, 0.75) * min(distance_m, 1)
        place_m = paths.place(bearing_deg, max(distance_m, nearest_m), height_m)
        facing = paths.place(bearing_deg + 180 + rng.normal(0, rng.choice([15, 60])), 1, rng.normal(0, 0.2))
        path = paths.still(place_m, unit(facing) * rng.choice([0, rng.uniform(0.5, 1.2)], p=[0.35, 0.65]))
        if index >= talkers - walkers:
            range_deg = rng.choice([25, 50, 90, 180], p=[0.2, 0.35, 0.3, 0.15])
            path = paths.walking(rng, path, samples, range_deg, slowest_m_per_s)
        elif sways:
            path = paths.swaying(rng, path, samples)
        placed.append((path, levels_db[index]))
    return placed


def _somewhere(rng: np.random.Generator, space: Space, nearest_m: float, farthest_m: float) -> paths.Path:
    distance_m = log_uniform(rng, nearest_m, farthest_m) + space.array.width_m / 2
    place_m = paths.place(rng.uniform(0, 360), distance_m, rng.uniform(-0.3, 0.4) * min(distance_m, 1.5))
    return paths.still(place_m, unit(rng.standard_normal(3)) * rng.random())


def from_all_round(rng: np.random.Generator, space: Space, sound: np.ndarray, tint: np.ndarray) -> np.ndarray:
    return acoustics.through(sound, acoustics.diffuse_response(rng, space), space.array.colours + tint, steady=True)


def intruder(rng: np.random.Generator, space: Space, stock: Stock, name: str, samples: int) -> np.ndarray:
    if name == "buffeting":
        return devices.buffeting(rng, len(space.array.places_m), samples)
    if name == "performance":  # One mic cannot tell where words come from, so it gets only those that are sung.
        sound = stock.some_performance(rng, samples, spoken_odds=0.3 * (len(space.array.places_m) > 1))
        return acoustics.heard(rng, space, sound, _somewhere(rng, space, 0.5, 3), colour(rng, rng.uniform(-2, 2), 2))
    if name == "babble":
        tint = colour(rng, rng.uniform(-3, 0), 2)
        return sum(from_all_round(rng, space, stock.some_babble(rng, samples), tint) for _ in range(2))
    if name == "ambience":
        tint = colour(rng, rng.uniform(-5, 1), 3)
        return sum(from_all_round(rng, space, stock.some_noise(rng, samples), tint) for _ in range(rng.integers(1, 3)))
    make = {
        "machine": sounds.machine,
        "clatter": stock.some_clatter,
        "noise": stock.some_noise,
        "music": stock.some_music,
    }
    tint = colour(rng, rng.uniform(-7, 1) if name == "machine" else rng.uniform(-2, 2), rng.uniform(0, 4))
    path = _somewhere(rng, space, 0.5, 3.5)
    if name == "noise" and rng.random() < 0.2:  # Traffic, or a vacuum cleaner.
        path = paths.walking(rng, path, samples, 90)
    sound = make[name](rng, samples)
    if name == "music" and len(space.array.places_m) > 1 and rng.random() < 0.1:
        sound = at_level(sound, 0) + at_level(stock.some_lyrics(rng, samples), rng.uniform(-5, 4))
    return acoustics.heard(rng, space, sound, path, tint)


def _reference(rng: np.random.Generator, stock: Stock, samples: int) -> np.ndarray:
    """An assistant, a call, music or a chime."""
    kind = rng.random()
    if kind < 0.35:
        return stock.some_music(rng, samples) if kind < 0.3 else stock.some_clatter(rng, samples)
    sent = at_level(random_speech(rng, stock.voices[rng.integers(len(stock.voices))], samples), 0)
    if kind < 0.75:
        talking = activity.random_conversation(rng, 1, samples / RATE)
        sent *= by_sample(activity.with_pauses(rng, talking)[0])
    return sent + at_level(stock.some_noise(rng, samples), rng.uniform(-45, -12)) if rng.random() < 0.4 else sent


def _echo(rng: np.random.Generator, space: Space, sent: np.ndarray) -> np.ndarray:
    path = _somewhere(rng, space, 0.05, 1.5)
    if rng.random() < 0.2:  # The device is held, or people move beside it.
        path = paths.swaying(rng, path, len(sent))
    return acoustics.heard(rng, space, devices.random_playback(rng, sent), path, colour(rng, 0, rng.uniform(0, 5)))


def random_scene(
    rng: np.random.Generator,
    stock: Stock,
    mics: int,
    seconds: int,
    trouble: float = 1.0,
    subject: Subject | None = None,
) -> Scene:
    """`trouble` scales the odds of noises and of a loudspeaker. A `subject` is what the scene is sure to have."""
    samples = seconds * RATE
    conditions = _random_conditions(rng, mics, seconds, trouble)
    if subject:
        conditions = _about(rng, subject, conditions)
    space, talking = random_space(rng, mics, conditions.rt60_s, samples), conditions.talking

    rumble = white(rng, samples) * swell(rng, samples, rng.choice([0, 0.3], p=[0.8, 0.2]), log_uniform(rng, 0.3, 6))
    heard = at_level(from_all_round(rng, space, rumble, colour(rng, rng.uniform(-7, -1), 2)), conditions.noise_db)
    hiss_db = conditions.noise_db - rng.uniform(-2, rng.choice([12, 40], p=[0.2, 0.8]))
    heard += at_level(devices.sensor_noise(rng, mics, samples), hiss_db)
    for name, level_db in conditions.intruders_db.items():
        heard += at_level(intruder(rng, space, stock, name, samples), level_db)

    images = np.zeros((len(talking), samples), np.float32)
    cast = rng.choice(len(stock.voices), len(talking), replace=len(stock.voices) < len(talking))
    shared_tint = colour(rng, rng.normal(0, 1), rng.choice([0, 1.5, 3]))
    for talker, (path, level_db) in enumerate(_talkers(rng, space, len(talking), samples, subject)):
        if talking[talker].sum() < 10:
            talking[talker] = False
            continue
        speech = random_speech(rng, stock.voices[cast[talker]], samples) * by_sample(talking[talker])
        image = acoustics.heard(
            rng, space, speech, path, shared_tint + colour(rng, rng.normal(0, 0.6), rng.uniform(0, 2))
        )
        image = at_level(image, level_db + 10 * np.log10(talking[talker].mean()))
        heard += image
        images[talker] = image[0]

    references, echo = np.zeros((samples, 0), np.float32), np.zeros_like(heard)
    if conditions.echo_db is not None:
        references = at_level(_reference(rng, stock, samples), rng.uniform(-6, 16))[:, None]
        if (fate := rng.random()) < 0.05:  # Nothing plays, and the line hisses or hums.
            references = at_level(sounds.machine(rng, samples), -50)[:, None]
        elif fate > 0.11:  # Otherwise it plays into headphones.
            echo = at_level(_echo(rng, space, references[:, 0]), conditions.echo_db)
    heard += echo
    if rng.random() < (0.04 if conditions.echo_db is None else 0.25):
        gain = devices.recorder_gain(rng, heard[0])
        heard, images, echo = heard * gain, images * gain, echo * gain
    if subject == "loudspeaker" and mics == 1 and rng.random() < 0.25:
        heard, images, echo = devices.denoised(rng, heard, images, echo)
    if rng.random() < 0.03:
        heard = np.clip(heard, *np.array([-1, 1], np.float32) * max(heard.std() * rng.uniform(3, 7), TALKER_RMS))
    if rng.random() < 0.15:
        saved_rate = rng.choice([8000, 11_025, 14_000, 15_000], p=[0.4, 0.1, 0.25, 0.25])
        heard, images = devices.band_limited(heard, saved_rate), devices.band_limited(images, saved_rate)
    if rng.random() < 0.04:  # Digital silence at the start.
        muted = rng.integers(talking.shape[1] // 4)
        heard[:, : muted * TICK] = images[:, : muted * TICK] = talking[:, :muted] = 0
    return Scene(heard.T, references, images.T, echo.T, talking)
