"""Gathers hops into the seconds that the slow path works on."""

import numpy as np

from edge_bss.dimensions import BINS, HOP_SAMPLES, RATE_HZ, SECOND_FRAMES
from edge_bss.runtime.machine.kernel import Floats
from edge_bss.runtime.stream.captured import CapturedSeconds
from edge_bss.runtime.stream.stages import Hop, Second, Setup


class SecondBuilder:
    """Two seconds take turns: one fills while the slow path reads the other."""

    def __init__(self, setup: Setup) -> None:
        self.ended = 0  # How many seconds have.
        self.last_hop = RATE_HZ // HOP_SAMPLES  # Of the second that is filling, counted from 1.
        self._filling, self._spare = _empty(setup), _empty(setup)
        self._captured = CapturedSeconds(setup.mics, setup.rate) if setup.rate != RATE_HZ else None

    def capture(self, block: Floats) -> None:
        """Keep samples as they were before resampling."""
        if self._captured:
            self._captured.add(block)

    def add(self, number: int, hop: Hop) -> None:
        """Take the stream's hop of this number, once the stages have worked on it."""
        frame = number - 1 + SECOND_FRAMES - self.last_hop
        if not 0 <= frame < SECOND_FRAMES:
            return
        second = self._filling
        second.frames = frame + 1
        second.samples[:, frame * HOP_SAMPLES : (frame + 1) * HOP_SAMPLES] = hop.samples
        if frame % 2 == 0 or frame == SECOND_FRAMES - 1:
            second.spectra[frame], second.residual[frame] = hop.echo_free, hop.residual
            if second.heard is not second.spectra:
                second.heard[frame] = hop.spectra
        if hop.missed_frames:
            _mark_as_echo(second, frame, hop.missed_frames)

    def take(self) -> Second:
        """End the second. It stays valid until the next is taken."""
        second = self._filling
        self._filling, self._spare = self._spare, second
        second.captured = self._advance()
        return second

    def drop(self) -> None:
        """End a second that nobody will read."""
        self._advance()

    def rest(self) -> Second | None:
        """What the stream's end has cut short, if anything."""
        second = self._filling
        second.captured = None
        second.samples[:, second.frames * HOP_SAMPLES :] = 0
        second.spectra[second.frames :] = second.heard[second.frames :] = second.residual[second.frames :] = 0
        return second if second.frames else None

    def _advance(self) -> Floats | None:
        """Begin the next second, and return what was captured of the last."""
        self.ended += 1
        self.last_hop = (self.ended + 1) * RATE_HZ // HOP_SAMPLES
        self._filling.frames = 0
        return self._captured.take() if self._captured else None


def _empty(setup: Setup) -> Second:
    spectra = np.zeros((SECOND_FRAMES, 2, setup.mics, BINS), np.float32)
    return Second(
        frames=0,
        samples=np.zeros((setup.mics + setup.references, SECOND_FRAMES * HOP_SAMPLES), np.float32),
        spectra=spectra,
        heard=spectra.copy() if setup.references else spectra,
        residual=np.zeros((SECOND_FRAMES, BINS), np.float32),
    )


def _mark_as_echo(second: Second, end: int, frames: int) -> None:
    """The loudspeaker must not pass for a talker just because its echo took a moment to find."""
    missed = slice(max(0, end - frames), end)
    second.residual[missed] = np.square(second.spectra[missed]).sum(1).max(1)
