"""Each person's voice alone: see `kernels/meetings/voices.py`."""

import errno
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from edge_bss.dimensions import BLOCK_SLOTS, MAX_PEOPLE, MAX_TALKERS, RATE_HZ, SLOT_SAMPLES
from edge_bss.meeting.blocks import BLOCK_SAMPLES, Blocks, samples_of
from edge_bss.meeting.models import Models, Tick
from edge_bss.meeting.spool import Spool
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels

# How far a slot of speech counts for the one before it, for itself, and for those in which it dies away.
REACH = np.array([0.3, 1, 1, 0.6, 0.3, 0.1], np.float32)
LEAST_LIKELIHOOD = 0.08


class Voices:
    def __init__(self, blocks: Blocks, kernels: Kernels, speaking: Spool) -> None:
        self._blocks, self._speaking = blocks, speaking
        self._kernel = Kernel(kernels[self.kernel_key(blocks.mics)])

    @staticmethod
    def kernel_key(mics: int) -> KernelKey:
        return KernelKey.of("meetings.voices.block_voices", mics=mics)

    def of_blocks(self, models: Models, people: list[int], tick: Tick) -> Iterator[dict[int, Floats]]:
        """In pieces that add up to the recording's length."""
        if not people:
            return
        models.learn(self._alone, tick)
        unfinished = dict.fromkeys(people, np.zeros(SLOT_SAMPLES, np.float32))
        for block, sums in models:
            voices, first = self._separated(block, people, sums), block * BLOCK_SAMPLES - SLOT_SAMPLES
            for person in people:
                samples = voices.setdefault(person, np.zeros(BLOCK_SAMPLES + SLOT_SAMPLES, np.float32))
                samples[:SLOT_SAMPLES] += unfinished[person]
                voices[person], unfinished[person] = np.split(samples, [BLOCK_SAMPLES])
            yield {person: voices[person][max(-first, 0) : self._blocks.samples - first] for person in people}
            tick()

    def _sounding(self, block: int) -> Floats:
        """`[MAX_PEOPLE, slots]`."""
        speaking = self._speaking.read(block * BLOCK_SLOTS + 2 - len(REACH), (block + 1) * BLOCK_SLOTS + 1).T
        reached = np.lib.stride_tricks.sliding_window_view(speaking * (speaking > LEAST_LIKELIHOOD), len(REACH), 1)
        sounding: Floats = (reached * REACH[::-1]).max(2)
        return sounding

    def _alone(self, block: int) -> Floats:
        sounding = self._sounding(block)
        others = sounding.sum(0) - sounding
        return np.vstack([sounding**2 * np.maximum(1 - others, 0.02), np.maximum(1 - 5 * sounding.sum(0), 0)])

    def _separated(self, block: int, people: list[int], sums: Floats) -> dict[int, Floats]:
        """Those beyond the kernel's number are separated in a further round, beside those who say most."""
        sounding = self._sounding(block)
        heard = sorted((person for person in people if sounding[person].any()), key=lambda one: -sounding[one].sum())
        inputs = self._kernel.inputs
        voices: dict[int, Floats] = {}
        if heard:
            self._kernel.write(**self._blocks.sound(block)._asdict())
        while waiting := [person for person in heard if person not in voices]:
            chosen = [*heard[: MAX_TALKERS // 2 * bool(voices)], *waiting][:MAX_TALKERS]
            inputs.sounding[...] = 0
            inputs.sounding[: len(chosen)] = sounding[chosen]
            inputs.sums[: len(chosen)], inputs.sums[-1] = sums[chosen], sums[MAX_PEOPLE]
            found = zip(chosen, self._kernel().voices, strict=False)
            voices |= {person: samples_of(spectra) for person, spectra in found if person not in voices}
        return voices


def write_voices(pieces: Iterable[Mapping[int, Floats]], paths: Mapping[int, Path]) -> None:
    try:
        with ExitStack() as stack:
            files = {
                person: stack.enter_context(
                    soundfile.SoundFile(os.fsencode(path), "w", RATE_HZ, 1, "PCM_24", format="FLAC")
                )
                for person, path in paths.items()
            }
            for piece in pieces:
                for person, samples in piece.items():
                    files[person].write(samples.clip(-1, 1))
    except soundfile.LibsndfileError as error:
        raise OSError(errno.ENOSPC, error.error_string) from error  # It does not pass on the system's own number.
