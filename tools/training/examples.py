"""Scenes as the product's own compiled kernels hear them: one record of features and truth for each second."""

from functools import cache

import numpy as np

from edge_bss.api import load_kernels
from edge_bss.kernels.counting.cues import SLOTS
from edge_bss.kernels.counting.features import PAIR_FEATURES, SLOT_FEATURES, WINDOW_FEATURES
from edge_bss.runtime.counting.window import Window
from edge_bss.runtime.machine.kernel import Kernels
from edge_bss.runtime.stream.recording import cleaning_keys, seconds_of
from edge_bss.runtime.stream.stages import Setup
from tools.training.scenes import SEATS, SECONDS, Scene
from tools.training.sounds import TICKS_PER_S

PAIR_STEPS = 127  # Similarities are stored as bytes.


def example_type(window_s: int) -> np.dtype:
    slots = window_s * SLOTS
    return np.dtype(
        [
            ("pairs", np.int8, (PAIR_FEATURES, slots, slots)),
            ("slots", np.float16, (slots, SLOT_FEATURES)),
            ("window", np.float32, (WINDOW_FEATURES,)),
            ("slot_mask", np.float16, (slots,)),
            ("snr_db", np.float16, (slots,)),
            ("talker_power", np.float16, (SEATS, slots)),
            ("fewest", np.int8),
            ("most", np.int8),
            ("mics", np.int8),
        ]
    )


@cache
def _kernels(setup: Setup) -> Kernels:
    return load_kernels(Window.kernel_keys(setup) + cleaning_keys(setup))


def _slot_powers(scene: Scene, window_s: int) -> np.ndarray:
    """`[SEATS, slots]`, with empty slots before the start. A frame is centred 24 ms before its newest hop."""
    times_s = (np.arange(-(window_s - 1) * SLOTS, SECONDS * SLOTS + 1)) / SLOTS - 0.03
    power = np.pad(scene.power * scene.speaking, ((0, SEATS - len(scene.power)), (1, 0)))
    energy = [np.interp(times_s * TICKS_PER_S, np.arange(len(row)), row.cumsum(dtype=float)) for row in power]
    return np.diff(energy) * SLOTS / TICKS_PER_S


def examples_of(scene: Scene, window_s: int, residual_gain: float = 1.0) -> np.ndarray:
    """`residual_gain` falsifies the canceller's estimate of its own residue, which in real rooms is less exact."""
    audio = (scene.mics if scene.reference is None else np.vstack([scene.mics, scene.reference])).T
    setup = Setup(mics=len(scene.mics), references=int(scene.reference is not None), window_s=window_s)
    window, live = Window(setup, _kernels(setup)), np.ones(setup.mics, np.float32)
    powers = _slot_powers(scene, window_s)
    examples = np.zeros(SECONDS, example_type(window_s))
    for index, second in enumerate(seconds_of(audio, setup, _kernels(setup))):
        second.residual *= residual_gain
        window.hear(second, live)
        features = window.features(window.quantities())
        pairs, others = features.pairs, (features.slots, features.window, features.slot_mask)
        power = powers[:, index * SLOTS : (index + window_s) * SLOTS]
        truth = scene.truth(index + 1, window_s)
        examples[index] = (np.rint(pairs * PAIR_STEPS), *others, window.snr_db.ravel(), power, *truth, setup.mics)
    return examples
