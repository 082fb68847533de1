"""The settings that can change while audio flows, and the checks on a change."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple, get_args

import msgspec

from edge_bss.errors import EdgeBssError

Rule = Literal["pooled", "vote"]
Separator = Literal["room", "a4", "a5"]
RULES: tuple[Rule, ...] = get_args(Rule)
SEPARATORS: tuple[Separator, ...] = get_args(Separator)


class Limits(NamedTuple):
    """A numeric threshold's range, its meaning, and the rules or separators under which it has its effect.

    One that has none moves neither the count nor the audio.
    """

    low: float
    high: float
    meaning: str
    used_by: tuple[Rule | Separator, ...]


LIMITS = {
    "confidence": Limits(
        0.01, 0.99, "How sure the pooled rule must be to count one more talker. Higher counts fewer.", ("pooled",)
    ),
    "min_snr_db": Limits(
        0, 60, "How far above the background speech must be to be counted. Higher counts fewer.", ("pooled",)
    ),
    "noise_power": Limits(
        0, 1, "A talker, or a bin's component, with a smaller share of the power is noise. Higher counts fewer.", RULES
    ),
    "reverb_power": Limits(
        0,
        1,
        "A talker, or a bin's component, with a smaller share of the power may be reverberation. Higher counts fewer.",
        RULES,
    ),
    "reverb_correlation": Limits(
        0,
        1,
        "Such a one is reverberation if it follows a stronger one this closely. Higher counts more.",
        RULES,
    ),
    "mu": Limits(0, 1, "Step size of the blind update. Higher adapts faster and settles less well.", ("a4", "a5")),
    "eta": Limits(0, 1, "Step size of the echo's update. Higher adapts faster and settles less well.", ("a4", "a5")),
    "meeting_gap_s": Limits(5, 86_400, "A meeting ends after so many seconds without talk. Higher joins more.", ()),
}
RULE_MEANING = "What decides the count: the learnt `pooled` rule, or the letter's majority `vote`."


class Thresholds(msgspec.Struct, frozen=True, kw_only=True):
    """See `LIMITS` for each one's range and meaning. An instance is always valid."""

    rule: Rule = "pooled"
    confidence: float = 0.5
    min_snr_db: float = 0.0
    noise_power: float = 0.01
    reverb_power: float = 0.2
    reverb_correlation: float = 0.5
    mu: float = 0.01
    eta: float = 0.01
    meeting_gap_s: float = 300.0

    def __post_init__(self) -> None:
        if self.rule not in RULES:
            raise EdgeBssError(f"rule must be {' or '.join(RULES)}, not {self.rule!r}")
        for name, (low, high, *_) in LIMITS.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
                raise EdgeBssError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")

    def changed(self, changes: Mapping[str, object]) -> "Thresholds":
        """A copy with all of the changes, or an error if any one is wrong."""
        for name in changes:
            if name not in self.__struct_fields__:
                raise EdgeBssError(f"there is no threshold {name!r}; the names are {', '.join(self.__struct_fields__)}")
        return Thresholds(**{**msgspec.structs.asdict(self), **changes})


def parse_assignments(assignments: Iterable[str]) -> dict[str, object]:
    """Read `KEY=VALUE` pairs as typed on a command line. `Thresholds.changed` judges the names and the values."""
    changes: dict[str, object] = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise EdgeBssError(f"expected KEY=VALUE, such as noise_power=0.02, not {assignment!r}")
        if name in changes:
            raise EdgeBssError(f"{name!r} is given twice; give it once")
        try:
            changes[name] = float(text)
        except ValueError:
            changes[name] = text
    return changes
