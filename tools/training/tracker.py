"""Trains the tracker's network: the part that reads one window, in two courses, and then the part that remembers.

The first course is full of crowds, which teach most. But a network expects what it has met, so the second has everyday
numbers of talkers. The part that remembers learns on scenes that the other has not seen, and so how far to trust it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
from optax import sigmoid_binary_cross_entropy as cross_entropy

from edge_bss.dimensions import MAX_TALKERS, SECOND_SLOTS, TRACKED_SECONDS, WINDOW_SLOTS
from edge_bss.kernels.layers import Weights, dense
from edge_bss.kernels.tracking import candidates, network
from edge_bss.kernels.tracking.features import PAIR_FEATURES, SAWADA_FEATURES, SLOT_FEATURES, WINDOW_FEATURES, Features
from edge_bss.kernels.tracking.similarity import COMPONENT_TABLES
from edge_bss.kernels.tracking.slots import LEVELS
from edge_bss.runtime.stream.stages import Findings, Setup, Speech
from edge_bss.runtime.tracking.window import Window
from edge_bss.runtime.voice.detector import SpeechDetector
from edge_bss.wire.records import HEALTHY, Record
from edge_bss.wire.thresholds import Thresholds
from tools.scenes import Scene
from tools.scenes.life import MOST_TALKERS, random_scene
from tools.training import truth
from tools.training.descent import descend, figures_of, random_weights
from tools.training.shards import Run, Shard, shards_for

WEIGHTS_PATH = candidates.WEIGHTS_PATH
SCENES, STEPS = 25_000, 63_000
FIRST_SCENES, FIRST_STEPS = 3 / 5, 5 / 7  # The first course's shares.
SECONDS = 12
MIC_SHARES = {1: 0.02, 2: 0.11, 3: 0.11, 4: 0.6, 5: 0.03, 6: 0.06, 7: 0.035, 8: 0.035}
CROWDED = {None: 0.54, "crowd": 0.25, "music": 0.13, "loudspeaker": 0.08}  # The share of each subject.
EVERYDAY = {
    None: 0.17,
    "crowd": 0.14,
    "walker": 0.16,
    "hall": 0.13,
    "uneven": 0.13,
    "noisy": 0.15,
    "music": 0.07,
    "loudspeaker": 0.05,
}
TROUBLE = 0.7
BATCH, CONTEXT_BATCH = 24, 256
PAIR_STEPS = 127  # Similarities are stored as bytes.
FEW_POINTS = 8.0  # A slot whose clear points weigh less than this is mostly nobody's.
AUDIBLE_SHARES = 0.8  # A talker whose shares of a window's slots add up to less is drowned, and may be missed.
WITHOUT_ICA_ODDS = 0.05  # So that what the ICA adds can be measured by taking it away.
KINSHIP_WEIGHT, ACTIVITY_WEIGHT = 2.5, 0.5

EXAMPLE = np.dtype(
    [
        ("pairs", np.int8, (PAIR_FEATURES, WINDOW_SLOTS, WINDOW_SLOTS)),
        ("slots", np.float16, (WINDOW_SLOTS, SLOT_FEATURES)),
        ("window", np.float32, (WINDOW_FEATURES,)),
        ("mask", np.float16, (WINDOW_SLOTS,)),  # All zeros if the window holds no speech.
        ("shares", np.float16, (MOST_TALKERS, WINDOW_SLOTS)),
        ("speaking", np.float16, (MOST_TALKERS, WINDOW_SLOTS)),
        ("right_counts", np.bool_, (MAX_TALKERS + 1,)),
    ]
)


def speech_of(audio: np.ndarray, mics: int) -> Iterator[Speech]:
    setup = Setup(mics=mics)
    detector = SpeechDetector(setup, truth.kernels_for(*SpeechDetector.kernel_keys(setup)))
    for second in truth.seconds_of(audio, mics):
        findings = Findings(
            Record(time_s=0, count=None, votes=[], health=HEALTHY), Thresholds(), np.ones(mics, np.float32)
        )
        detector.analyse(second, findings)
        yield findings.speech


def _windows_of(audio: np.ndarray, mics: int) -> Iterator[tuple[Speech, SimpleNamespace | None]]:
    window = Window(mics, truth.kernels_for(*Window.kernel_keys(mics)))
    for speech in speech_of(audio, mics):
        yield speech, window.hear(speech, np.ones(mics, np.float32))


def features(audio: np.ndarray, mics: int) -> list[np.ndarray]:
    return [np.concatenate([*vars(found).values()], axis=None) for _, found in _windows_of(audio, mics) if found]


def random_mics(rng: np.random.Generator) -> int:
    return int(rng.choice(list(MIC_SHARES), p=list(MIC_SHARES.values())))


def kept_for_truth(speech: Speech) -> tuple[np.ndarray, np.ndarray]:
    return speech.by_frame["spectra"][:, :, 0].copy(), speech.by_frame["clarity"][0].copy()


def _by_window(by_slot: np.ndarray) -> np.ndarray:
    """`[talkers, seconds, SECOND_SLOTS]` to `[seconds, talkers, WINDOW_SLOTS]`."""
    padded = np.pad(by_slot.reshape(len(by_slot), -1), ((0, 0), (WINDOW_SLOTS - SECOND_SLOTS, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, WINDOW_SLOTS, 1)[:, ::SECOND_SLOTS].swapaxes(0, 1)


def true_shares(scene: Scene, kept: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """`[seconds, MOST_TALKERS, WINDOW_SLOTS]`: each talker's share of the points that a slot is judged by."""
    first_mic, clarity = map(np.stack, zip(*kept, strict=True))
    powers = truth.powers(scene, first_mic)
    owned = np.einsum("ksfb,sfb->ksf", powers[:-1], clarity / powers.sum(0)).reshape(MOST_TALKERS, -1, SECOND_SLOTS, 2)
    return _by_window(owned.sum(3) / (clarity.reshape(len(clarity), SECOND_SLOTS, -1).sum(2) + FEW_POINTS))


