"""Faults that show only in how a mic's sound agrees with the others'.

Agreement is never demanded for its own sake: sensor hiss and the far ends of a wide array agree with nothing. Nor does
it prove health, since broken mics often share their noise. A mic is suspect only beside others that hear the room.
"""

from collections.abc import Mapping
from statistics import fmean, median
from typing import NamedTuple

from edge_bss.runtime.health.faults import Fault
from edge_bss.runtime.health.patterns import Patterns

_UNRELATED, _RELATED, _ALIKE = 0.12, 0.2, 0.3  # Of `Patterns.likeness`.
_UNVOICED, _VOICED = 0.12, 0.25  # Of `Patterns.voicing`.
_OUT_OF_PHASE, _IN_PHASE = 0.35, 0.9
_FAINT_DB = 26  # So that 30 dB is caught wherever the talker is, and a mic that is turned down by 20 dB is kept.
_LOUD_DB = 12
_RESTLESS_DB = 4
_MAJORITY_S, _MINORITY_S, _BACKGROUND_S = 1, 2, 3  # For how long each kind of witness must say so.


class _Verdict(NamedTuple):
    fault: Fault | None  # None for "sound".
    needs_s: int = 1


class Agreement:
    def __init__(self) -> None:
        self._suspected_s: dict[int, int] = {}

    @property
    def has_suspects(self) -> bool:
        return bool(self._suspected_s)

    def verdicts(self, patterns: Patterns, mics: list[int], faults: Mapping[int, Fault]) -> dict[int, Fault | None]:
        """A fault, or None for "sound", for each of `mics` of which this second says enough."""
        found = _Comparison(patterns, mics, faults).verdicts()
        self._suspected_s = {mic: self._suspected_s.get(mic, 0) + 1 for mic, verdict in found.items() if verdict.fault}
        return {mic: fault for mic, (fault, needs_s) in found.items() if self._suspected_s.get(mic, 1) >= needs_s}


