"""The audio that costs are measured on: `[samples, mics + references]` at 16 kHz."""

import numpy as np

from tools.scenes import circle, compose, room, throughout


def busy(seconds: int, mics: int = 4, references: int = 1, seed: int = 0) -> np.ndarray:
    """Two people talk throughout, and a loudspeaker plays 6 dB over them."""
    scene = compose(throughout(2, seconds), room(geometry_mm=circle(mics, 32)), seed=seed, snr_db=25, echo_db=6)
    return np.hstack([scene.mics, *[scene.references] * references])


def quiet(seconds: int, mics: int = 4, references: int = 1) -> np.ndarray:
    """The same room with nobody in it and the loudspeaker off."""
    scene = compose(throughout(0, seconds), room(geometry_mm=circle(mics, 32)), snr_db=25)
    return np.pad(scene.mics, ((0, 0), (0, references)))


def as_pcm(audio: np.ndarray) -> np.ndarray:
    return np.round(audio.clip(-1, 1) * 32767).astype(np.int16, order="C")
