"""The first pass: the live processor's stages hear the recording, and what they find is kept for the later ones."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_bss.dimensions import MAX_TALKERS, SECOND_SLOTS, VOICE_BANDS, WINDOW_SLOTS
from edge_bss.meeting.spool import Spools
from edge_bss.runtime.machine.kernel import Floats, KernelKey, Kernels
from edge_bss.runtime.meetings.attendance import Attendance
from edge_bss.runtime.meetings.impressions import Glimpses
from edge_bss.runtime.meetings.seats import LEAST_TURN_S, Seat, turn_of
from edge_bss.runtime.stream.processor import Output, StreamProcessor, stages_for
from edge_bss.runtime.stream.stages import Findings, Second, Setup, Stage
from edge_bss.wire.thresholds import Thresholds

NO_STINT = 0
LONGEST_STINT_S = 20  # Then it is cut, so that one slip of the tracker's cannot give away a whole speech.
DEPENDABLE_SHARE = 0.9
_LARGEST_SAMPLE = float(np.finfo(np.float16).max)


def _note_type(mics: int) -> np.dtype[np.void]:
    """Of a second. The logits are the voice network's, and the rest is of the window that ends with it."""
    return np.dtype(
        [
            ("speech_logits", np.float32, (SECOND_SLOTS, VOICE_BANDS)),
            ("voice_logits", np.float32, (2, SECOND_SLOTS)),  # That anyone talks, and that several do.
            ("live", np.float32, (mics,)),
            ("stints", np.int32, (MAX_TALKERS,)),
            ("speaking", np.float32, (MAX_TALKERS, WINDOW_SLOTS)),
            ("alone", np.float32, (MAX_TALKERS, WINDOW_SLOTS)),
            ("doubtful", np.float32, (WINDOW_SLOTS,)),  # The speech of candidates who were not counted.
        ]
    )


@dataclass
class Stint:
    """A run of windows in which the tracker follows one talker. They are numbered from 1."""

    number: int
    began_s: float
    heard: Seat


class Notetaker(Stage):
    name = "notes"

    def __init__(self, setup: Setup, kernels: Kernels, spools: Spools) -> None:
        self._glimpses = Glimpses(setup.mics, kernels)
        self._note = np.zeros((), _note_type(setup.mics))
        self.notes = spools.new(self._note.dtype)
        self._impressions = spools.new(np.float32, self._glimpses.impression_size)
        self.stint_seconds = [0.0]  # By number, as is the next.
        self.turns_s = [(0.0, 0.0)]
        self._live_s = np.zeros(setup.mics)
        self._open: dict[int, Stint] = {}  # By the tracker's id.

    def analyse(self, second: Second, findings: Findings) -> None:
        glimpses, note, time_s = self._glimpses(findings), self._note, findings.record.time_s
        for tracked, stint in list(self._open.items()):
            if tracked not in glimpses or time_s - stint.began_s >= LONGEST_STINT_S:
                self._keep(self._open.pop(tracked))
        note[...] = 0
        for row, (tracked, glimpse) in enumerate(glimpses.items()):
            if tracked in self._open:
                self._open[tracked].heard += Seat(glimpse.impression)
            else:
                self._open[tracked] = Stint(len(self.stint_seconds), time_s, Seat(glimpse.impression))
                self.stint_seconds.append(0.0)
                self.turns_s.append((time_s, time_s))
            stint = self._open[tracked]
            note["stints"][row], self.turns_s[stint.number] = stint.number, turn_of(stint.began_s, time_s)
            note["speaking"][row], note["alone"][row] = glimpse.speaking, glimpse.alone
        note["doubtful"] = sum(
            talker.presence * talker.speaking for talker in findings.heard if talker.id not in glimpses
        )
        by_frame = findings.speech.by_frame
        note["speech_logits"] = _by_slot(by_frame["shares"])
        note["voice_logits"] = _by_slot(by_frame["talking"]), _by_slot(by_frame["overlap"])
        note["live"] = findings.live
        self.notes.append(note[None])
        self._live_s += findings.live * bool(glimpses)

    @property
    def dependable(self) -> NDArray[np.bool_]:
        """The mics that heard nearly all the talk, and so by which its parts can be compared."""
        return self._live_s >= DEPENDABLE_SHARE * float(self._live_s.max())

    def finish(self) -> None:
        while self._open:
            self._keep(self._open.popitem()[1])

    def stint(self, number: int) -> Seat:
        return Seat(self._impressions[number], (self.turns_s[number],) * (self.stint_seconds[number] >= LEAST_TURN_S))

    def _keep(self, stint: Stint) -> None:
        self._impressions.write(stint.number, stint.heard.impression[None])
        self.stint_seconds[stint.number] = stint.heard.seconds


def _by_slot(by_frame: Floats) -> Floats:
    return (by_frame[::2] + by_frame[1::2]) / np.float32(2)


def _listening(setup: Setup) -> tuple[Setup, list[type[Stage]]]:
    setup = replace(setup, separator=None, outputs=("echo_free",))
    return setup, [stage for stage in stages_for(setup) if stage is not Attendance]


class FirstPass(StreamProcessor):
    def __init__(self, setup: Setup, kernels: Kernels, spools: Spools, thresholds: Thresholds | None = None) -> None:
        setup, stages = _listening(setup)
        self.notetaker = Notetaker(setup, kernels, spools)
        self.audio = spools.new(np.float16, setup.mics)  # Without the echo, at 16 kHz.
        made = [stage(setup, kernels) for stage in stages]
        super().__init__(setup, kernels, thresholds, stages=[*made, self.notetaker])

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        setup, stages = _listening(setup)
        return [*(key for stage in stages for key in stage.kernel_keys(setup)), *Glimpses.kernel_keys(setup.mics)]

    def process(self, block: ArrayLike) -> Output:
        return self._kept(super().process(block))

    def flush(self) -> Output:
        output = self._kept(super().flush())
        self.notetaker.finish()
        return output

    def _kept(self, output: Output) -> Output:
        self.audio.append(output.echo_free.clip(-_LARGEST_SAMPLE, _LARGEST_SAMPLE))
        return output
