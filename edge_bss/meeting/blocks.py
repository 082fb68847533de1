"""The recording as the later passes read it: a block of slots at a time, with a long frame centred on each."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_bss.dimensions import BLOCK_SLOTS, SECOND_SLOTS, SLOT_BINS, SLOT_SAMPLES, TRACKED_SECONDS
from edge_bss.meeting.first_pass import FirstPass
from edge_bss.runtime.machine.kernel import Floats

BLOCK_S = BLOCK_SLOTS // SECOND_SLOTS
BLOCK_SAMPLES = BLOCK_SLOTS * SLOT_SAMPLES
# Its squares add up to one, so it serves both ways.
WINDOW = np.sin(np.pi * (np.arange(2 * SLOT_SAMPLES) + 0.5) / (2 * SLOT_SAMPLES)).astype(np.float32)


class Sound(NamedTuple):
    spectra: Floats  # [2, slots, mics, bins]
    speech: Floats  # [slots, bands]: its share of each band's power.
    live: Floats  # [mics]: those in use throughout it, and for nearly all of the recording.


def sigmoid(logits: Floats) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2), np.float32)


class Blocks:
    def __init__(self, first_pass: FirstPass) -> None:
        self._audio, self._notes = first_pass.audio, first_pass.notetaker.notes
        self.mics, self.samples = first_pass.setup.mics, len(self._audio)
        self.noted_slots = len(self._notes) * SECOND_SLOTS
        self._dependable = first_pass.notetaker.dependable
        self._frames = np.zeros((BLOCK_SLOTS, self.mics, 2 * SLOT_BINS), np.float32)

    def __len__(self) -> int:
        return -(-(self.samples + SLOT_SAMPLES) // BLOCK_SAMPLES)

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def notes(self, block: int) -> NDArray[Any]:
        """Of its seconds, and of the later ones whose windows reach back into it."""
        return self._notes.read(block * BLOCK_S, (block + 1) * BLOCK_S + TRACKED_SECONDS - 1)

    def sound(self, block: int) -> Sound:
        notes = self.notes(block)[:BLOCK_S]
        noted = max(len(self._notes) - block * BLOCK_S, 0)
        live = notes["live"][:noted].min(0) if noted else self._notes[len(self._notes) - 1]["live"]
        live = live * self._dependable if live @ self._dependable else live
        samples = self._audio.read(block * BLOCK_SAMPLES - SLOT_SAMPLES, (block + 1) * BLOCK_SAMPLES)
        planar = samples.T.astype(np.float32, order="C") * live[:, None]
        frames = np.lib.stride_tricks.sliding_window_view(planar, len(WINDOW), 1)[:, ::SLOT_SAMPLES]
        np.multiply(frames.swapaxes(0, 1), WINDOW, self._frames[..., : len(WINDOW)])
        spectra = np.fft.rfft(self._frames, norm="ortho")[..., :SLOT_BINS]
        return Sound(
            np.stack([spectra.real, spectra.imag]), sigmoid(notes["speech_logits"]).reshape(BLOCK_SLOTS, -1), live
        )


def samples_of(spectra: Floats) -> Floats:
    """From `[2, slots, bins]`, the block's samples and those of the slot before it, to which its first frame adds."""
    frames = np.fft.irfft(spectra[0] + 1j * spectra[1], 2 * SLOT_BINS, norm="ortho")[:, : len(WINDOW)] * WINDOW
    samples = np.zeros((BLOCK_SLOTS + 1, SLOT_SAMPLES), np.float32)
    samples[:-1] = frames[:, :SLOT_SAMPLES]
    samples[1:] += frames[:, SLOT_SAMPLES:]
    return samples.ravel()