def _right_counts(scene: Scene, end_s: int, shares: np.ndarray, mics: int) -> np.ndarray:
    """Any count that is right, once it is cut to what the mics can tell, will do."""
    heard, possible = truth.heard(scene, end_s, TRACKED_SECONDS)
    fewest, countable = (heard & (shares.sum(1)[: len(heard)] > AUDIBLE_SHARES)).sum(), min(mics, MAX_TALKERS)
    counts = np.minimum(np.arange(MAX_TALKERS + 1), countable)
    return (counts >= min(fewest, countable)) & (counts <= possible.sum())


def examples(subjects: dict, rng: np.random.Generator, shard: Shard) -> np.ndarray:
    subject = rng.choice(list(subjects), p=list(subjects.values()))
    mics = shard.mics or (1 if subject == "loudspeaker" and rng.random() < 0.45 else random_mics(rng))
    scene = random_scene(rng, shard.stock, mics, SECONDS, TROUBLE, subject)
    windows, kept = np.zeros(SECONDS, EXAMPLE), []
    for window, (speech, found) in zip(windows, _windows_of(scene.audio, mics), strict=True):
        kept.append(kept_for_truth(speech))
        if found:
            window["pairs"] = np.rint(found.pairs * PAIR_STEPS)
            window["slots"], window["window"], window["mask"] = found.slots, found.window, found.mask
    shares = true_shares(scene, kept)
    windows["shares"] = shares
    windows["speaking"] = _by_window(truth.talking(scene).reshape(MOST_TALKERS, SECONDS, SECOND_SLOTS, 2).mean(3))
    windows["right_counts"] = [_right_counts(scene, index + 1, shares[index], mics) for index in range(SECONDS)]
    return windows


def _as_batch(windows: np.ndarray) -> dict[str, np.ndarray]:
    """With the tables still as bytes."""
    return {name: windows[name].astype(np.int8 if name == "pairs" else np.float32) for name in EXAMPLE.names}


def _drop_ica(batch: dict[str, np.ndarray], chosen: np.ndarray | slice) -> None:
    batch["pairs"][chosen, :COMPONENT_TABLES] = batch["window"][chosen, :SAWADA_FEATURES] = 0


def _read(weights: Weights, example: dict[str, jax.Array]) -> network.Reading:
    found = Features(example["pairs"] / np.float32(PAIR_STEPS), example["slots"], example["window"], example["mask"])
    return network.read_window(weights, found)


def _count_figures(logits: jax.Array, right_counts: jax.Array) -> dict[str, jax.Array]:
    probabilities = jax.nn.softmax(logits)
    median = (probabilities.cumsum(-1) < 0.5).sum(-1, keepdims=True)
    return {
        "count": -jnp.log((probabilities * right_counts).sum(-1) + 1e-6).mean(),
        "windows_right": jnp.take_along_axis(right_counts, median, -1).mean(),
    }


