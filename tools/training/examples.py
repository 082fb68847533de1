"""Scenes as the product's own compiled kernels hear them: one record of features and truth for each second."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft

from edge_bss.api import load_kernels
from edge_bss.dimensions import BINS, FRAME_SAMPLES, HOP_SAMPLES, RATE_HZ, SECOND_FRAMES
from edge_bss.kernels.counting.cues import SLOTS
from edge_bss.kernels.counting.features import PAIR_FEATURES, SLOT_FEATURES, WINDOW_FEATURES
from edge_bss.runtime.counting.window import Window
from edge_bss.runtime.echo.canceller import EchoCanceller
from edge_bss.runtime.machine.kernel import Kernels
from edge_bss.runtime.stream.stages import Second, Setup
from edge_bss.runtime.stream.stft import ANALYSIS_WINDOW, OVERLAP_SAMPLES, Analysis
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
    return load_kernels(Window.kernel_keys(setup) + (EchoCanceller.kernel_keys(setup) if setup.references else []))


def _transformed(mics: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    padded = np.pad(mics, ((0, 0), (OVERLAP_SAMPLES, 0)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME_SAMPLES, axis=1)[:, ::HOP_SAMPLES].swapaxes(0, 1)
    spectra = fft.rfft(frames * ANALYSIS_WINDOW)[..., :BINS]
    return np.stack([spectra.real, spectra.imag], axis=1), np.zeros((len(spectra), BINS), np.float32)


def _cancelled(mics: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    setup = Setup(mics=len(mics), references=1)
    canceller, analysis = EchoCanceller(setup, _kernels(setup)), Analysis(setup.mics, guests=1)
    frames = len(reference) // HOP_SAMPLES
    spectra, residual = np.zeros((frames, 2, setup.mics, BINS), np.float32), np.zeros((frames, BINS), np.float32)
    for frame in range(frames):
        hop = slice(frame * HOP_SAMPLES, (frame + 1) * HOP_SAMPLES)
        heard = analysis(mics[:, hop], canceller.align(reference[None, hop]))
        spectra[frame], residual[frame] = canceller.cancel(heard, analysis.guest_spectra)
    return spectra, residual


def seconds_of(scene: Scene, residual_gain: float) -> Iterator[Second]:
    """What the processor would hand to the counter."""
    spectra, residual = _transformed(scene.mics) if scene.reference is None else _cancelled(scene.mics, scene.reference)
    for end_s in range(1, SECONDS + 1):
        end = end_s * RATE_HZ // HOP_SAMPLES
        frames = slice(end - SECOND_FRAMES, end)
        yield Second(SECOND_FRAMES, scene.mics[:, :0], spectra[frames], residual[frames] * residual_gain)


def _slot_powers(scene: Scene, window_s: int) -> np.ndarray:
    """`[SEATS, slots]`, with empty slots before the start. A frame is centred 24 ms before its newest hop."""
    times_s = (np.arange(-(window_s - 1) * SLOTS, SECONDS * SLOTS + 1)) / SLOTS - 0.03
    power = np.pad(scene.power * scene.speaking, ((0, SEATS - len(scene.power)), (1, 0)))
    energy = [np.interp(times_s * TICKS_PER_S, np.arange(len(row)), row.cumsum(dtype=float)) for row in power]
    return np.diff(energy) * SLOTS / TICKS_PER_S


def examples_of(scene: Scene, window_s: int, residual_gain: float = 1.0) -> np.ndarray:
    """`residual_gain` falsifies the canceller's estimate of its own residue, which in real rooms is less exact."""
    setup = Setup(mics=len(scene.mics), window_s=window_s)
    window, live = Window(setup, _kernels(setup)), np.ones(setup.mics, np.float32)
    powers = _slot_powers(scene, window_s)
    examples = np.zeros(SECONDS, example_type(window_s))
    for index, second in enumerate(seconds_of(scene, residual_gain)):
        window.hear(second, live)
        pairs, *others = window.features(window.quantities())
        power = powers[:, index * SLOTS : (index + window_s) * SLOTS]
        truth = scene.truth(index + 1, window_s)
        examples[index] = (np.rint(pairs * PAIR_STEPS), *others, window.snr_db.ravel(), power, *truth, setup.mics)
    return examples
