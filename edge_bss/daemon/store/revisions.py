"""The thresholds in force, and the revisions that led to them. A change is saved before anything else sees it."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Literal

import msgspec
from msgspec.structs import asdict

from edge_bss.daemon.problems import log
from edge_bss.daemon.store.state import StateFolder
from edge_bss.wire.pushes import Change, CurrentThresholds, Description, Push, PushResult, Revision, Rollback, Values
from edge_bss.wire.refusals import Refusal
from edge_bss.wire.thresholds import LIMITS, RULE_MEANING, RULES, SEPARATORS, Separator, Thresholds

THRESHOLDS_FILE = "thresholds.json"
KEPT_REVISIONS = 200


class _Saved(msgspec.Struct):
    version: Literal[1]
    configured: Values  # What the configuration said at the last start.
    revisions: list[Revision]


def thresholds_of(values: Values) -> Thresholds:
    """Tolerates another release's values: unknown names are passed over, and missing ones take their defaults."""
    return Thresholds().changed({name: values[name] for name in Thresholds.__struct_fields__ if name in values})


def _parse(content: bytes) -> _Saved:
    saved = msgspec.json.decode(content, type=_Saved)
    if not saved.revisions:
        raise ValueError("it holds no revision")
    thresholds_of(saved.revisions[-1].thresholds)
    return saved


class ThresholdStore:
    def __init__(
        self, state: StateFolder, configured: Values, separator: Separator, last_used_revision: int | None
    ) -> None:
        """`last_used_revision` comes from the history, and keeps numbers from being reused if the file is lost."""
        self._state, self._configured, self._separator = state, configured, separator
        self._subscribers: list[Callable[[Revision], None]] = []
        self._one_at_a_time = asyncio.Lock()
        saved = state.read(THRESHOLDS_FILE, _parse)
        if saved is None:
            first, action = (0, "configuration") if last_used_revision is None else (last_used_revision + 1, "recovery")
            self.revisions = [Revision(first, asdict(thresholds_of(configured)), time.time(), action=action)]
        else:
            self.revisions = saved.revisions
            self._follow_configuration(saved.configured)
        self._unsaved = saved != _Saved(1, configured, self.revisions) and not self._save(self.revisions)

    @property
    def current(self) -> Revision:
        return self.revisions[-1]

    def subscribe(self, callback: Callable[[Revision], None]) -> None:
        self._subscribers.append(callback)

    def view(self) -> CurrentThresholds:
        defaults = Thresholds()
        descriptions = {"rule": Description(defaults.rule, RULE_MEANING, choices=list(RULES))} | {
            name: Description(getattr(defaults, name), limits.meaning, limits.low, limits.high)
            for name, limits in LIMITS.items()
        }
        return CurrentThresholds(self.current.revision, self.current.thresholds, descriptions)

    # Shielded, so that a client that hangs up cannot leave a change saved but not in force.
    async def push(self, push: Push) -> PushResult:
        return await asyncio.shield(self._push(push))

    async def rollback(self, rollback: Rollback) -> PushResult:
        return await asyncio.shield(self._rollback(rollback))

    async def _push(self, push: Push) -> PushResult:
        async with self._one_at_a_time:
            self._check_revision(push)
            if not push.thresholds:
                raise Refusal("rejected", "the push names no threshold; give at least one, such as noise_power")
            wanted = thresholds_of(self.current.thresholds).changed(push.thresholds)
            return await self._adopt(wanted, push, "push", push.thresholds)

    async def _rollback(self, rollback: Rollback) -> PushResult:
        async with self._one_at_a_time:
            self._check_revision(rollback)
            earlier = {revision.revision: revision for revision in self.revisions[:-1]}
            if not earlier:
                raise Refusal("rejected", "there is nothing to roll back: the thresholds have never been changed")
            number = max(earlier) if rollback.to_revision is None else rollback.to_revision
            if number not in earlier:
                raise Refusal("rejected", f"cannot go back to {number}; choose from {min(earlier)} to {max(earlier)}")
            return await self._adopt(thresholds_of(earlier[number].thresholds), rollback, "rollback", {})

    async def retry_saving(self) -> None:
        """After a failure, so that the status recovers with the disk."""
        async with self._one_at_a_time:
            if self._unsaved:
                self._unsaved = not await asyncio.to_thread(self._save, self.revisions)

    def _follow_configuration(self, before: Values) -> None:
        """An edit to the configuration counts as a push; a line that was not edited does not undo later pushes."""
        old, new = asdict(thresholds_of(before)), asdict(thresholds_of(self._configured))
        edited = [name for name in new if new[name] != old[name] or name in self._configured.keys() - before.keys()]
        values = asdict(thresholds_of(self.current.thresholds)) | {name: new[name] for name in edited}
        if values != self.current.thresholds:
            self.revisions = self._with(values, "", "configuration")
        for name, value in self._configured.items():
            if values[name] != value:
                log.info("%s is %s, as pushed, and not %s, as configured.", name, values[name], value)

    def _check_revision(self, change: Change) -> None:
        if change.if_revision not in (None, self.current.revision):
            by = f" by {self.current.author!r}" if self.current.author else ""
            raise Refusal(
                "conflict",
                f"the thresholds are at revision {self.current.revision}{by}, not {change.if_revision}; "
                "read them again, then repeat the change",
            )

    async def _adopt(self, wanted: Thresholds, change: Change, action: str, named: Mapping[str, object]) -> PushResult:
        values = asdict(wanted)
        previous = {name: value for name, value in self.current.thresholds.items() if value != values[name]}
        if not change.dry_run:
            revisions = self._with(values, change.author, action)
            self._unsaved = not await asyncio.to_thread(self._save, revisions)
            if self._unsaved:
                raise Refusal(
                    "not_saved", "nothing was changed, because the board cannot save: its disk is full or read-only"
                )
            self.revisions = revisions
            for callback in self._subscribers:
                callback(self.current)
        notices = [notice for name in named if (notice := self._notice(name, wanted))]
        return PushResult(self.current.revision, values, previous, notices, change.dry_run)

    def _with(self, values: Values, author: str, action: str) -> list[Revision]:
        revision = Revision(self.current.revision + 1, values, time.time(), author, action)
        return [*self.revisions, revision][-KEPT_REVISIONS:]

    def _save(self, revisions: list[Revision]) -> bool:
        return self._state.write(THRESHOLDS_FILE, msgspec.json.encode(_Saved(1, self._configured, revisions)))

    def _notice(self, name: str, thresholds: Thresholds) -> str | None:
        if name not in LIMITS or not (users := LIMITS[name].used_by) or thresholds.rule in users:
            return None
        if users[0] in SEPARATORS:
            idle = "" if self._separator in users else f", and this board runs {self._separator}"
            return f"{name} does not move the count: it is a step size of {' and '.join(users)}{idle}."
        return f"{name} does not move the count under rule={thresholds.rule}, only under rule={users[0]}."
