"""Each person's spatial model at each point of the recording, from their nearest speech before it and after it."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

import numpy as np

from edge_bss.dimensions import MAX_PEOPLE, SECOND_SLOTS, SLOT_BINS
from edge_bss.meeting.blocks import BLOCK_S, Blocks, Sound
from edge_bss.meeting.spool import Spools
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels

CHAPTER_BLOCKS = 6  # These share their models.
MEMORY_S = 8  # Of a person's own speech, each way. Silence forgets nothing.
KEPT_AFTER_MOVING = 0.02

Move = tuple[float, int]  # When someone changed seats, and who.
Guide = Callable[[int], Floats]  # For a block, `[classes, slots]`: how far each slot is one person's, or nobody's.
Tick = Callable[[], None]  # Called after each block.


class Models:
    def __init__(self, blocks: Blocks, kernels: Kernels, spools: Spools, moves: Iterable[Move] = ()) -> None:
        self._blocks, self._kernel = blocks, Kernel(kernels[self.kernel_key(blocks.mics)])
        self._shape = (MAX_PEOPLE + 1, blocks.mics, blocks.mics, SLOT_BINS)
        self._own, self._models = (spools.new(np.float32, *self._shape) for _ in range(2))
        self._kept: dict[int, Floats] = {}  # Of each model, across the start of these blocks.
        for time_s, person in moves:
            kept = self._kept.setdefault(round(time_s / BLOCK_S), np.ones((MAX_PEOPLE + 1, 1, 1, 1), np.float32))
            kept[person] = KEPT_AFTER_MOVING
        starts = sorted({*range(0, len(blocks), CHAPTER_BLOCKS), *self._kept, len(blocks)})
        self._chapters = [range(start, end) for start, end in pairwise(starts) if end <= len(blocks)]

    @staticmethod
    def kernel_key(mics: int) -> KernelKey:
        return KernelKey.of("meetings.models.block_sums", mics=mics)

    def sums(self, sound: Sound, alone: Floats) -> Floats:
        """What one block adds."""
        sums: Floats = self._kernel(spectra=sound.spectra, speech=sound.speech, alone=alone).sums
        return sums

    def learn(self, guide: Guide, tick: Tick) -> None:
        fades, behind = [], np.zeros(self._shape, np.float32)
        for number, chapter in enumerate(self._chapters):
            own, slots = np.zeros_like(behind), np.zeros(len(behind), np.float32)
            for block in chapter:
                alone = guide(block)
                own += self.sums(self._blocks.sound(block), alone)
                slots += alone.sum(1)
                tick()
            fades.append(np.exp(slots / -(MEMORY_S * SECOND_SLOTS))[:, None, None, None])
            behind *= self._kept.get(chapter.start, 1)
            self._own.write(number, own[None])
            self._models.write(number, (own + behind)[None])
            behind[...] = own + fades[-1] * behind
        ahead = np.zeros_like(behind)
        for number in reversed(range(len(self._chapters))):
            self._models.write(number, (self._models[number] + ahead)[None])
            ahead = self._own[number] + fades[number] * ahead
            ahead *= self._kept.get(self._chapters[number].start, 1)

    def __iter__(self) -> Iterator[tuple[int, Floats]]:
        """Each block, with the sums that its models are made of."""
        for number, chapter in enumerate(self._chapters):
            sums = self._models[number]
            for block in chapter:
                yield block, sums
