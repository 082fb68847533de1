"""What boards are doing now: one in full, or a line for each of several."""

from collections import deque
from collections.abc import Mapping, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from edge_bss.errors import EdgeBssError
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.meetings import MeetingStatus
from edge_bss.wire.records import HEALTHY, Echo
from edge_bss.wire.status import Status
from firmware_host.errors import BoardError
from firmware_host.times import duration_text, local_text
from firmware_host.views.records import count_text
from firmware_host.views.tables import plain, table

_BAR_CELLS = 20
_METER_FLOOR_DBFS = -90
_TRAIL_S = 60
_COUNT_STYLES = {"?": "yellow", "0": "dim", "1": "green", "2": "cyan", "3": "blue", "4": "magenta"}

Outcome = Status | EdgeBssError | None  # None until the first answer.


def _bar(share: float, figure: str, style: str) -> Text:
    filled = round(_BAR_CELLS * min(max(share, 0), 1))
    return Text.assemble(("█" * filled, style), ("·" * (_BAR_CELLS - filled), "dim"), f" {figure}")


def _health(health: str) -> Text:
    return plain(health, "green" if health == HEALTHY else "bold yellow")


def _count(status: Status) -> str:
    return "?" if status.count is None else count_text(status.record)


def _headline(board: str, status: Status) -> Text:
    count = _count(status)
    words = {"?": "count unknown", "0": "nobody talking", "1": "1 talker"}.get(count, f"{count} talkers")
    return Text("   ").join([plain(board, "bold"), plain(f" {words} ", "bold reverse"), _health(status.health)])


def _evidence(record: DaemonRecord, rule: str) -> Table:
    """That of the rule in force. The other's would seem to contradict the count."""
    if rule == "vote":
        heading, bars = (
            "votes of the bins",
            [(votes / (sum(record.votes) or 1), f"{votes:3}") for votes in record.votes],
        )
    else:
        heading, bars = "probability", [(probability, f"{probability:4.0%}") for probability in record.probabilities]
    styles = {record.count: "cyan"}
    return table(
        [">count", heading], [(count, _bar(*bar, styles.get(count, "bright_black"))) for count, bar in enumerate(bars)]
    )


def _channels(status: Status) -> Table:
    rows = [
        (
            f"{'mic' if channel.role == 'mic' else 'ref'} {channel.channel}",
            _bar(1 - channel.level_dbfs / _METER_FLOOR_DBFS, f"{channel.level_dbfs:4.0f}", "green"),
            _health(channel.health),
        )
        for channel in status.channels
    ]
    return table(["input", "level in dBFS", "health"], rows)


def _talkers_text(record: DaemonRecord | None) -> str:
    return ", ".join(
        ("" if talker.id is None else f"talker {talker.id} on ")
        + f"channel {talker.channel}"
        + ("" if talker.bearing_deg is None else f" at {talker.bearing_deg:.0f}°")
        for talker in (record.talkers if record else [])
    )


def _meeting_text(meeting: MeetingStatus | None) -> str:
    if meeting is None or meeting.in_progress is None:
        return "unknown"
    if not meeting.in_progress:
        return "none"
    noun = "person" if meeting.people == 1 else "people"
    return f"{meeting.people} {noun} so far, {duration_text(meeting.talk_s)} of talk"


def _people(meeting: MeetingStatus | None) -> str:
    return "?" if meeting is None or meeting.people is None else str(meeting.people)


def _echo_text(echo: Echo | None) -> str:
    if echo is None:
        return "not being cancelled"
    figures = (
        ("reduced by {:z.0f} dB", echo.reduction_db),
        ("delay {:.0f} ms", echo.delay_ms),
        ("drift {:+z.0f} ppm", echo.drift_ppm),
    )
    return ", ".join(form.format(figure) for form, figure in figures if figure is not None) or "none heard yet"


def _facts(**facts: str) -> Table:
    return table(["", ""], [(plain(label, "bold"), fact) for label, fact in facts.items()])


