"""Voices mixed without a room, as Joho and Mathis assume."""

import numpy as np

from edge_bss import Thresholds
from edge_bss.api import load_kernels
from edge_bss.dimensions import HOP_SAMPLES, talker_channels
from edge_bss.runtime.joho.separator import JohoSeparator
from edge_bss.runtime.stream.stages import Hop, Setup
from edge_bss.runtime.stream.stft import Analysis, Synthesis
from tools.papers.joho_experiments import mixing_matrix
from tools.scenes import RATE, Scene, throughout, voices
from tools.scenes.signals import at_level, looped
from tools.scenes.speech import continuous_speech

SETTLED_S = (25, 30)


class Stream:
    """The separator alone, with three mics and a reference, without the processor's counter and canceller."""

    def __init__(self, structure, **thresholds):
        setup = Setup(mics=3, references=1, separator=structure)
        self.separator = JohoSeparator(setup, load_kernels(JohoSeparator.kernel_keys(setup)))
        self.separator.configure(Thresholds(**thresholds))
        self.analysis = Analysis(3)

    def play(self, audio):
        """The sources and the voice."""
        hops = len(audio) // HOP_SAMPLES
        synthesis = Synthesis([1] * (talker_channels(3) + 1))
        synthesis.reserve(hops)
        hop = Hop()
        for samples in np.split(audio[: hops * HOP_SAMPLES].T, hops, axis=1):
            hop.spectra, hop.references = self.analysis(samples[:3]), samples[3:]
            self.separator.on_spectra(hop)
            synthesis.add(hop.separated)
        output = synthesis.take().T
        assert np.isfinite(output).all()
        return output[:, 1:], output[:, 0]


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
