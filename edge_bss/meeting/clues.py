"""What the activity network is told of each block: see `kernels/meetings/activity.py`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_bss.dimensions import BLOCK_SLOTS, HUNCHES, MAX_PEOPLE, SECOND_SLOTS, TRACKED_SECONDS
from edge_bss.meeting.blocks import BLOCK_S, Blocks, sigmoid
from edge_bss.meeting.models import Models, Tick
from edge_bss.runtime.machine.kernel import Floats, Kernel, KernelKey, Kernels

NOBODY = -1  # The owner of a stint that is no one's.
TRUSTED_S = 1.5  # A shorter stint is more often misplaced.
OWN_BLOCK_KEPT = 0.03  # A block is judged by what was learnt elsewhere, or a wrong hunch would confirm itself.


def _by_window(values: NDArray[Any]) -> Floats:
    """From `[seconds, ..., window's slots]` to `[TRACKED_SECONDS, ..., block's slots]`: a slot in each window."""
    parts = np.split(values, TRACKED_SECONDS, axis=-1)[::-1]
    return np.stack([np.concatenate(part[age : age + BLOCK_S], axis=-1) for age, part in enumerate(parts)])


class Clues:
    """`owners` has each stint's person, counted from 0, and `seconds` its length."""

    def __init__(self, blocks: Blocks, kernels: Kernels, owners: Sequence[int], seconds: Sequence[float]) -> None:
        self._blocks, self._evidence = blocks, Kernel(kernels[self.kernel_key(blocks.mics)])
        self._owners = np.array(owners)
        self._trust = np.minimum(np.array(seconds, np.float32) / TRUSTED_S, 1)
        self.present = np.isin(np.arange(MAX_PEOPLE), self._owners).astype(np.float32)

    @staticmethod
    def kernel_key(mics: int) -> KernelKey:
        return KernelKey.of("meetings.evidence.block_evidence", mics=mics)

    def of_blocks(self, models: Models, tick: Tick) -> Iterator[dict[str, Floats]]:
        models.learn(lambda block: self._hunches(block)[2], tick)
        self._evidence.write(present=np.append(self.present, 1))
        for block, sums in models:
            sound, (hunches, notes, alone) = self._blocks.sound(block), self._hunches(block)
            found = self._evidence(**sound._asdict(), sums=sums - (1 - OWN_BLOCK_KEPT) * models.sums(sound, alone))
            notes = np.column_stack([notes, np.full(BLOCK_SLOTS, 2 / max(sound.live.sum(), 1), np.float32)])
            yield {name: part.copy() for name, part in vars(found).items()} | {"hunches": hunches, "notes": notes}
            tick()

    def _hunches(self, block: int) -> tuple[Floats, Floats, Floats]:
        """For each person, for each slot as a whole, and as a guide to the models."""
        notes = self._blocks.notes(block)
        owned = (self._owners[notes["stints"]][:, None] == np.arange(MAX_PEOPLE)[:, None]).astype(np.float32)
        trusted = owned * self._trust[notes["stints"]][:, None]
        speaking, alone = _by_window(owned @ notes["speaking"]), _by_window(trusted @ notes["alone"])
        by_person = [speaking, alone, _by_window(trusted @ notes["speaking"])]
        by_slot = [_by_window(notes["speaking"].sum(1)), _by_window(notes["doubtful"])]
        ahead = self._blocks.noted_slots - block * BLOCK_SLOTS - np.arange(BLOCK_SLOTS)
        windows = np.ceil(ahead / SECOND_SLOTS).clip(1, TRACKED_SECONDS).astype(np.float32)
        means = [part.sum(0) / windows for part in (*by_person, *by_slot)]
        voices = np.concatenate(sigmoid(notes["voice_logits"][:BLOCK_S]), axis=1) * (ahead > 0)
        hunches = np.stack([speaking.max(0), *means[: HUNCHES - 1]], axis=2)
        nobody = np.maximum(1 - 2 * np.maximum(voices[0], means[3]), 0) * (ahead > 0)
        return hunches, np.stack([*voices, *means[3:]], axis=1), np.vstack([means[1], nobody])