def _activity(status: Status) -> Table:
    shedding = ", skipping counts to keep up" if status.load.shedding else ""
    return _facts(
        meeting=_meeting_text(status.meeting),
        talking=_talkers_text(status.record) or "-",
        echo=_echo_text(status.record.echo if status.record else None),
        load=f"{status.load.total:.0%} of a core, {status.capture.dropped_blocks} blocks dropped{shedding}",
        rule=f"{status.rule}, revision {status.revision}",
    )


def _identity(status: Status) -> Table:
    device = status.capture.device
    return _facts(
        capture=f"{device.name}, {device.channels} channels at {device.rate_hz} Hz" if device else status.capture.state,
        daemon=f"{status.name}, {status.version}, separator {status.separator}, up {duration_text(status.uptime_s)}",
        clock=f"{local_text(status.unix_s)}, seq {status.last_seq}",
    )


def _live_parts(board: str, status: Status) -> list[RenderableType]:
    """What matters most comes first, since a small terminal cuts off the end."""
    parts: list[RenderableType] = [_headline(board, status)]
    parts += [plain(f"! {problem}", "yellow") for problem in status.problems]
    parts += ["", _activity(status)]
    if status.record and status.count is not None:
        parts += ["", _evidence(status.record, status.rule)]
    if status.channels:
        parts += ["", _channels(status)]
    return parts


def board_view(board: str, status: Status) -> Group:
    return Group(*_live_parts(board, status), "", _identity(status))


def _is_well(outcome: Outcome) -> bool:
    return isinstance(outcome, Status) and outcome.health == HEALTHY and not outcome.problems


def fleet_view(outcomes: Mapping[str, Outcome]) -> Group:
    rows: list[Sequence[object]] = []
    problems = []
    for board, outcome in outcomes.items():
        if isinstance(outcome, Status):
            facts = (outcome.rule, outcome.revision, f"{outcome.load.total:.0%}", duration_text(outcome.uptime_s))
            rows.append(
                (board, plain(_count(outcome), "bold"), _people(outcome.meeting), *facts, _health(outcome.health))
            )
            problems += [plain(f"! {board}: {problem}", "yellow") for problem in outcome.problems]
        else:
            state = plain(outcome.kind, "bold red") if isinstance(outcome, BoardError) else "connecting"
            rows.append((board, *"------", state))
    grid = table(
        ["board", ">count", ">people", "rule", ">revision", ">load", ">up", "health"], rows, wrapping=["health"]
    )
    return Group(grid, *problems)


class Dashboard:
    """The latest from each board, for `watch`. One thread updates it while another draws it."""

    def __init__(self, boards: Sequence[str], several: bool) -> None:
        self._outcomes: dict[str, Outcome] = dict.fromkeys(boards)
        self._several = several
        self._trail: deque[str] = deque(maxlen=_TRAIL_S)
        self._trail_seq = 0

    def update(self, board: str, outcome: Outcome) -> None:
        self._outcomes[board] = outcome
        if isinstance(outcome, Status) and outcome.last_seq != self._trail_seq:
            self._trail.append(_count(outcome)[0])
            self._trail_seq = outcome.last_seq
        elif isinstance(outcome, EdgeBssError):
            self._trail.clear()

    def __rich__(self) -> Group:
        board, outcome = next(iter(self._outcomes.items()))
        view: RenderableType
        if self._several:
            view = fleet_view(dict(sorted(self._outcomes.items(), key=lambda item: _is_well(item[1]))))
        elif isinstance(outcome, Status):
            trail = Text.assemble(*((count, _COUNT_STYLES.get(count, "")) for count in self._trail.copy()))
            headline, *rest = _live_parts(board, outcome)
            view = Group(headline, Text.assemble(("last minute  ", "bold"), trail), *rest)
        else:
            view = plain(f"{board}: {outcome} Still trying.", "bold red") if outcome else plain(f"{board}: connecting")
        return Group(view, "", plain("Ctrl-C quits.", "dim"))
