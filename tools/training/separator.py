"""Trains the separator's network through the Wiener filter, on the models that the real slow path makes."""

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.dimensions import BINS, SEPARATOR_FRAMES
from edge_bss.kernels.layers import Weights
from edge_bss.kernels.linalg.complex import Complex
from edge_bss.kernels.program import zeros_of
from edge_bss.kernels.separation import frames, network
from edge_bss.kernels.separation.classes import REST, Models, axes
from edge_bss.kernels.separation.cues import Frame, Latest, cues_of, remember
from edge_bss.kernels.separation.mixture import in_use
from edge_bss.kernels.separation.talkers import estimate_step
from tools.scenes.life import random_scene
from tools.training import separator_examples
from tools.training.descent import descend, figures_of, random_weights
from tools.training.separator_examples import STORED_GAIN
from tools.training.shards import Run, Shard, shards_for

WEIGHTS_PATH = network.WEIGHTS_PATH
SCENES, STEPS = 1750, 6500
# The mics and the talkers' classes of each shard in turn. The first is held out.
SHAPES = ((4, 2), (4, 2), (4, 4), (2, 2), (4, 2), (1, 1), (4, 2), (4, 4))
SUBJECT_SHARES = {  # By the number of the talkers' classes.
    1: {None: 0.2, "music": 0.25, "loudspeaker": 0.55},
    2: {"two": 0.6, None: 0.15, "music": 0.1, "loudspeaker": 0.15},
    4: {"crowd": 0.6, None: 0.3, "two": 0.1},
}
DEAD_MIC_ODDS = 0.15
KEPT_PERIODS, MOST_SKIPPED = 8, 8
PERIODS, BATCH = 2, 4
STRANGER_EMPHASIS = 1.5  # First words are rare, and matter most.
SETTLING_FRAMES = 4  # The state starts empty, so these are not scored.
SOURCE_FLOOR, VOICE_FLOOR = 2e-3, 3e-5  # Errors with a smaller share of the sound no longer matter.
VOICE_WEIGHT = 0.25
WHITENING = 0.25  # Gives the faint, high bins more say than their power would: a recogniser needs them.


def examples(rng: np.random.Generator, shard: Shard) -> np.ndarray:
    mics, talkers = (shard.mics, min(shard.mics, 2)) if shard.mics else SHAPES[shard.number % len(SHAPES)]
    subjects = SUBJECT_SHARES[talkers]
    subject = rng.choice(list(subjects), p=list(subjects.values()))
    skipped = rng.choice([0, rng.integers(MOST_SKIPPED + 1)], p=[0.35, 0.65])
    working = mics - (mics > 3 and rng.random() < DEAD_MIC_ODDS)
    scene = random_scene(rng, shard.stock, working, skipped + KEPT_PERIODS + 1, subject=subject)
    return separator_examples.periods_of(scene, mics, talkers, slice(skipped, skipped + KEPT_PERIODS))


def _as_batch(periods: np.ndarray) -> dict[str, np.ndarray]:
    return {name: np.ascontiguousarray(periods[name]) for name in periods.dtype.names}


def _first_state(mics: int, talkers: int) -> frames.State:
    return zeros_of(frames.State, **axes(mics, talkers), **network.AXES)


def _models(period: dict[str, jax.Array]) -> Models:
    return estimate_step(**{name: period[name] for name in ("sums", "delays", "reverberation", "noise", "live")}).models


def _frame(period: dict[str, jax.Array], spectra: jax.Array, echo: jax.Array) -> tuple[Complex, Frame, jax.Array]:
    live = period["live"]
    x = in_use(Complex.from_planes(spectra.astype(jnp.float32) / STORED_GAIN), live)
    removed, residual = (echo.astype(jnp.float32) / STORED_GAIN) ** 2
    return x, Frame.of(x, residual, period["whitener"], live), live.sum() * removed


