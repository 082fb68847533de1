"""From the stages' spectra to the audio that was asked for."""

import numpy as np

from edge_bss.dimensions import talker_channels
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.stages import Hop, Setup
from edge_bss.runtime.stream.stft import Synthesis

_NO_VOICE = np.empty(0, np.float32)


class Outlet:
    """The synthesis's channels are the mics, the voice and the talkers: those that are most often silent come last."""

    def __init__(self, setup: Setup, separator_stride: int) -> None:
        self._mics = setup.mics * ("echo_free" in setup.outputs)
        self._voices = int("voice" in setup.outputs)
        talkers = talker_channels(setup.mics) * ("sources" in setup.outputs)
        self._wanted = slice(1 - self._voices, 1 + talkers)
        self._synthesis = Synthesis([1] * self._mics + [separator_stride] * (self._voices + talkers))
        self.reserve = self._synthesis.reserve

    def add(self, hop: Hop) -> None:
        groups = [hop.echo_free if hop.own_echo_free is None else hop.own_echo_free] if self._mics else []
        if hop.separated is not None:
            groups.append(hop.separated[:, self._wanted])
        self._synthesis.add(*groups)

    def take(self, surplus_samples: int) -> tuple[Floats, Floats, Floats]:
        """The sources, the voice and the echo-free mics, without the last `surplus_samples`."""
        audio = self._synthesis.take().T
        if surplus_samples:
            audio = audio[:-surplus_samples]
        mics = self._mics
        return audio[:, mics + self._voices :], audio[:, mics] if self._voices else _NO_VOICE, audio[:, :mics]
