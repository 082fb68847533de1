"""Meetings: people round a table, who lean and turn between their turns, and sometimes change seats."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tools.scenes import acoustics, activity, devices, life, paths
from tools.scenes.acoustics import Space
from tools.scenes.composer import Scene, compose
from tools.scenes.rooms import Room, responses_from, room
from tools.scenes.signals import RATE, TICK, at_level, by_sample, colour, log_uniform, looped, sped_up, white
from tools.scenes.speech import continuous_speech, voices
from tools.scenes.stock import Stock

SPEEDS = (0.84, 0.92, 1.0, 1.09, 1.19)  # Each makes a voice another's.
INTRUDERS = {"clatter": 0.35, "machine": 0.12, "ambience": 0.12, "noise": 0.08, "music": 0.05}  # The odds of each.


class Meeting(NamedTuple):
    scene: Scene
    seats: np.ndarray  # [people, ticks]: the number of the seat that each is in.


def _space(rng: np.random.Generator, mics: int, samples: int) -> Space:
    rt60_s = rng.uniform(*rng.choice([(0.1, 0.25), (0.25, 0.7), (0.7, 1.0)], p=[0.08, 0.82, 0.1]))
    return replace(life.random_space(rng, mics, rt60_s, samples), turns=None)


def _background(rng: np.random.Generator, space: Space, stock: Stock, samples: int) -> np.ndarray:
    level_db = -rng.uniform(12, 36)
    sound = life.from_all_round(rng, space, white(rng, samples), colour(rng, rng.uniform(-7, -1), 2))
    hiss = devices.sensor_noise(rng, len(sound), samples)
    sound = at_level(sound, level_db) + at_level(hiss, level_db - rng.uniform(3, 30))
    for name, odds in INTRUDERS.items():
        if rng.random() < odds:
            sound += at_level(life.intruder(rng, space, stock, name, samples), rng.uniform(-26, -10))
    return sound


def _seat(rng: np.random.Generator, space: Space, bearing_deg: float) -> np.ndarray:
    return paths.place(bearing_deg, rng.uniform(0.55, 2.4) + space.array.width_m / 2, rng.uniform(0.1, 0.55))


def _pose(rng: np.random.Generator, seat_m: np.ndarray, reach_m: float, beam: float) -> paths.Path:
    facing_deg = np.degrees(np.arctan2(-seat_m[1], -seat_m[0])) + rng.normal(0, 45)
    return paths.still(seat_m + rng.uniform(-reach_m, reach_m, 3), beam * paths.place(facing_deg, 1, 0))


def _speech(rng: np.random.Generator, voice: Path, speed: float, samples: int) -> np.ndarray:
    speech = looped(rng, continuous_speech(voice), int(samples * speed * 1.01) + TICK)
    return at_level(sped_up(speech, speed)[:samples], 0)


def _cast(rng: np.random.Generator, stock: Stock, people: int) -> np.ndarray:
    """Each folder of voices is drawn on as often as any other."""
    _, folders, sizes = np.unique([str(path.parent) for path in stock.voices], return_inverse=True, return_counts=True)
    return rng.choice(len(folders), people, replace=len(folders) < people, p=1 / sizes[folders] / len(sizes))


def _add(image: np.ndarray, start: int, sound: np.ndarray) -> None:
    image[:, start : start + sound.shape[1]] += sound[:, : image.shape[1] - start]


def random_readings(
    rng: np.random.Generator, stock: Stock, mics: int, people: int, seconds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each person reads for `seconds` in one seat, and on for as long in another.

    Returns the audio, and for each person a number that stands for their voice and its speed.
    """
    length = seconds * RATE
    space, cast = _space(rng, mics, 2 * people * length), _cast(rng, stock, people)
    speeds, tint = rng.integers(len(SPEEDS), size=people), colour(rng, rng.normal(0, 0.7), rng.uniform(0, 1.5))
    heard = _background(rng, space, stock, 2 * people * length)
    for person, (voice, speed) in enumerate(zip(cast, speeds, strict=True)):
        for half, speech in enumerate(_speech(rng, stock.voices[voice], SPEEDS[speed], 2 * length).reshape(2, -1)):
            pose = _pose(rng, _seat(rng, space, rng.uniform(0, 360)), 0, rng.uniform(0, 1.2))
            image = acoustics.heard(rng, space, speech, pose, tint + colour(rng, rng.normal(0, 0.3), rng.uniform(0, 1)))
            _add(heard, (2 * person + half) * length, at_level(image, rng.uniform(-5, 5)))
    return heard.T, cast * len(SPEEDS) + speeds


