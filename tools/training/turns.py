"""Trains what `meeting` adds to the tracker: the odds that two stints are in one seat, and who speaks in each slot.

The first pass is the product's own. The truth says whose each stint is, with the slips that grouping would make.
"""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
from optax import sigmoid_binary_cross_entropy as cross_entropy

from edge_bss.dimensions import (
    BLOCK_SLOTS,
    HUNCHES,
    MAX_PEOPLE,
    SECOND_SLOTS,
    SLOT_NOTES,
    TRACKED_SECONDS,
    WINDOW_SLOTS,
)
from edge_bss.kernels.layers import Weights
from edge_bss.kernels.meetings import activity, kinship
from edge_bss.kernels.meetings.evidence import FITS, GROUPS
from edge_bss.kernels.meetings.impressions import parts_of
from edge_bss.meeting.blocks import Blocks
from edge_bss.meeting.clues import NOBODY, Clues
from edge_bss.meeting.first_pass import NO_STINT, FirstPass
from edge_bss.meeting.models import Models
from edge_bss.meeting.spool import Spools
from edge_bss.runtime.machine.kernel import Kernels
from edge_bss.runtime.stream.stages import Setup
from tools.scenes import TICKS_PER_S
from tools.scenes.meetings import Meeting, random_meeting
from tools.training import truth
from tools.training.descent import descend, figures_of, random_weights
from tools.training.shards import Run, Shard, shards_for

WEIGHTS_PATH = kinship.WEIGHTS_PATH
SCENES, STEPS = 250, 2000
HELD_OUT_SCENES = 25
SECONDS, MOST_PEOPLE, PAIRS = 60, 7, 256
MIC_SHARES = {1: 0.04, 2: 0.16, 4: 0.7, 6: 0.1}
BATCH, EXCERPT_SLOTS, PAIR_BATCH = 12, 2 * BLOCK_SLOTS, 256
SLIP_ODDS, SLIP_S = 0.3, 0.5  # Of giving a stint to the wrong person. They fall by e with each such length.
LEAST_PURITY = 0.6  # A stint with less of one seat's speech is in no seat.

_SLOTS = SECONDS * SECOND_SLOTS
EXAMPLE = np.dtype(
    [
        ("fits", np.float16, (MOST_PEOPLE + 1, _SLOTS, FITS)),
        ("points", np.float16, (_SLOTS, GROUPS)),
        ("levels", np.float16, (_SLOTS, GROUPS)),
        ("hunches", np.float16, (MOST_PEOPLE, _SLOTS, HUNCHES)),
        ("notes", np.float16, (_SLOTS, SLOT_NOTES)),
        ("present", np.float16, (MOST_PEOPLE,)),
        ("speaking", np.float16, (MOST_PEOPLE, _SLOTS)),
        ("pairs", np.float16, (PAIRS, kinship.PLACE_FEATURES)),
        ("same_seat", np.int8, (PAIRS,)),  # 1 or -1, or 0 where there is no pair.
    ]
)
_SLOT_AXES = {"fits": 1, "points": 0, "levels": 0, "hunches": 1, "notes": 0, "speaking": 1}


def _kernels(mics: int) -> Kernels:
    return truth.kernels_for(*FirstPass.kernel_keys(Setup(mics=mics)), Models.kernel_key(mics), Clues.kernel_key(mics))


def first_pass(audio: np.ndarray, spools: Spools) -> FirstPass:
    listened = FirstPass(Setup(mics=audio.shape[1]), _kernels(audio.shape[1]), spools)
    listened.process(audio)
    listened.flush()
    return listened


