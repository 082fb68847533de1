"""Trains the voice network."""

from collections.abc import Iterator
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
from optax import sigmoid_binary_cross_entropy as cross_entropy

from edge_bss.kernels.layers import Weights
from edge_bss.kernels.voice import network
from edge_bss.kernels.voice.grid import BAND_CUES, BANDS, FRAME_CUES, FRAMES, GATE_CUE, LEVEL_CUE, band_means
from edge_bss.runtime.voice.cues import VoiceCues
from tools.scenes.life import MOST_TALKERS, random_scene
from tools.training import truth
from tools.training.descent import descend, figures_of, random_weights
from tools.training.shards import Run, Shard, shards_for

WEIGHTS_PATH = network.WEIGHTS_PATH
SCENES, STEPS = 13_000, 9000
GENERAL_SHARDS = 32  # Those after them are about what is most easily taken for a talker.
SECONDS = 12
TROUBLE = 1.6
MIC_SHARES = {1: 0.55, 2: 0.2, 4: 0.25}
BATCH = 8
AUDIBLE_SHARE = 0.2
CUE_STEPS, SHARE_STEPS = 32, 255  # Both are stored as bytes.
COMPARED_EVERY, LEAST_APART = 4, 8  # Timbres are compared at every fourth frame, a second or more apart.

_FRAMES = SECONDS * FRAMES
EXAMPLE = np.dtype(
    [
        ("band_cues", np.int8, (_FRAMES, BAND_CUES, BANDS)),
        ("frame_cues", np.float16, (_FRAMES, FRAME_CUES)),
        ("shares", np.uint8, (_FRAMES, BANDS)),
        ("talker_shares", np.float16, (MOST_TALKERS, _FRAMES)),
        ("voices", np.int8, (_FRAMES,)),
    ]
)


def cues_of(audio: np.ndarray, mics: int) -> Iterator[tuple[SimpleNamespace, SimpleNamespace]]:
    """The kernel's inputs and outputs for each second."""
    listen = VoiceCues(mics, truth.kernels_for(VoiceCues.kernel_key(mics)))
    for second in truth.seconds_of(audio, mics):
        yield listen.inputs, listen(second, np.ones(mics, np.float32))


def features(audio: np.ndarray, mics: int) -> list[np.ndarray]:
    return [np.concatenate([cues.band_cues, cues.frame_cues], axis=None) for _, cues in cues_of(audio, mics)]


def examples(rng: np.random.Generator, shard: Shard) -> np.ndarray:
    if shard.number <= GENERAL_SHARDS:
        mics = shard.mics or int(rng.choice(list(MIC_SHARES), p=list(MIC_SHARES.values())))
        scene = random_scene(rng, shard.stock, mics, SECONDS, TROUBLE)
    else:
        mics = shard.mics or 1
        scene = random_scene(rng, shard.stock, mics, SECONDS, subject="music" if shard.number % 3 else "loudspeaker")
    seconds = [
        (inputs.spectra[:, :, 0].copy(), cues.band_cues.copy(), cues.frame_cues.copy())
        for inputs, cues in cues_of(scene.audio, mics)
    ]
    first_mic, band_cues, frame_cues = map(np.stack, zip(*seconds, strict=True))
    powers = band_means(truth.powers(scene, first_mic)).reshape(-1, _FRAMES, BANDS)
    shares, emphasis = powers[:-1] / powers.sum(0), powers.sum(0) ** 0.3
    example = (
        np.rint(band_cues * CUE_STEPS).clip(-127, 127).reshape(_FRAMES, BAND_CUES, BANDS),
        frame_cues.reshape(_FRAMES, FRAME_CUES),
        np.rint(shares.sum(0) * SHARE_STEPS),
        (shares * emphasis).sum(2) / emphasis.sum(1),
        truth.talking(scene).sum(0).ravel(),
    )
    return np.array(example, EXAMPLE)


def _timbre_loss(timbre: jax.Array, talker_shares: jax.Array) -> jax.Array:
    timbre, shares = timbre[::COMPARED_EVERY], talker_shares[:, ::COMPARED_EVERY].astype(jnp.float32) ** 3
    timbre *= jax.lax.rsqrt((timbre**2).sum(1, keepdims=True) + 1e-6)
    places = np.arange(len(timbre))
    apart = (np.abs(places[:, None] - places) >= LEAST_APART).astype(np.float32)
    same = shares.T @ shares * apart
    different = shares.sum(0) * shares.sum(0)[:, None] * apart - same
    logits = 8 * (timbre @ timbre.T) - 4
    return (same * jax.nn.softplus(-logits) + 2 * different * jax.nn.softplus(logits)).mean()


def loss(weights: Weights, example: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    cues = example["band_cues"] / np.float32(CUE_STEPS)
    cues += np.eye(BAND_CUES, dtype=np.float32)[LEVEL_CUE, :, None] * example["tint"]
    _, speech = network.hear_speech(weights, network.no_past(), cues, example["frame_cues"].astype(jnp.float32))
    talking = example["voices"] > 0
    # Speech that is drowned cannot be asked for, or any loud noise would come to mean that someone may be talking.
    loudest = jax.lax.reduce_window(example["talker_shares"].sum(0), np.float16(0), jax.lax.max, (25,), (1,), "SAME")
    fair = jnp.where(talking, jnp.clip(loudest / AUDIBLE_SHARE - 0.5, 0, 1), 1)
    figures = {
        "shares": (cross_entropy(speech.shares, example["shares"] / SHARE_STEPS) * (0.2 + cues[:, GATE_CUE])).mean(),
        "talking": (cross_entropy(speech.talking, talking) * fair).mean(),
        "overlap": cross_entropy(speech.overlap, example["voices"] > 1) @ fair / _FRAMES,
        "timbre": _timbre_loss(speech.timbre, example["talker_shares"]),
    }
    total = 2 * figures["shares"] + figures["talking"] + 0.4 * figures["overlap"] + 2 * figures["timbre"]
    return total, figures | {"frames_right": 1 - (((speech.talking > 0) != talking) * fair).mean()}


def _batch(scenes: np.ndarray, tint: np.ndarray) -> dict[str, np.ndarray]:
    return {name: np.ascontiguousarray(scenes[name]) for name in EXAMPLE.names} | {"tint": tint.astype(np.float32)}


def train(run: Run) -> tuple[Weights, dict[str, float]]:
    held_out, shards = shards_for(run, examples)

    def batch_for(step: int) -> dict[str, np.ndarray]:
        """Recoloured, so that the network cannot learn a scene by its looks."""
        rng = run.rng(2, step)
        scenes = np.stack([shards[rng.integers(len(shards))][rng.integers(len(held_out))] for _ in range(BATCH)])
        tint = rng.normal(0, 0.07, (BATCH, BANDS)).cumsum(1)
        return _batch(scenes, tint - tint.mean(1, keepdims=True))

    start = random_weights(run.rng(0), network.LAYERS)
    weights = descend(start, loss, batch_for, run.steps, 5e-3, run.work / f"{run.scenes}-{run.steps}.checkpoint")
    return weights, figures_of(loss, weights, _batch(held_out, np.zeros((len(held_out), BANDS))))
