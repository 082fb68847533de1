"""Trains the linker's network, on what the tracker finds while the truth tells it who is who."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np

from edge_bss.dimensions import MAX_PEOPLE, MAX_TALKERS
from edge_bss.kernels.layers import Weights
from edge_bss.kernels.tracking import linker
from edge_bss.kernels.tracking.comparison import LINK_FEATURES
from edge_bss.runtime.stream.stages import Speech
from edge_bss.runtime.tracking.candidates import Candidates, CandidateSearch
from edge_bss.runtime.tracking.people import NOBODY, People
from tools.scenes.life import random_scene
from tools.training import tracker, truth
from tools.training.descent import descend, figures_of, random_weights
from tools.training.shards import Run, Shard, shards_for

WEIGHTS_PATH = linker.WEIGHTS_PATH
SCENES, STEPS = 750, 3000
SECONDS = 28
TROUBLE = 0.7
BATCH = 256
LEAST_AGREEMENT = 0.6  # A candidate whose shares are less like any talker's than this is a mistake, and nobody.
NEW = MAX_PEOPLE

EXAMPLE = np.dtype(
    [
        ("comparisons", np.float16, (MAX_PEOPLE, LINK_FEATURES)),
        ("occupied", np.bool_, (MAX_PEOPLE,)),
        ("right", np.bool_, (MAX_PEOPLE + 1,)),  # Which places, or NEW. All false where there is no candidate.
    ]
)


def _search(speeches: Iterator[Speech], mics: int) -> Iterator[tuple[People, Candidates | None, np.ndarray | None]]:
    """For each second. The caller says who was met."""
    kernels, live = (
        truth.kernels_for(People.kernel_key(mics), *CandidateSearch.kernel_keys(mics)),
        np.ones(mics, np.float32),
    )
    search = CandidateSearch(mics, kernels)
    people = People(mics, kernels, search.window.shared)
    for speech in speeches:
        people.wait()
        candidates = search(speech, live)
        yield people, candidates, people.compare(candidates.places, live) if candidates else None


def features(audio: np.ndarray, mics: int) -> list[np.ndarray]:
    """Of the likeliest candidate, who is taken for one person throughout."""
    found = []
    for people, candidates, comparisons in _search(tracker.speech_of(audio, mics), mics):
        if candidates and candidates.presences[0] > 0.9:
            found.append(comparisons[0, 0].copy())
            people.meet([0 if people.ids.any() else None])
    return found


def who(shares: np.ndarray, true_shares: np.ndarray, *, doubles: bool = False) -> list[int | None]:
    """Each candidate's talker, by whose shares theirs are most like. Without `doubles`, only the likest is theirs."""
    ours, theirs = (rows**2 / (np.linalg.norm(rows**2, axis=1, keepdims=True) + 1e-4) for rows in (shares, true_shares))
    agreement = ours @ theirs.T
    least = np.maximum(LEAST_AGREEMENT, agreement.max(0) * (not doubles))
    best = agreement.argmax(1).tolist()
    return [talker if agreement[candidate, talker] >= least[talker] else None for candidate, talker in enumerate(best)]


def examples(rng: np.random.Generator, shard: Shard) -> np.ndarray:
    mics = shard.mics or tracker.random_mics(rng)
    scene = random_scene(rng, shard.stock, mics, SECONDS, TROUBLE)
    speeches = [
        speech._replace(by_frame={name: part.copy() for name, part in speech.by_frame.items()})
        for speech in tracker.speech_of(scene.audio, mics)
    ]
    true_shares = tracker.true_shares(scene, list(map(tracker.kept_for_truth, speeches)))
    links, ids = np.zeros((SECONDS, MAX_TALKERS), EXAMPLE), {}
    for second, (people, candidates, comparisons) in enumerate(_search(iter(speeches), mics)):
        if not candidates or not (believed := (candidates.presences >= 0.5).sum()):
            continue
        talkers = who(candidates.found.shares[:believed], true_shares[second])
        place_of = {person: place for place, person in enumerate(people.ids)}
        places = [place_of.get(ids.get(talker)) for talker in talkers]
        for candidate, talker in enumerate(who(candidates.found.shares[:believed], true_shares[second], doubles=True)):
            if talker is not None:
                right = np.arange(NEW + 1) == place_of.get(ids.get(talker), NEW)
                links[second, candidate] = comparisons[candidate], people.ids != NOBODY, right
        met = people.ids[people.meet(places)]
        ids |= {talker: person for talker, person in zip(talkers, met, strict=True) if talker is not None}
    return links


def loss(weights: Weights, links: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    log_odds = jnp.where(links["occupied"], linker.link_odds(weights, links["comparisons"].astype(jnp.float32)), -30)
    logits = jnp.pad(log_odds, ((0, 0), (0, 1)))
    surprise = -(jax.nn.log_softmax(logits) * links["right"]).sum(1).mean()
    return surprise, {"link": surprise, "links_right": (logits.argmax(1) == links["right"].argmax(1)).mean()}


def _asked(shards: list[np.ndarray]) -> np.ndarray:
    links = np.concatenate([shard.ravel() for shard in shards])
    return links[links["right"].any(1)]


def _as_batch(links: np.ndarray) -> dict[str, np.ndarray]:
    return {name: np.ascontiguousarray(links[name])[None] for name in EXAMPLE.names}


def train(run: Run) -> tuple[Weights, dict[str, float]]:
    held_out, shards = shards_for(run, examples)
    links = _asked(shards)
    start, checkpoint = random_weights(run.rng(0), linker.LAYERS), run.work / f"{run.scenes}-{run.steps}.checkpoint"
    weights = descend(
        start, loss, lambda step: _as_batch(run.rng(2, step).choice(links, BATCH)), run.steps, 4e-3, checkpoint
    )
    return weights, figures_of(loss, weights, _as_batch(_asked([held_out])))
