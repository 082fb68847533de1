"""What is true of a scene, on the frames and bins that the product's kernels see."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft

from edge_bss.api import load_kernels
from edge_bss.dimensions import FRAME_SAMPLES, HOP_SAMPLES, KEPT_FRAMES, RATE_HZ, SECOND_FRAMES
from edge_bss.kernels.voice.grid import BIN_NUMBERS
from edge_bss.runtime.machine.kernel import KernelKey, Kernels
from edge_bss.runtime.stream import recording
from edge_bss.runtime.stream.stages import Second, Setup
from edge_bss.runtime.stream.stft import ANALYSIS_WINDOW
from tools.scenes import TICKS_PER_S, Scene
from tools.scenes.life import MOST_TALKERS

HEARD_S = 0.5
FORGOTTEN_S = 0.3


@cache
def kernels_for(*keys: KernelKey) -> Kernels:
    return load_kernels(keys)


def seconds_of(audio: np.ndarray, mics: int) -> Iterator[Second]:
    setup = Setup(mics=mics, references=audio.shape[1] - mics)
    return recording.seconds_of(audio, setup, kernels_for(*recording.cleaning_keys(setup)))


def _frame_ends(scene: Scene) -> np.ndarray:
    """`[seconds, frames]`, in samples."""
    last_hops = np.arange(1, len(scene.mics) // RATE_HZ + 1) * RATE_HZ // HOP_SAMPLES
    return HOP_SAMPLES * (last_hops[:, None] - SECOND_FRAMES + 1 + np.array(KEPT_FRAMES))


def talking(scene: Scene) -> np.ndarray:
    """`[MOST_TALKERS, seconds, frames]`, boolean."""
    ticks = ((_frame_ends(scene) - FRAME_SAMPLES // 2) * TICKS_PER_S // RATE_HZ).clip(0)
    return np.pad(scene.talking, ((0, MOST_TALKERS - len(scene.talking)), (0, 0)))[:, ticks]


def powers(scene: Scene, first_mic: np.ndarray) -> np.ndarray:
    """`[MOST_TALKERS + 1, seconds, frames, USED_BINS]`: each talker's, then that of all else.

    `first_mic` is its spectra after the echo canceller, `[seconds, frames, 2, BINS]`.
    """
    rest = first_mic[:, :, 0, BIN_NUMBERS] + 1j * first_mic[:, :, 1, BIN_NUMBERS]
    result = np.zeros((MOST_TALKERS + 1, *rest.shape), np.float32)
    for talker in np.flatnonzero(scene.talking.any(1)):
        frames = np.lib.stride_tricks.sliding_window_view(
            np.pad(scene.images[:, talker], (FRAME_SAMPLES, 0)), FRAME_SAMPLES
        )
        image = fft.rfft(frames[_frame_ends(scene)] * ANALYSIS_WINDOW)[..., BIN_NUMBERS]
        result[talker] = image.real**2 + image.imag**2
        rest -= image
    result[-1] = rest.real**2 + rest.imag**2 + 1e-14
    return result


def heard(scene: Scene, end_s: int, window_s: int) -> tuple[np.ndarray, np.ndarray]:
    """Who must be counted in a window, and who may be: a word or two may be counted or not."""
    end = end_s * TICKS_PER_S
    surely = scene.talking[:, max(0, end - window_s * TICKS_PER_S) : end].sum(1) >= HEARD_S * TICKS_PER_S
    possibly = scene.talking[:, max(0, end - int((window_s + FORGOTTEN_S) * TICKS_PER_S)) : end].any(1)
    return surely, possibly
