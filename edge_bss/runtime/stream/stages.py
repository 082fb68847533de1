"""The interface of a stage, and what the processor and its stages hand to one another.

Spectra are float32 `[2, channels, BINS]`: the real plane, then the imaginary one.
"""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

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
from edge_bss.wire.records import Record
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
    geometry_mm: tuple[tuple[float, ...], ...] | None = None  # (x, y) or (x, y, z) of each mic.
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
        if self.geometry_mm is not None and list(map(len, self.geometry_mm)) not in ([2] * self.mics, [3] * self.mics):
            raise EdgeBssError(f"geometry_mm must hold one (x, y), or one (x, y, z), for each of the {self.mics} mics")


@dataclass(slots=True, init=False)
class Hop:
    """One hop on its way through the stages. An array that a stage puts here need only last until its next hop."""

    samples: Floats  # [mics + references, HOP_SAMPLES]
    mics: Floats  # A view of `samples`, as is `references`.
    references: Floats
    reference_frames: Floats | None  # Windowed frames that `on_samples` wants transformed along with the mics'...
    reference_spectra: Spectra  # ...and their spectra.
    spectra: Floats  # Of the mics.
    echo_free: Floats  # The same, after echo cancellation. While none is cancelled, it is the very same array.
    residual: Floats  # [BINS]: the power of the echo that is left in the first mic.
    missed_frames: int  # On the hop at which cancelling begins, how many frames kept their echo before it; else 0.
    separated: Floats | None  # The voice, then the talkers' channels. Silent ones may be left off the end.
    own_echo_free: Floats | None  # From a separator that cancels the echo itself: it goes out in place of `echo_free`.


@dataclass
class Second:
    """One second of the stream, as the slow path gets it. Only a short clip's last one is cut short.

    Neighbouring frames say much the same, so only the even ones and the last are filled in.
    """

    frames: int  # How many of the SECOND_FRAMES hold audio; the rest are zeros.
    samples: Floats  # [mics + references, SECOND_FRAMES * HOP_SAMPLES], as captured.
    spectra: Floats  # [SECOND_FRAMES, 2, mics, BINS], after echo cancellation.
    heard: Floats  # The same before it. Without a reference, it is the very same array.
    residual: Floats  # [SECOND_FRAMES, BINS]: the power of the echo that is left in the first mic.
    captured: Floats | None = None  # [mics, samples] at the input's rate, where that is not 16 kHz.


class Health(NamedTuple):
    live: Floats  # [mics]: 1 for a mic in use, 0 for one left out.
    countable: bool
    summary: str  # "ok", or the causes.
    mic_health: list[str]
    levels_dbfs: list[float]


class Speech(NamedTuple):
    by_frame: dict[str, Floats]  # On the second's kept frames: its spectra, their `Cues`, and the network's `Speech`.
    likelihood: float  # That someone talks, in the likeliest frame.
    still_s: int  # For how many seconds nothing has risen above the background.


@dataclass(frozen=True)
class Heard:
    """A candidate talker. Arrays by slot cover the tracker's window."""

    id: int | None  # None for one too unlikely to be taken for a person.
    presence: float  # How likely they are to be a talker.
    snr_db: float
    power: float  # Sawada's normalised power, pooled over the bins in which ICA finds them; so too the correlation.
    correlation: float
    shares: Floats  # [slots]: of each slot's sound.
    speaking: Floats  # [slots]: how likely they are to be talking.
    delays: Floats  # [mics]: of their direct sound, in samples.


@dataclass
class Findings:
    """What is known of one second. Each stage reads what the earlier ones have put here, and adds its own."""

    record: Record
    thresholds: Thresholds  # As they were when the second ended.
    live: Floats  # [mics]: 1 for a mic in use, 0 for one left out.
    countable: bool = True  # Whether the input can support a count.
    speech: Speech = field(init=False)
    steady: Floats = field(init=False)  # As `live`, for the mics in use throughout the tracker's window.
    components: SimpleNamespace = field(init=False)  # Sawada's `Components` of that window.
    heard: list[Heard] = field(default_factory=list)  # In the count's window, likeliest first.
    directions: dict[int, Floats] = field(default_factory=dict)  # Their `Places.signatures`, if in the window, by id.
    known_ids: list[int] = field(default_factory=list)  # Of all whom the tracker remembers.
    counted: dict[int, Heard] = field(default_factory=dict)  # Those of `heard` who pass the thresholds, by channel.
    holders: list[int | None] = field(default_factory=list)  # The id of each channel's person, speaking or not.
    next_channel: int | None = None  # What a newcomer would be given, unless all who hold one are talking.
    evidence: Floats | None = None  # Behind the count, for calibration.
    meeting_over: bool = False  # In this second. Whoever remembers people must forget them.


class Stage:
    """A stage overrides the methods that it needs, and the processor calls each in the order of its stages.

    Only `analyse` may run on a second thread. Its second is adopted before the next one is analysed.
    """

    name: ClassVar[str]  # What `edge-bss bench` calls it.
    stride: ClassVar[int] = 1  # If it sets `Hop.separated`, it does so at most every so many hops.

    def __init__(self, setup: Setup, kernels: Kernels) -> None:
        """`kernels` holds those of `kernel_keys`."""

    @staticmethod
    def kernel_keys(setup: Setup) -> list[KernelKey]:
        return []

    def configure(self, thresholds: Thresholds) -> None:
        """Before the first hop, and between hops."""

    def on_samples(self, hop: Hop) -> None:
        """Every hop, before the STFT."""

    def on_spectra(self, hop: Hop) -> None:
        """Every hop, after the STFT."""

    def report(self, findings: Findings) -> None:
        """At a second's end: add what the hops since the last report have shown."""

    def analyse(self, second: Second, findings: Findings) -> None:
        """The slow path. It must leave alone whatever the stage uses on each hop."""

    def adopt(self, findings: Findings) -> None:
        """A fixed number of hops after the second's end: put what was found into effect."""

    def hand_over(self) -> Any:
        """A copy of what it has learnt of the room, without the sound of the moment. It can be pickled."""

    def take_back(self, learnt: Any) -> None:
        """Before the first hop: start from a `hand_over`, which must stay as it is."""
