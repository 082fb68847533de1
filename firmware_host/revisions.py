"""Who changed which threshold, so that one person's push does not silently undo another's."""

import getpass
import socket
from collections.abc import Iterable, Mapping, Sequence

from edge_bss.wire.pushes import Revision, Values
from firmware_host.errors import Conflict
from firmware_host.times import local_text

RECENT_S = 600


def this_user() -> str:
    try:
        return f"{getpass.getuser()}@{socket.gethostname()}"
    except (KeyError, OSError, ImportError):  # The user has no name. On Windows, Python then tries to import `pwd`.
        return socket.gethostname()


def differences(before: Values, after: Values) -> Values:
    return {name: value for name, value in after.items() if before.get(name) != value}


def _origins(history: Sequence[Revision]) -> dict[str, Revision]:
    """The revision that gave each threshold its present value."""
    origins: dict[str, Revision] = {}
    before: Values = {}
    for revision in history:
        origins |= dict.fromkeys(differences(before, revision.thresholds), revision)
        before = revision.thresholds
    return origins


def _describe(name: str, origin: Revision) -> str:
    return (
        f"{name} = {origin.thresholds[name]}, set by {origin.author or origin.action} "
        f"at {local_text(origin.unix_s)} (revision {origin.revision})"
    )


def refuse_to_undo(
    history: Sequence[Revision], changes: Mapping[str, object], based_on: int, excused_author: str | None
) -> None:
    """Raise `Conflict` if the changes would overwrite a value that was set after revision `based_on`."""
    undone = [
        _describe(name, origin)
        for name, origin in _origins(history).items()
        if origin.revision > based_on
        and origin.author != excused_author
        and changes.get(name, origin.thresholds[name]) != origin.thresholds[name]
    ]
    if undone:
        raise Conflict(
            f"This push starts from revision {based_on} and would undo {'; and '.join(undone)}. "
            "Start again from `get`, or overwrite with `set --force`."
        )


def replacement_notices(history: Sequence[Revision], names: Iterable[str], user: str, now_unix_s: float) -> list[str]:
    """A line for each of the thresholds that somebody else pushed a moment ago."""
    origins = _origins(history)
    return [
        f"This replaces {_describe(name, origin)}."
        for name in names
        if (origin := origins.get(name))
        and origin.action in ("push", "rollback")
        and origin.author.partition(" (")[0] != user
        and now_unix_s - origin.unix_s < RECENT_S
    ]
