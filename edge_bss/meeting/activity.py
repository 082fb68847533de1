"""Who speaks in each slot of the recording, and the spans that this comes to."""

from collections.abc import Iterator

import numpy as np

from edge_bss.dimensions import BLOCK_SLOTS, MAX_PEOPLE, RATE_HZ, SECOND_SLOTS
from edge_bss.meeting.blocks import Blocks
from edge_bss.meeting.spool import Spool
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels
from edge_bss.runtime.meetings.spans import speech_runs
from edge_bss.wire.turns import Interval

KERNEL_KEY = KernelKey.of("meetings.activity.activity")
_HALF = BLOCK_SLOTS // 2

ByName = dict[str, Floats]  # A block's clues. Slots are the last axis but one.


def find_activity(clues: Iterator[ByName], present: Floats, kernels: Kernels, speaking: Spool) -> None:
    """Adds each slot's `[MAX_PEOPLE]` likelihoods to `speaking`."""
    network = Kernel(kernels[KERNEL_KEY])
    network.inputs.clues.present[...] = present
    for before, block, after in _with_neighbours(clues):
        for name, values in block.items():
            parts = [before[name][..., -_HALF:, :], values, after[name][..., :_HALF, :]]
            getattr(network.inputs.clues, name)[...] = np.concatenate(parts, -2)
        speaking.append(network().speaking[:, _HALF:-_HALF].T)


def _with_neighbours(blocks: Iterator[ByName]) -> Iterator[tuple[ByName, ByName, ByName]]:
    """Either end of the recording is mirrored."""

    def mirrored(block: ByName) -> ByName:
        return {name: np.flip(values, -2) for name, values in block.items()}

    block = next(blocks)
    before = mirrored(block)
    for after in blocks:
        yield before, block, after
        before, block = block, after
    yield before, block, mirrored(block)


def carry_to_end(speaking: Spool, blocks: Blocks) -> None:
    """The first pass says nothing of a last part of a second, so whoever was speaking goes on."""
    last = speaking.read(blocks.noted_slots - 1, blocks.noted_slots)
    speaking.write(blocks.noted_slots, last.repeat(len(speaking) - blocks.noted_slots, 0))


def spans_in(speaking: Spool, blocks: Blocks) -> dict[int, list[Interval]]:
    """For each who speaks at all, in the order in which they first do."""
    is_speaking = np.concatenate(
        [speaking.read(block * BLOCK_SLOTS, (block + 1) * BLOCK_SLOTS) > 0.5 for block in blocks]
    )
    duration_s = blocks.samples * 1000 // RATE_HZ / 1000

    def edge_s(slot: int) -> float:
        return min(max(round((slot - 0.5) / SECOND_SLOTS, 3), 0.0), duration_s)

    spans = {}
    for person in range(MAX_PEOPLE):
        edges = [(edge_s(start), edge_s(end)) for start, end in speech_runs(is_speaking[:, person])]
        if own := [(start, end) for start, end in edges if end > start]:
            spans[person] = own
    return dict(sorted(spans.items(), key=lambda entry: entry[1][0]))