def window_loss(weights: Weights, example: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    reading, shares, mask = _read(weights, example), example["shares"], example["mask"]
    lead = shares.max(0)
    leaders = shares**4 / ((shares**4).sum(0) + 1e-9)  # [talkers, slots]
    evenly = mask / mask.sum()
    by_lead = evenly * 2 * lead
    audible = leaders * jnp.minimum(lead / 0.15, 1)
    kinship = evenly @ cross_entropy(reading.same_leader, audible.T @ audible) @ evenly
    kinship += by_lead @ cross_entropy(reading.share, leaders.T @ shares) @ evenly
    speaking = by_lead @ cross_entropy(reading.speaking, leaders.T @ example["speaking"]) @ evenly
    voices = (shares / (shares + 0.05)).sum(0)
    activity = evenly @ (2 * cross_entropy(reading.lead, lead) + (reading.voices - voices) ** 2 / 2)
    figures = _count_figures(dense(weights["count"], reading.summary), example["right_counts"])
    total = figures["count"] + KINSHIP_WEIGHT * (kinship + speaking / 3) + ACTIVITY_WEIGHT * activity
    return total, figures | {"kinship": kinship, "speaking": speaking}


def _fit_window(run: Run, make_shards: Callable[[], list[np.ndarray]], start: Weights, rate: float) -> Weights:
    @cache  # A course that has ended needs its scenes no more.
    def windows() -> tuple[list[np.ndarray], np.ndarray]:
        shards = make_shards()
        places = np.concatenate(
            [np.insert(np.argwhere(shard["mask"].any(2)), 0, number, axis=1) for number, shard in enumerate(shards)]
        )
        # A stream's first two windows are partly empty, and only a short clip is counted by them.
        return shards, places[(places[:, 2] >= TRACKED_SECONDS - 1) | (run.rng(3).random(len(places)) < 0.4)]

    def batch_for(step: int) -> dict[str, np.ndarray]:
        """Recoloured and blurred a little, so that the network cannot learn a scene by its looks."""
        rng, (shards, places) = run.rng(2, step), windows()
        batch = _as_batch(
            np.stack([shards[shard][scene, second] for shard, scene, second in rng.choice(places, BATCH)])
        )
        tint = rng.normal(0, 0.05, (BATCH, 1, LEVELS)).cumsum(2)
        batch["slots"][..., :LEVELS] += (tint - tint.mean(2, keepdims=True)) * batch["mask"][..., None]
        batch["window"] += rng.normal(0, 0.04, batch["window"].shape)
        _drop_ica(batch, rng.random(BATCH) < WITHOUT_ICA_ODDS)
        return batch

    return descend(start, window_loss, batch_for, run.steps, rate, run.work / f"{run.scenes}-{run.steps}.checkpoint")


@jax.jit
def _gists(weights: Weights, batch: dict[str, jax.Array]) -> jax.Array:
    return jax.lax.map(lambda example: candidates.find_candidates(_read(weights, example), example["mask"])[1], batch)


def _remembered(weights: Weights, shard: np.ndarray, *, with_ica: bool = True) -> dict[str, np.ndarray]:
    """For each window with speech, the gists that the kernel would hold: it forgets where there was none."""
    remembered, right_counts = [], []
    for scene in shard:
        batch = _as_batch(scene)
        _drop_ica(batch, slice(0 if with_ica else None))
        held = np.zeros((1 + candidates.REMEMBERED_WINDOWS, candidates.GIST_WIDTH), np.float32)
        for gist, mask, right in zip(
            np.asarray(_gists(weights, batch)), batch["mask"], batch["right_counts"], strict=True
        ):
            held = np.vstack([gist, held[:-1]]) if mask.any() else np.zeros_like(held)
            if mask.any():
                remembered.append(held)
                right_counts.append(right)
    return {"gists": np.stack(remembered), "right_counts": np.stack(right_counts)}


def _context_loss(weights: Weights, windows: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    logits = jax.vmap(lambda gists: candidates.count_logits(weights, gists))(windows["gists"])
    figures = _count_figures(logits, windows["right_counts"])
    return figures["count"], figures


def _fit_context(run: Run, weights: Weights, shards: list[np.ndarray]) -> Weights:
    windows = jax.tree.map(lambda *parts: np.concatenate(parts), *(_remembered(weights, shard) for shard in shards))

    def batch_for(step: int) -> dict[str, np.ndarray]:
        chosen = run.rng(4, step).integers(len(windows["gists"]), size=(1, CONTEXT_BATCH))
        return {name: values[chosen] for name, values in windows.items()}

    start, steps = random_weights(run.rng(5), candidates.CONTEXT_LAYERS), max(run.steps // 30, 1)
    checkpoint = run.work / f"{run.scenes}-{run.steps}-context.checkpoint"
    return descend(
        start, lambda context, batch: _context_loss({**weights, **context}, batch), batch_for, steps, 2e-3, checkpoint
    )


def train(run: Run) -> tuple[Weights, dict[str, float]]:
    first = replace(run, scenes=round(run.scenes * FIRST_SCENES), steps=round(run.steps * FIRST_STEPS))
    start = random_weights(run.rng(0), network.LAYERS)
    weights = _fit_window(first, lambda: shards_for(first, partial(examples, CROWDED))[1], start, 5e-3)

    scenes, steps = max(run.scenes - first.scenes, 1), max(run.steps - first.steps, 1)
    second = replace(run, name="everyday", scenes=scenes, steps=steps, work=run.work / "everyday")
    second.work.mkdir(exist_ok=True)
    held_out, shards = shards_for(second, partial(examples, EVERYDAY))
    unseen = -(-len(shards) // 5)
    weights = _fit_window(second, lambda: shards[:-unseen] or shards, weights, 1.5e-3)
    weights = {**weights, **_fit_context(second, weights, shards[-unseen:])}
    with_ica, without_ica = (
        figures_of(
            _context_loss,
            weights,
            jax.tree.map(lambda values: values[None], _remembered(weights, held_out, with_ica=kept)),
        )
        for kept in (True, False)
    )
    return weights, with_ica | {f"{name}_without_ica": value for name, value in without_ica.items()}