class _Comparison:
    """Of one second."""

    def __init__(self, patterns: Patterns, mics: list[int], faults: Mapping[int, Fault]) -> None:
        self._patterns, self._mics, self._faults = patterns, mics, faults

    def verdicts(self) -> dict[int, _Verdict]:
        witnesses = self._witnesses()
        if witnesses and self._voicing(witnesses) > _VOICED:
            found = {mic: self._by_voice(mic, witnesses) for mic in self._mics} | self._foreign(witnesses)
        else:
            found = {mic: self._by_background(mic, witnesses) for mic in self._mics}
        return {mic: verdict for mic, verdict in found.items() if verdict}

    def _witnesses(self) -> list[int]:
        """The mics that hear the room, or none if this second cannot tell."""
        groups = self._groups()
        largest = groups[0]
        voiced = [group for group in groups if self._voicing(group) > _VOICED]
        if self._is_majority(largest) and (not voiced or largest in voiced or not self._share_a_wire(largest)):
            return largest
        if not voiced:
            return []
        if len(voiced[0]) > 1:
            return voiced[0]
        alone = all(self._patterns.voicing[mic] < _UNVOICED for mic in self._mics if mic not in voiced[0])
        return voiced[0] if alone else []

    def _groups(self) -> list[list[int]]:
        """Of mics that are alike, directly or through others. The largest comes first, and then the earliest."""
        groups, rest = [], list(self._mics)
        while rest:
            group = [rest.pop(0)]
            for member in group:
                group += [mic for mic in rest if self._patterns.likeness[member][mic] > _ALIKE]
                rest = [mic for mic in rest if mic not in group]
            groups.append(group)
        return sorted(groups, key=len, reverse=True)

    def _share_a_wire(self, group: list[int]) -> bool:
        """A room's background differs from mic to mic in the treble. Electrical noise does not."""
        return min(self._patterns.high_likeness[group[0]][mic] for mic in group) > 0.8

    def _by_voice(self, mic: int, witnesses: list[int]) -> _Verdict | None:
        others = [other for other in witnesses if other != mic]
        if not others:
            return None
        link, needs_s = self._link(mic, others), _MAJORITY_S if self._is_majority(witnesses) else _MINORITY_S
        if link < _UNRELATED:
            return _Verdict(Fault.FOREIGN if self._patterns.voicing[mic] > _VOICED else Fault.NOISE, needs_s)
        if link < _ALIKE and len(others) > 1 and min(self._above_db(mic, others)) > _LOUD_DB:
            return _Verdict(Fault.NOISE, _MINORITY_S)  # It still hears the room, but under its own noise.
        return self._if_related(mic, others)

    def _by_background(self, mic: int, witnesses: list[int]) -> _Verdict | None:
        """A distant mic does not share the others' background either, but it hears one about as loud."""
        others = [other for other in witnesses or self._mics if other != mic]
        trusted = others if witnesses else [other for other in others if other not in self._faults]
        if mic in witnesses:
            return self._if_related(mic, trusted)
        usual = [other for other in others if max(map(abs, self._above_db(other, others))) < _LOUD_DB]
        if self._link(mic, usual) < _UNRELATED and self._patterns.voicing[mic] < _UNVOICED and self._is_majority(usual):
            above_db, is_alone = self._above_db(mic, usual), self._link(mic, trusted) < _UNRELATED
            is_odd = witnesses or (is_alone and self._patterns.unrest_db(mic) > _RESTLESS_DB)
            if min(above_db) > (_LOUD_DB if is_odd else _FAINT_DB):
                return _Verdict(Fault.NOISE, _BACKGROUND_S)
            if is_alone and max(above_db) < -_FAINT_DB:
                return _Verdict(Fault.FAINT, _BACKGROUND_S)
        return self._if_related(mic, trusted)

    def _if_related(self, mic: int, others: list[int]) -> _Verdict | None:
        related = [other for other in others if self._patterns.likeness[mic][other] > _RELATED]
        if not related:
            return None
        low_db, high_db = self._above_db(mic, related)
        # Its own hiss may hold up its treble. But if only the bass differs, the others have wind or hum.
        if low_db < -_FAINT_DB and high_db < -_LOUD_DB:
            return _Verdict(Fault.FAINT) if self._link(mic, related) > _ALIKE or len(related) > 1 else None
        still_faint = self._faults.get(mic) is Fault.FAINT and min(self._above_db(mic, others)) < 3 - _FAINT_DB
        return None if still_faint else _Verdict(None)

    def _foreign(self, witnesses: list[int]) -> dict[int, _Verdict | None]:
        """Channels that carry the room's sound, out of step with a compact majority, and not as a mic would."""
        if len(witnesses) < 3 or len(self._mics) < 4:
            return {}
        in_phase = self._patterns.in_phase()
        core = max(([other for other in witnesses if in_phase[mic][other] > _IN_PHASE] for mic in witnesses), key=len)
        if len(core) < 3 or not self._is_majority(core):
            return {}
        found: dict[int, _Verdict | None] = {}
        for mic in self._mics:
            if max(in_phase[mic][other] for other in core) < _OUT_OF_PHASE and self._patterns.voicing[mic] > _VOICED:
                if not self._patterns.could_be_a_distant_mic(mic, core[0]):
                    found[mic] = _Verdict(Fault.FOREIGN)
                elif self._faults.get(mic) is Fault.FOREIGN:
                    found[mic] = None
        return found

    def _link(self, mic: int, others: list[int]) -> float:
        return max((self._patterns.likeness[mic][other] for other in others), default=0)

    def _voicing(self, group: list[int]) -> float:
        return fmean([self._patterns.voicing[mic] for mic in group])

    def _above_db(self, mic: int, others: list[int]) -> list[float]:
        """In each band."""
        return [band[mic] - median([band[other] for other in others]) for band in self._patterns.levels_db]

    def _is_majority(self, group: list[int]) -> bool:
        return len(group) > 1 and 2 * len(group) > len(self._mics)
