"""Trains the voice signature to name the training voices, and then calibrates it on voices that it has not heard."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.optimize import minimize

from edge_bss.dimensions import SECOND_SLOTS, SIGNATURE_WIDTH
from edge_bss.kernels.layers import Weights
from edge_bss.kernels.meetings import signature
from edge_bss.kernels.meetings.signature import BLOCKS, SLOT_CUES, WIDTH, likeness, voice_odds
from edge_bss.kernels.voice.grid import BANDS
from tools.scenes.meetings import SPEEDS, random_readings
from tools.training import voice
from tools.training.descent import descend, random_weights
from tools.training.shards import Run, Shard, shards_for

WEIGHTS_PATH = signature.WEIGHTS_PATH
SCENES, STEPS = 2000, 2000
PEOPLE, READING_S = 3, 6
BATCH, EXCERPT_SLOTS = 96, 40
SHARPNESS, MARGIN = 16, 0.15
CUE_STEPS = 32  # Cues are stored as bytes.
CALIBRATED_S = (1, 3, READING_S)

EXAMPLE = np.dtype([("cues", np.int8, (2, READING_S * SECOND_SLOTS, SLOT_CUES)), ("voice", np.int32)])


def features(audio: np.ndarray, mics: int) -> list[np.ndarray]:
    seconds = [(cues.band_cues.copy(), cues.frame_cues.copy()) for _, cues in voice.cues_of(audio, mics)]
    return [np.asarray(jax.jit(signature.slot_cues)(*map(np.concatenate, zip(*seconds, strict=True))))]


def examples(rng: np.random.Generator, shard: Shard) -> np.ndarray:
    """Of each person in one room. The cues of several mics are means over them, and much like those of one."""
    mics = shard.mics or int(rng.choice([1, 4], p=[0.7, 0.3]))
    audio, voices = random_readings(rng, shard.stock, mics, PEOPLE, READING_S)
    people = np.zeros(PEOPLE, EXAMPLE)
    people["cues"] = np.rint(features(audio, mics)[0] * CUE_STEPS).clip(-127, 127).reshape(people["cues"].shape)
    people["voice"] = voices
    return people


def _signatures(weights: Weights, cues: jax.Array) -> jax.Array:
    """`[readings, slots, SIGNATURE_WIDTH]`."""
    past = signature.Past(jnp.zeros((BLOCKS, WIDTH)))
    return jax.vmap(lambda reading: signature.sign(weights, past, reading)[1].signatures)(cues)


def loss(weights: Weights, batch: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    """The additive margin softmax (Wang et al., 2018)."""
    summed, names = _signatures(weights, batch["cues"]).sum(1), weights["names"][:-1]
    cosines = summed @ names * jax.lax.rsqrt((summed**2).sum(1, keepdims=True) * (names**2).sum(0) + 1e-12)
    right = jax.nn.one_hot(batch["voice"], cosines.shape[1])
    surprise = optax.softmax_cross_entropy(SHARPNESS * (cosines - MARGIN * right), right).mean()
    return surprise, {"naming": surprise, "named_right": (cosines.argmax(1) == batch["voice"]).mean()}


def _equal_error_rate(cosines: np.ndarray, same: np.ndarray) -> float:
    same = same[cosines.argsort()]
    return round(float(np.maximum(same.cumsum() / same.sum(), 1 - (~same).cumsum() / (~same).sum()).min()), 4)


def _calibrated(weights: Weights, rooms: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
    """On pairs as a meeting has them: in one room, in different seats, and saying different things."""
    cues = rooms["cues"].reshape(-1, *EXAMPLE["cues"].shape[1:]) / np.float32(CUE_STEPS)
    sums = np.asarray(_signatures(weights, cues)).cumsum(1)[:, np.multiply(CALIBRATED_S, SECOND_SLOTS) - 1]
    first, second = np.moveaxis(sums.reshape(len(rooms), PEOPLE, 2, len(CALIBRATED_S), -1), 2, 0)
    cosines = np.asarray(likeness(first[:, :, None, :, None], second[:, None, :, None]))
    cosines = cosines.reshape(-1, len(CALIBRATED_S), len(CALIBRATED_S))
    same, seconds = np.tile(np.eye(PEOPLE, dtype=bool).ravel(), len(rooms)), np.float32(CALIBRATED_S)

    @jax.jit
    @jax.value_and_grad
    def surprise(calibration: jax.Array) -> jax.Array:
        odds = voice_odds(calibration[None], cosines, seconds[:, None], seconds)
        return jax.nn.softplus(-odds[same]).mean() + jax.nn.softplus(odds[~same]).mean()

    bounds = [(1, SIGNATURE_WIDTH), (0.1, 10), (0.3, 0.95), (-0.5, 0.7)]
    fitted = minimize(lambda at: jax.tree.map(np.float64, surprise(at)), [10, 1, 0.8, 0.1], jac=True, bounds=bounds).x
    figures = {f"equal_error_{s}_s": _equal_error_rate(cosines[:, at, at], same) for at, s in enumerate(CALIBRATED_S)}
    return fitted[None], figures


def train(run: Run) -> tuple[Weights, dict[str, float]]:
    held_out, shards = shards_for(run, examples)
    people = np.concatenate(shards, axis=None)

    def batch_for(step: int) -> dict[str, np.ndarray]:
        """Slots from anywhere in a reading, recoloured and blurred, so that a voice is not known by its words."""
        rng, cues = run.rng(2, step), people["cues"]
        chosen, halves = rng.integers(len(people), size=(BATCH, 1)), rng.integers(2, size=(BATCH, 1))
        starts = rng.integers(cues.shape[2] - EXCERPT_SLOTS, size=(BATCH, 1))
        excerpts = cues[chosen, halves, starts + np.arange(EXCERPT_SLOTS)] / np.float32(CUE_STEPS)
        tint = rng.normal(0, 0.02, (BATCH, 1, BANDS)).cumsum(2)
        excerpts[..., : 2 * BANDS] += np.tile(tint - tint.mean(2, keepdims=True), 2)
        excerpts += 0.3 * (rng.random(excerpts.shape, np.float32) - 0.5)
        return {"cues": excerpts[None], "voice": people["voice"][chosen].T}

    names = (SIGNATURE_WIDTH, len(run.data.stock(held_out=False).voices) * len(SPEEDS))
    start = random_weights(run.rng(0), signature.LAYERS | {"names": names})
    weights = descend(start, loss, batch_for, run.steps, 5e-3, run.work / f"{run.scenes}-{run.steps}.checkpoint")
    calibration, figures = _calibrated(weights, held_out)
    return {name: weights[name] for name in signature.LAYERS} | {"calibration": calibration}, figures
