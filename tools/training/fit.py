"""Fits the pooled rule's network to the shards: first the part that reads one window, then the part that remembers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import click
import jax
import jax.numpy as jnp
import numpy as np
import optax

from edge_bss.dimensions import MAX_TALKERS
from edge_bss.kernels.counting import network
from edge_bss.kernels.counting.cues import LEVELS
from edge_bss.kernels.counting.features import Features
from edge_bss.kernels.counting.network import Weights
from tools.training.examples import PAIR_STEPS

BATCH = 24
CONTEXT_BATCH = 256
LONG_WINDOW_SHARE = 0.02  # Of the steps.
SAME_TALKER_WEIGHT, ACTIVITY_WEIGHT = 4.0, 0.5
CROWD_RARITY = 1.0  # In log odds: four at once are rarer in life than in the shards, which must teach the hard case.
SMALL_LAYERS = ("spread", "update", "count", "same_talker", "activity", "correction")  # These start near zero.


class Truth(NamedTuple):
    fewest: jax.Array
    most: jax.Array
    mics: jax.Array


def truth_of(examples: np.ndarray) -> Truth:
    return Truth(*(np.ascontiguousarray(examples[name]) for name in Truth._fields))


def features_of(examples: np.ndarray) -> Features:
    """With the tables still as bytes."""
    return Features(examples["pairs"], *(examples[name].astype(np.float32) for name in Features._fields[1:]))


def _read(weights: Weights, features: Features) -> network.Reading:
    return network.read_window(weights, features._replace(pairs=features.pairs / np.float32(PAIR_STEPS)))


def random_weights(rng: np.random.Generator, layers: dict[str, tuple[int, int]]) -> dict[str, np.ndarray]:
    weights = {}
    for name, (inputs, outputs) in layers.items():
        spread = (0.3 if name.startswith(SMALL_LAYERS) else 1) / np.sqrt(inputs)
        weights[name] = np.pad(rng.normal(0, spread, (inputs, outputs)), ((0, 1), (0, 0))).astype(np.float32)
    return weights


def count_loss(logits: jax.Array, truth: Truth) -> jax.Array:
    """Any count that is right, once it is cut to what the mics can tell, will do."""
    countable = jnp.minimum(truth.mics, MAX_TALKERS)
    counts = jnp.minimum(jnp.arange(MAX_TALKERS + 1), countable)
    right = (counts >= jnp.minimum(truth.fewest, countable)) & (counts <= truth.most)
    return -jnp.log((jax.nn.softmax(logits) * right).sum() + 1e-6)


def window_loss(weights: Weights, example: tuple[Features, jax.Array, Truth]) -> tuple[jax.Array, jax.Array]:
    """The count alone says too little to learn from quickly, so each slot and each pair of slots is scored too."""
    features, talker_power, truth = example
    reading, mask = _read(weights, features), features.slot_mask
    loudness = jnp.sqrt(talker_power + 0.3 * jnp.pad(talker_power, ((0, 0), (1, 0)))[:, :-1])
    loudness /= jnp.sqrt((loudness**2).sum(0) + 0.02)
    same_talker = optax.sigmoid_binary_cross_entropy(reading.same_talker, loudness.T @ loudness)
    voices = (talker_power / (talker_power + 0.03)).sum(0)
    activity = optax.sigmoid_binary_cross_entropy(reading.speech, jnp.minimum(voices, 1))
    activity += (reading.voices - voices) ** 2 / 2
    counting = count_loss(network.dense(weights["count"], reading.summary), truth)
    shares = mask / mask.sum()
    return counting + SAME_TALKER_WEIGHT * shares @ same_talker @ shares + ACTIVITY_WEIGHT * shares @ activity, counting


def _window_gradient(weights: Weights, batch: tuple) -> tuple[Weights, jax.Array]:
    """One example at a time, whose tables stay in the cache: on a CPU that is faster than `vmap`."""

    def add(total: Weights, example: tuple) -> tuple[Weights, jax.Array]:
        gradient, counting = jax.grad(window_loss, has_aux=True)(weights, example)
        return jax.tree.map(lambda so_far, part: so_far + part / BATCH, total, gradient), counting

    gradient, counting = jax.lax.scan(add, jax.tree.map(jnp.zeros_like, weights), batch)
    return gradient, counting.mean()


def _descend(weights: Weights, gradient_of: Callable, batches: Iterator[tuple], steps: int, rate: float) -> Weights:
    schedule = optax.join_schedules(
        [optax.linear_schedule(0, rate, 50), optax.linear_schedule(rate, rate / 100, max(steps - 50, 1))], [50]
    )
    optimiser = optax.chain(optax.clip_by_global_norm(2.0), optax.contrib.muon(schedule, weight_decay=0.05))

    @jax.jit
    def step(weights: Weights, state: optax.OptState, batch: tuple) -> tuple[Weights, optax.OptState, jax.Array]:
        gradient, loss = gradient_of(weights, batch)
        updates, state = optimiser.update(gradient, state, weights)
        return optax.apply_updates(weights, updates), state, loss

    state, losses = optimiser.init(weights), []
    for done, batch in zip(range(1, steps + 1), batches, strict=False):
        weights, state, loss = step(weights, state, batch)
        losses.append(float(loss))
        if done % 1000 == 0:
            click.echo(f"step {done} of {steps}: the count's loss is {np.mean(losses[-1000:]):.3f}", err=True)
    return weights


def _window_batches(rng: np.random.Generator, shards: list[np.ndarray]) -> Iterator[tuple]:
    """Recoloured and blurred a little, so that the network cannot learn a scene by its looks."""
    usual, long = ([s.ravel() for s in shards if (s.dtype == shards[0].dtype) == same] for same in (True, False))
    while True:
        source = long if long and rng.random() < LONG_WINDOW_SHARE else usual
        drawn = [source[index] for index in rng.integers(len(source), size=BATCH)]
        examples = np.stack([shard[rng.integers(len(shard))] for shard in drawn])
        features = features_of(examples)
        tint = rng.normal(0, 0.05, (BATCH, 1, LEVELS)).cumsum(2)
        features.slots[..., :LEVELS] += tint - tint.mean(2, keepdims=True)
        features.window[...] += rng.normal(0, 0.04, features.window.shape)
        yield features, examples["talker_power"].astype(np.float32), truth_of(examples)


def fit_window(rng: np.random.Generator, shards: list[np.ndarray], steps: int) -> Weights:
    weights = random_weights(rng, network.WINDOW_LAYERS)
    return _descend(weights, _window_gradient, _window_batches(rng, shards), steps, rate=5e-3)


@jax.jit
def _summaries(weights: Weights, features: Features) -> jax.Array:
    return jax.lax.map(lambda window: _read(weights, window).summary, features)


def remembered_summaries(weights: Weights, shard: np.ndarray) -> np.ndarray:
    """`[examples, windows, width]`, as the kernel would hold them at each second of each scene."""
    summaries = np.stack([_summaries(weights, features_of(scene)) for scene in shard])
    ages = range(network.REMEMBERED_WINDOWS + 1)
    stacked = np.stack([np.pad(summaries, ((0, 0), (age, 0), (0, 0)))[:, : shard.shape[1]] for age in ages], axis=2)
    return stacked.reshape(-1, *stacked.shape[2:])


def fit_context(rng: np.random.Generator, weights: Weights, shards: list[np.ndarray], steps: int) -> Weights:
    summaries = np.concatenate([remembered_summaries(weights, shard) for shard in shards])
    truths = Truth(*np.concatenate([truth_of(shard.ravel()) for shard in shards], axis=1))

    def batches() -> Iterator[tuple]:
        while True:
            chosen = rng.integers(len(summaries), size=CONTEXT_BATCH)
            # A stream can start at any moment, so sometimes the older windows are forgotten.
            kept = np.arange(summaries.shape[1]) <= rng.integers(4 * summaries.shape[1], size=(CONTEXT_BATCH, 1))
            yield summaries[chosen] * kept[..., None], Truth(*(part[chosen] for part in truths))

    def loss(context: Weights, batch: tuple) -> tuple[jax.Array, jax.Array]:
        logits = jax.vmap(lambda windows: network.count_logits({**weights, **context}, windows))(batch[0])
        mean = jax.vmap(count_loss)(logits, batch[1]).mean()
        return mean, mean

    context = random_weights(rng, network.CONTEXT_LAYERS)
    context = _descend(context, jax.grad(loss, has_aux=True), batches(), steps, rate=3e-3)
    return {**weights, **context, "correction": context["correction"].at[-1, MAX_TALKERS].add(-CROWD_RARITY)}


def share_right(weights: Weights, shard: np.ndarray) -> float:
    """The share of windows in which the right counts are likelier than all the others together."""
    logits = jax.vmap(lambda windows: network.count_logits(weights, windows))(remembered_summaries(weights, shard))
    return float((jax.vmap(count_loss)(logits, truth_of(shard.ravel())) < np.log(2)).mean())