def _clues_of(listened: FirstPass, owners: np.ndarray, spools: Spools) -> dict[str, np.ndarray]:
    blocks, kernels = Blocks(listened), _kernels(listened.setup.mics)
    clues = Clues(blocks, kernels, owners, listened.notetaker.stint_seconds)
    found = list(clues.of_blocks(Models(blocks, kernels, spools), lambda: None))[: blocks.noted_slots // BLOCK_SLOTS]
    joined = {name: np.concatenate([block[name] for block in found], _SLOT_AXES[name]) for name in found[0]}
    return joined | {"present": clues.present}


@cache
def _place_features(mics: int):
    def of_pair(pair: jax.Array) -> jax.Array:
        return kinship.place_features(parts_of(pair[:1], mics), parts_of(pair[1:], mics), jnp.ones(mics))[0]

    return jax.jit(jax.vmap(of_pair))


def features(audio: np.ndarray, mics: int) -> list[np.ndarray]:
    """With every stint taken for one person's, and each compared with the first."""
    with Spools(None) as spools:
        listened = first_pass(audio[:, :mics], spools)
        stints = [listened.notetaker.stint(number) for number in range(1, len(listened.notetaker.stint_seconds))]
        clues = _clues_of(listened, np.array([NOBODY] + [0] * len(stints)), spools)
    pairs = _place_features(mics)(np.array([(stints[0].impression, stint.impression) for stint in stints]))
    return [*(clues[name] for name in ("fits", "points", "hunches", "notes")), 10 * np.asarray(pairs)]


def by_slot(by_tick: np.ndarray) -> np.ndarray:
    """At each slot's centre."""
    return by_tick[:, np.arange(by_tick.shape[1] * SECOND_SLOTS // TICKS_PER_S) * TICKS_PER_S // SECOND_SLOTS]


def true_seats(listened: FirstPass, meeting: Meeting) -> tuple[np.ndarray, np.ndarray]:
    """For each stint, the seat whose speech its own is most like, and how much of it is that seat's."""
    seats, talking = by_slot(meeting.seats), by_slot(meeting.scene.talking)
    heard = np.array([(talking & (seats == seat)).any(0) for seat in range(seats.max() + 1)], np.float32)
    heard = np.pad(heard, ((0, 0), ((TRACKED_SECONDS - 1) * SECOND_SLOTS, 0)))
    shared, sizes = (np.zeros((len(listened.notetaker.stint_seconds), len(heard))) for _ in range(2))
    own, within = np.full(len(shared), 1e-6), np.zeros_like(shared)
    for second, note in enumerate(listened.notetaker.notes.read(0, len(listened.notetaker.notes))):
        window = heard[:, second * SECOND_SLOTS :][:, :WINDOW_SLOTS]
        shared[note["stints"]] += note["speaking"] @ window.T
        sizes[note["stints"]] += (note["speaking"] ** 2).sum(1, keepdims=True) + window.sum(1)
        within[note["stints"]] += note["alone"] @ window.T
        own[note["stints"]] += note["alone"].sum(1)
    best = (shared / (sizes + 1e-6)).argmax(1)
    return best, within[np.arange(len(best)), best] / own


def _pairs(rng: np.random.Generator, listened: FirstPass, seats: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of stints and of their sums. `seats` is NOBODY for a stint that is in none."""
    impressions = np.array([listened.notetaker.stint(number).impression for number in range(len(seats))])
    pairs, same = np.ones((PAIRS, 2, impressions.shape[1]), np.float32), np.zeros(PAIRS)
    placed = np.flatnonzero(seats != NOBODY)
    for row in range(PAIRS * (len(placed) > 1)):
        first, *rest = rng.permutation(placed)
        is_same = rng.random() < 0.5
        if chosen := [number for number in rest if (seats[number] == seats[first]) == is_same]:
            theirs = [number for number in chosen if seats[number] == seats[chosen[0]]][: rng.choice([1, 1, 2, 4, 9])]
            ours = [first, *(number for number in rest if seats[number] == seats[first] and number not in theirs)]
            pairs[row] = impressions[ours[: rng.choice([1, 1, 1, 2, 4])]].sum(0), impressions[theirs].sum(0)
            same[row] = 1 if is_same else -1
    return np.asarray(_place_features(listened.setup.mics)(pairs)), same


def examples(rng: np.random.Generator, shard: Shard) -> np.ndarray:
    mics = shard.mics or int(rng.choice(list(MIC_SHARES), p=list(MIC_SHARES.values())))
    people = int(rng.integers(2, MOST_PEOPLE + 1))
    meeting = random_meeting(rng, shard.stock, mics, people, SECONDS, 0.7 * (people < 5 and rng.random() < 0.3))
    sitters = np.array([(meeting.seats == seat).any(1).argmax() for seat in range(meeting.seats.max() + 1)])
    example = np.zeros((), EXAMPLE)
    with Spools(None) as spools:
        listened = first_pass(meeting.scene.mics, spools)
        seats, purities = true_seats(listened, meeting)
        slips = rng.random(len(seats)) < SLIP_ODDS * np.exp(np.divide(listened.notetaker.stint_seconds, -SLIP_S))
        owners = np.where(slips | (purities < 0.1), rng.integers(NOBODY, people, size=len(seats)), sitters[seats])
        owners[NO_STINT] = NOBODY
        clues = _clues_of(listened, owners, spools)
        purities[NO_STINT] = 0
        example["pairs"], example["same_seat"] = _pairs(rng, listened, np.where(purities > LEAST_PURITY, seats, NOBODY))
    example["fits"] = clues["fits"][[*range(MOST_PEOPLE), MAX_PEOPLE]]
    example["hunches"], example["present"] = clues["hunches"][:MOST_PEOPLE], clues["present"][:MOST_PEOPLE]
    example["points"], example["levels"], example["notes"] = clues["points"], clues["levels"], clues["notes"]
    example["speaking"][:people] = by_slot(meeting.scene.talking)
    return example


def _activity_loss(weights: Weights, example: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    odds = activity.activity_odds(weights, activity.Clues(*(example[name] for name in activity.Clues._fields)))
    speaking, present = example["speaking"], example["present"][:, None]
    surprise = (cross_entropy(odds, speaking) * present).sum(0).mean()
    by_network, by_tracker = (
        (jnp.abs(said - speaking) * present).sum(0).mean() for said in (odds > 0, example["hunches"][..., 1] > 0.5)
    )
    return surprise, {"speaking": surprise, "wrong_a_slot": by_network, "wrong_a_slot_by_tracker": by_tracker}


def _place_loss(weights: Weights, pairs: dict[str, jax.Array]) -> tuple[jax.Array, dict[str, jax.Array]]:
    margins = kinship.place_odds(weights, pairs["pairs"]) * pairs["same_seat"]
    surprise = jax.nn.softplus(-margins).mean()
    return surprise, {"place": surprise, "places_right": (margins > 0).mean()}


def _excerpt(meeting: np.ndarray, start: int, slots: int) -> dict[str, np.ndarray]:
    cut = {name: meeting[name].take(range(start, start + slots), axis) for name, axis in _SLOT_AXES.items()}
    return cut | {"present": meeting["present"]}


def _batch(excerpts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.array([excerpt[name] for excerpt in excerpts], np.float32) for name in excerpts[0]}


def _asked(meetings: np.ndarray) -> dict[str, np.ndarray]:
    return {name: meetings[name][meetings["same_seat"] != 0].astype(np.float32) for name in ("pairs", "same_seat")}


def train(run: Run) -> tuple[Weights, dict[str, float]]:
    held_out, shards = shards_for(run, examples, HELD_OUT_SCENES)
    meetings = np.concatenate(shards)
    pairs = _asked(meetings)

    def excerpts_for(step: int) -> dict[str, np.ndarray]:
        rng = run.rng(2, step)
        chosen = rng.integers([len(meetings), _SLOTS - EXCERPT_SLOTS], size=(BATCH, 2))
        batch = _batch([_excerpt(meetings[meeting], start, EXCERPT_SLOTS) for meeting, start in chosen])
        batch["points"] += rng.normal(0, 0.2, (BATCH, 1, GROUPS))
        return batch

    def pairs_for(step: int) -> dict[str, np.ndarray]:
        """Blurred, since the rooms are few."""
        rng = run.rng(3, step)
        chosen = rng.integers(len(pairs["pairs"]), size=(1, PAIR_BATCH))
        blur = rng.normal(0, 0.08, (1, PAIR_BATCH, kinship.PLACE_FEATURES)).astype(np.float32)
        return {"pairs": pairs["pairs"][chosen] + blur, "same_seat": pairs["same_seat"][chosen]}

    weights: dict[str, jax.Array] = {}
    for name, layers, loss, batch_for, steps in (
        ("activity", activity.LAYERS, _activity_loss, excerpts_for, run.steps),
        ("place", kinship.LAYERS, _place_loss, pairs_for, -(-run.steps // 4)),
    ):
        checkpoint = run.work / f"{run.scenes}-{run.steps}-{name}.checkpoint"
        weights |= descend(random_weights(run.rng(0), layers), loss, batch_for, steps, 4e-3, checkpoint)
    figures = figures_of(_activity_loss, weights, _batch([_excerpt(meeting, 0, _SLOTS) for meeting in held_out]))
    return weights, figures | figures_of(
        _place_loss, weights, {name: part[None] for name, part in _asked(held_out).items()}
    )
