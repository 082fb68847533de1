"""The experiment of Sawada et al., in a simulated room: the text at hand lacks the figure that describes theirs."""

from functools import cache

import numpy as np
import soxr
from scipy.signal import welch

from edge_bss import Processor
from tools.scenes import RATE, Room, compose, line, throughout
from tools.scenes.acoustics import shoebox
from tools.scenes.arrays import Array
from tools.scenes.paths import place
from tools.scenes.rooms import responses_from

CLIP_S = 7
DRY_RT60_S = 0.13
_SIZE_M = np.array([4.5, 3.6, 2.5])
_ARRAY = Array.ideal(np.array(line(3, 40)) / 1000)
_DISTANCE_M = 1.1


@cache
def sawada_room(rt60_s, seed):
    """Three mics in a line, 4 cm apart, and three seats 1.1 m away, within 15 degrees of 40, 90 and 140."""
    rng = np.random.default_rng(seed)
    centre_m = np.array([2.2, 1.5, 1.2]) + rng.uniform(-0.3, 0.3, 3)
    bearings_deg = rng.permutation([40, 90, 140]) + rng.uniform(-15, 15, 3)
    space = shoebox(rng, _ARRAY, rt60_s, _SIZE_M, centre_m, bare=True)
    seats = responses_from(rng, space, place(bearings_deg, _DISTANCE_M, 0))
    return Room(seats, loudspeakers=seats[:0], bearings_deg=bearings_deg, space=space)


def sawada_scene(talkers, rt60_s=DRY_RT60_S, seed=0, levels_db=(0, 0, 0)):
    """Talkers who all speak throughout, over a background 40 dB down."""
    return compose(throughout(talkers, CLIP_S), sawada_room(rt60_s, seed), seed=seed, levels_db=levels_db, snr_db=40)


def powers_at_the_mics(talkers, rt60_s=DRY_RT60_S):
    """The right side of equation 6, `[talkers, bins]`: each talker of `sawada_scene` alone, summed over the mics."""
    alone = [sawada_scene(talkers, rt60_s, levels_db=levels_db).mics for levels_db in 200 * (np.eye(talkers) - 1)]
    return np.array([bin_powers(soxr.resample(mics, RATE, 8000)).sum(1) for mics in alone])


def bin_powers(samples):
    """`[bins, channels]`. A channel's add up to its power."""
    return welch(samples, fs=512, nperseg=512, noverlap=384, detrend=False, axis=0)[1]


def streamed_vote(scene):
    """What `edge-bss count --rule vote --window 7` answers."""
    processor = Processor(mics=3, rule="vote", window_s=CLIP_S, separator=None)
    (record,) = processor.process(scene.mics).records + processor.flush().records
    return record.count


def trials(rooms, rt60_s=DRY_RT60_S):
    """1, 2 and 3 talkers in each room, as (talkers, scene)."""
    return [(talkers, sawada_scene(talkers, rt60_s, seed)) for seed in range(rooms) for talkers in (1, 2, 3)]


def best_single_threshold(eigenvalue_counts, truths):
    """The threshold in dB that suits the eigenvalue method best, with hindsight, and how many it gets right."""

    def right(threshold_db):
        signals = [(result.powers >= 10 ** (threshold_db / 10)).sum(1) for result in eigenvalue_counts]
        return int(sum(np.bincount(bins).argmax() == truth for bins, truth in zip(signals, truths, strict=True)))

    best_db = max(np.arange(-40, -2, 0.5), key=right)
    return float(best_db), right(best_db)
