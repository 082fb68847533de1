"""What the processor and its stages hand to one another.

Spectra are float32 `[2, channels, BINS]`: the real plane, then the imaginary one. An array that a stage returns need
only stay valid until its next call. Methods marked "slow path" may run on a second thread, one second at a time.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from edge_bss.dimensions import (
    DEFAULT_WINDOW_S,
    MAX_MICS,
    MAX_RATE_HZ,
    MAX_REFERENCES,
    MAX_WINDOW_S,
    MIN_RATE_HZ,
    RATE_HZ,
)
from edge_bss.errors import EdgeBssError
from edge_bss.runtime.machine.kernel import Floats, KernelKey, Kernels
from edge_bss.runtime.stream.stft import Spectra
from edge_bss.wire.records import Echo, Talker
from edge_bss.wire.thresholds import SEPARATORS, Separator, Thresholds

OUTPUTS = ("sources", "voice", "echo_free")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What stays fixed for the life of a stream."""

    mics: int
    references: int = 0
    rate: int = RATE_HZ
    window_s: int = DEFAULT_WINDOW_S
    separator: Separator | None = "room"  # None only counts.
    outputs: tuple[str, ...] = OUTPUTS
    geometry_mm: tuple[tuple[float, ...], ...] | None = None  # (x, y) of each mic.
    channel_numbers: tuple[int, ...] | None = None  # What `health` calls the mics, then the references.

    def __post_init__(self) -> None:
        for name, low, high in (
            ("mics", 1, MAX_MICS),
            ("references", 0, MAX_REFERENCES),
            ("rate", MIN_RATE_HZ, MAX_RATE_HZ),
            ("window_s", 1, MAX_WINDOW_S),
        ):
            value = getattr(self, name)
            if value not in range(low, high + 1):
                raise EdgeBssError(f"{name} must be a whole number from {low} to {high}, not {value!r}")
            object.__setattr__(self, name, int(value))
        if self.separator not in (*SEPARATORS, None):
            raise EdgeBssError(f"separator must be one of {', '.join(SEPARATORS)}, not {self.separator!r}")
        if not set(self.outputs) <= set(OUTPUTS):
            raise EdgeBssError(f"outputs must be among {', '.join(OUTPUTS)}, not {self.outputs!r}")
        if self.separator is None and set(self.outputs) - {"echo_free"}:
            raise EdgeBssError("sources and voice need a separator; choose one, or leave them out of outputs")
        if self.geometry_mm is not None and [len(place) for place in self.geometry_mm] != [2] * self.mics:
            raise EdgeBssError(f"geometry_mm must hold one (x, y) pair for each of the {self.mics} mics")


@dataclass
class Second:
    """One second of the stream, as the slow path gets it. Only a short clip's last one is cut short.

    Neighbouring frames say much the same, so only the even ones and the last are filled in.
    """

    frames: int  # How many of the SECOND_FRAMES hold audio; the rest are zeros.
    samples: Floats  # [mics + references, SECOND_FRAMES * HOP_SAMPLES], as captured.
    spectra: Floats  # [SECOND_FRAMES, 2, mics, BINS], after echo cancellation.
    residual: Floats  # [SECOND_FRAMES, BINS]: the power of the echo that is left in the first mic.
    captured: Floats | None = None  # [mics, samples] at the input's rate, where that is not 16 kHz.
    follows_missed_echo: bool = False  # An echo that was found in this second had begun in an earlier one.


class Health(NamedTuple):
    live: Floats  # [mics]: 1 for a mic in use, 0 for one left out.
    countable: bool
    summary: str  # "ok", or the causes.
    mic_health: list[str]
    levels_dbfs: list[float]


@dataclass(frozen=True)
class Decision:
    count: int
    votes: list[int]
    probabilities: list[float]
    saturated: bool


class Stage(Protocol):
    def __init__(self, setup: Setup, kernels: Kernels) -> None: ...

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]: ...


class EchoStage(Stage, Protocol):
    """Exists only where there is a reference."""

    missed_frames: int  # On the hop at which cancelling begins, how many frames kept their echo before it; else 0.

    def align(self, references: Floats) -> Floats | None:
        """From `[references, hop]` samples, the windowed frames that `cancel` needs the spectra of, if any."""

    def cancel(self, spectra: Floats, references: Spectra) -> tuple[Floats, Floats]:
        """From the mics' spectra and those, the echo-free spectra and the residual echo's power in the first mic."""

    def report(self) -> Echo:
        """On the time since the last report."""


class CounterStage(Stage, Protocol):
    def analyse(self, second: Second, live: Floats) -> Floats:
        """Slow path. The evidence of the window that ends with this second: flat, and free of thresholds."""

    def decide(self, evidence: Floats, thresholds: Thresholds) -> Decision:
        """Keeps no state, so that stored evidence can be decided again."""


class SeparatorStage(Stage, Protocol):
    stride: int  # It separates every so many frames.

    def configure(self, thresholds: Thresholds) -> None:
        """Before the first hop, and between hops."""

    def separate(
        self, raw: Floats, references: Floats, echo_free: Floats, residual: Floats
    ) -> tuple[Floats | None, Floats]:
        """The spectra of the voice and then the talkers' channels, and those to write as `echo_free`.

        Silent channels may be left off the end, and None stands for no frame at all.
        `raw` is the mics' spectra and `references` the new samples, for separators that cancel echo themselves.
        """

    def learn(self, second: Second, live: Floats, decision: Decision | None) -> Any:
        """Slow path. There is no decision when the input cannot support a count."""

    def adopt(self, learnt: Any) -> list[Talker]:
        """A fixed number of hops after the second's end. Returns who spoke in it."""
