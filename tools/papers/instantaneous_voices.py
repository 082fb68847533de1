"""Voices mixed without a room, as Joho and Mathis assume."""

import numpy as np

from tools.papers.joho_experiments import mixing_matrix
from tools.scenes import RATE, Scene, throughout, voices
from tools.scenes.signals import at_level, looped
from tools.scenes.speech import continuous_speech

SETTLED_S = (25, 30)


def instantaneous_scene(seconds, mics=3, talkers=2, references=1, seed=0):
    """The last voices are the references. All are equally loud at the first mic, and the noise is 60 dB down."""
    rng = np.random.default_rng(seed)
    paths = rng.permutation(voices())[: talkers + references]
    dry = np.column_stack([at_level(looped(rng, continuous_speech(path), seconds * RATE), 0) for path in paths])
    mixing = mixing_matrix(rng, mics, len(paths), condition=5)
    mixing[0] = np.sign(mixing[0]) * np.abs(mixing).mean()
    noise = at_level(rng.standard_normal((len(dry), mics)), -60) * abs(mixing[0, 0])
    return Scene(
        mics=(dry @ mixing.T + noise).astype(np.float32),
        references=dry[:, talkers:],
        images=dry[:, :talkers] * mixing[0, :talkers],
        echo=dry[:, talkers:] @ mixing[:, talkers:].T,
        talking=throughout(talkers, seconds),
    )