def changing_seats(talking: np.ndarray, place: Room, at_s: float, seats: list[int], seed: int = 0) -> Scene:
    """A plain scene, in which person i moves from seat i to `seats[i]` at a moment of silence."""
    before, after = (compose(talking, own, seed=seed) for own in (place, replace(place, seats=place.seats[seats])))
    cut = round(at_s * RATE)
    mics, images = (np.vstack([getattr(before, name)[:cut], getattr(after, name)[cut:]]) for name in ("mics", "images"))
    return replace(before, mics=mics, images=images)


def round_table(talking: np.ndarray, seed: int = 0) -> Scene:
    """A plain scene of any number of people, evenly spaced. The few synthetic voices serve again at other speeds."""
    rng, place, cast, samples = np.random.default_rng(seed), room(seed), voices(), talking.shape[1] * TICK
    seats = responses_from(rng, place.space, paths.place(360 / len(talking) * np.arange(len(talking)), 1.1, 0.3))
    scene, images = compose(talking[:0], place, seed=seed), []
    for person, (seat, ticks) in enumerate(zip(seats, talking, strict=True)):
        speech = _speech(rng, cast[person % len(cast)], (1, 0.86, 1.16)[person // len(cast)], samples)
        image = acoustics.through(speech * by_sample(ticks), seat.T)
        images.append(at_level(image, 10 * np.log10(ticks.mean())).T)
    return replace(scene, mics=scene.mics + sum(images), images=np.array(images)[..., 0].T, talking=talking)


def _conversation(rng: np.random.Generator, people: int, seconds: int) -> np.ndarray:
    """Some meetings are livelier than others."""
    talking = activity.random_conversation(rng, people, seconds)
    for start in rng.integers(talking.shape[1], size=rng.poisson(rng.uniform(0, 0.12) * seconds)):
        talking[rng.integers(people), start : start + round(log_uniform(rng, 35, 220))] = True
    return activity.with_pauses(rng, talking) if rng.random() < 0.25 else talking


def _seating(rng: np.random.Generator, talking: np.ndarray, moving_odds: float) -> np.ndarray:
    """Those who move do so in silence, about halfway."""
    seats = np.repeat(np.arange(len(talking))[:, None], talking.shape[1], axis=1)
    for person in np.flatnonzero(rng.random(len(talking)) < moving_odds):
        moment = round(rng.uniform(0.4, 0.6) * talking.shape[1])
        seats[person, moment + talking[person, moment:].argmin() :] = seats.max() + 1
    return seats


def random_meeting(
    rng: np.random.Generator, stock: Stock, mics: int, people: int, seconds: int, moving_odds: float = 0.0
) -> Meeting:
    samples = seconds * RATE
    space, talking = _space(rng, mics, samples), _conversation(rng, people, seconds)
    seats = _seating(rng, talking, moving_odds)
    chairs = seats.max() + 1
    step_deg = rng.choice([360, max(180, 30 * chairs)], p=[0.8, 0.2]) / chairs
    slack = max(0.5 - rng.uniform(10, 20) / step_deg, 0)
    bearings_deg = rng.uniform(0, 360) + step_deg * (rng.permutation(chairs) + rng.uniform(-slack, slack, chairs))
    heard, images = _background(rng, space, stock, samples), np.zeros((people, samples), np.float32)
    tint, reach_m = colour(rng, rng.normal(0, 0.7), rng.uniform(0, 1.5)), rng.uniform(0.02, 0.12)
    for person, voice in enumerate(_cast(rng, stock, people)):
        speech = _speech(rng, stock.voices[voice], rng.uniform(0.9, 1.1), samples) * by_sample(talking[person])
        image, beam, sways = np.zeros_like(heard), rng.uniform(0.3, 1.2), rng.random() < 0.15
        turns = np.flatnonzero(np.diff(talking[person], prepend=False, append=False)).reshape(-1, 2)
        for seat in np.unique(seats[person]):
            seat_m = _seat(rng, space, bearings_deg[seat])
            poses = [(_pose(rng, seat_m, reach_m, beam), rng.integers(2**32)) for _ in range(rng.choice([1, 2, 4, 12]))]
            for start, end in TICK * turns[seats[person, turns[:, 0]] == seat]:
                pose, seed = poses[rng.integers(len(poses))]  # A pose that is taken again sounds the same.
                words = np.pad(speech[start:end], (0, RATE // 2))
                path = paths.swaying(rng, pose, len(words)) if sways else pose
                _add(image, start, acoustics.heard(np.random.default_rng(seed), space, words, path, tint))
        if len(turns):
            image = at_level(image, rng.uniform(-6, 5) + 10 * np.log10(talking[person].mean()))
        heard += image
        images[person] = image[0]
    return Meeting(Scene(heard.T, np.zeros((samples, 0), np.float32), images.T, np.zeros_like(heard.T), talking), seats)