def features(audio: np.ndarray, mics: int) -> list[np.ndarray]:
    """Of the last period. In place of the network, each frame goes to the classes in turn."""
    witness = separator_examples.witness_of(audio, mics)
    period = _as_batch(separator_examples.period_of(witness, witness.updates[-2], 2)[0][None])

    @jax.jit
    def cues(period):
        models, classes = _models(period), len(period["traits"])

        def step(past, given):
            number, *stored = given
            x, frame, removed = _frame(period, *stored)
            latest = Latest.of(past, frame, models, period["live"])
            images = x.planes()[:, :1] * (jnp.arange(classes)[:, None] == number % classes)
            found = cues_of(past, frame, latest, models, period["traits"][:, :1], removed)
            return remember(past, frame, latest, images), found

        given = jnp.arange(SEPARATOR_FRAMES), period["spectra"], period["echo"]
        return jax.lax.scan(step, _first_state(mics, 2).past, given)[1]

    return [*cues({name: values[0] for name, values in period.items()}), period["traits"]]


def images_of(weights: Weights, periods: dict[str, jax.Array]) -> jax.Array:
    """`[periods, frames, 2, classes, bins]`"""

    def of_period(state, period):
        models = _models(period)

        def of_frame(state, stored):
            return frames.unmix(weights, state, *_frame(period, *stored), models, period["traits"], period["live"])

        return jax.lax.scan(of_frame, state, (period["spectra"], period["echo"]))

    _, talkers, mics = periods["sums"].shape[:3]
    return jax.lax.scan(of_period, _first_state(mics, talkers), periods, unroll=True)[1]


def loss(weights: Weights, periods: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    """From the errors of the classes and of the voice, in dB over the mic."""

    def scored(spectra: jax.Array) -> jax.Array:
        return spectra.reshape(-1, 2, spectra.shape[3], BINS)[SETTLING_FRAMES:]

    def stored(name: str) -> jax.Array:
        return in_use(Complex.of(scored(periods[name]).astype(jnp.float32) / STORED_GAIN), jnp.ones(1)).re

    found, true, mic = scored(images_of(weights, periods))[:, :, :REST], stored("images"), stored("spectra")[:, :, :1]
    spectrum = (mic**2).sum((0, 1, 2)) + 1e-12
    tilt = (spectrum.reshape(-1, 16).mean(1).repeat(16) + 1e-4 * spectrum.mean()) ** -WHITENING

    def energies(spectra: jax.Array) -> jax.Array:
        return ((spectra**2).sum((0, 1)) * tilt).sum(1)

    whole, errors, sizes = energies(mic)[0] + 1e-12, energies(found - true), energies(true)
    exists = periods["traits"][:, :REST, 0].max(0)
    # A class that is silent can only leak, and matters less.
    matters = exists * (0.25 + sizes / (sizes + 0.02 * whole))
    sources = (matters * 10 * jnp.log10(errors / whole + SOURCE_FLOOR)).sum() / matters.sum()
    voice = 10 * jnp.log10(energies((found - true).sum(2, keepdims=True))[0] / whole + VOICE_FLOOR)
    is_at_first_mic = periods["live"][:, 0].min()
    return is_at_first_mic * (sources + VOICE_WEIGHT * voice) / 10, {"sources_db": sources, "voice_db": voice}


def _with_stranger(shard: np.ndarray) -> np.ndarray:
    """`[scenes, first periods]`"""
    return np.lib.stride_tricks.sliding_window_view(shard["has_stranger"], PERIODS, 1).max(2).astype(float)


def train(run: Run) -> tuple[Weights, dict[str, float]]:
    held_out, shards = shards_for(run, examples)
    odds = [1 + STRANGER_EMPHASIS * _with_stranger(shard) for shard in shards]

    def batch_for(step: int) -> dict[str, np.ndarray]:
        shard, chances = shards[step % len(shards)], odds[step % len(shards)]
        chosen = run.rng(2, step).choice(chances.size, BATCH, p=chances.ravel() / chances.sum())
        places = zip(*np.unravel_index(chosen, chances.shape), strict=True)
        return _as_batch(np.stack([shard[scene, first : first + PERIODS] for scene, first in places]))

    start, checkpoint = random_weights(run.rng(0), network.LAYERS), run.work / f"{run.scenes}-{run.steps}.checkpoint"
    weights = descend(start, loss, batch_for, run.steps, 6e-3, checkpoint)
    return weights, figures_of(loss, weights, _as_batch(held_out[:, -PERIODS:]))
