"""What the processor reports each second."""

import msgspec

HEALTHY = "ok"


class Talker(msgspec.Struct, frozen=True, omit_defaults=True):
    """Someone who spoke in the last second."""

    channel: int  # Of `sources`.
    bearing_deg: float | None = None  # Anticlockwise from the array's x axis; needs its geometry.
    id: int | None = None  # Stays with the person, and is never given to another within a run.
    spans_s: list[tuple[float, float]] = []  # When they spoke, on the clock of `time_s`. No moment is reported twice.
    was: list[int] = []  # Ids that have turned out to be this person's.


class Echo(msgspec.Struct, frozen=True, omit_defaults=True):
    """The state of the echo canceller. A figure is absent until it is known."""

    delay_ms: float | None = None
    drift_ppm: float | None = None
    reduction_db: float | None = None
    problem: str | None = None  # With its remedy.


class Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The count of one window."""

    time_s: float  # The window's end, from the start of the stream.
    count: int | None  # None when the input cannot support an answer; `health` says why.
    votes: list[int]  # How many bins chose 0, 1, 2... by the paper's rule.
    health: str
    probabilities: list[float] = []  # Of each count, by the pooled rule.
    saturated: bool = False  # More talkers could be there than the array can count.
    talkers: list[Talker] = []
    people: int | None = None  # How many have spoken in this meeting: 0 between meetings, and None from 0.1.0.
    levels_dbfs: list[float] = []  # Of each mic.
    mic_health: list[str] = []
    echo: Echo | None = None
    revision: int | None = None  # Of the thresholds used.
