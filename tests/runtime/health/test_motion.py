"""Movement and unusual arrays are no faults."""

from dataclasses import replace

import numpy as np
import pytest

from edge_bss.runtime.health.monitor import ChannelHealth
from edge_bss.runtime.stream.recording import seconds_of
from edge_bss.runtime.stream.stages import Setup
from tools.scenes import RATE, compose, in_stages, paths, room, throughout
from tools.scenes.arrays import Array

SECONDS = 16


def summaries(audio):
    setup = Setup(mics=audio.shape[1])
    return {health.summary for health in map(ChannelHealth(setup).assess, seconds_of(audio, setup, kernels=None))}


@pytest.mark.parametrize("period_s", [6, 120])
def test_a_walker_is_no_second_clock(period_s):
    path = paths.pacing(SECONDS * RATE, (0, 120), period_s)
    assert summaries(compose(throughout(1, SECONDS), paths={0: path}).mics) == {"ok"}


@pytest.mark.parametrize("degrees_per_s", [3, 8, 30])
def test_an_array_that_turns_steadily_is_no_second_clock(degrees_per_s):
    still = room(rt60_s=0.15)
    turns = np.radians(degrees_per_s) * paths.steps_of(SECONDS * RATE, paths.WALK_STEP)
    turning = replace(still, space=replace(still.space, turns=turns))
    seat = paths.still(paths.place(40, 1.2, 0.3))
    assert summaries(compose(throughout(1, SECONDS), turning, paths={0: seat}).mics) == {"ok"}


def test_a_coincident_pair_is_healthy():
    pair = room(1, Array.coincident(np.array([35, 145])))
    assert summaries(compose(in_stages([0, 1, 2], 3), pair).mics) == {"ok"}
