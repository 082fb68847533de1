"""The parts of a running daemon, as its routes and integrations see them. Use it on the event loop's thread."""

import math
import secrets
import time
from collections.abc import Sequence

from edge_bss import __version__
from edge_bss.daemon.config.model import Config
from edge_bss.daemon.problems import Problems
from edge_bss.daemon.store.history import History
from edge_bss.daemon.store.revisions import ThresholdStore
from edge_bss.daemon.store.state import STORAGE, StateFolder
from edge_bss.daemon.supervisor.engine_manager import EngineManager
from edge_bss.daemon.supervisor.meeting_watch import MeetingWatch
from edge_bss.daemon.supervisor.recorder import Recorder, Subscriber
from edge_bss.wire.meetings import meeting_gap_s
from edge_bss.wire.records import HEALTHY
from edge_bss.wire.status import ChannelStatus, Status, StorageStatus, reference_status

BOARD_ID_FILE = "board-id"
_MOST_UNSAVED = 60  # Records are saved every few seconds.


def _board_id(state: StateFolder) -> str:
    if not (board_id := state.read(BOARD_ID_FILE, lambda content: bytes.fromhex(content.decode()).hex())):
        board_id = secrets.token_hex(8)
        state.write_when_possible(BOARD_ID_FILE, f"{board_id}\n".encode())
    return board_id


class Board:
    def __init__(self, config: Config, state: StateFolder, problems: Problems, engine_command: Sequence[str]) -> None:
        self.config, self.state_dir, self.problems = config, state.path, problems
        self.history = History(state, config.history)
        last = self.history.last_stamp
        last_revision = last.revision if last else None
        self.thresholds = ThresholdStore(state, config.thresholds, config.processing.separator, last_revision)
        self._recorder = Recorder(self.history, self.thresholds)
        self.engine = EngineManager(engine_command, config, self.thresholds, self._recorder, problems)
        since_meeting_s = max(time.time() - last.unix_s, 0) if last and last.people else math.inf
        self._meeting = MeetingWatch(lambda: meeting_gap_s(self.thresholds.current.thresholds), since_meeting_s)
        self.subscribe(lambda record, _: self._meeting.add(record))
        self.board_id = _board_id(state)
        self._started = time.monotonic()

    def subscribe(self, callback: Subscriber) -> None:
        """It gets each record with its evidence (float32, or empty), and must not block."""
        self._recorder.subscribers.append(callback)

    @property
    def health(self) -> str:
        if self.engine.capture.state != "running":
            return self.engine.capture.state
        if not (self.engine.counting and self._recorder.latest):
            return HEALTHY
        return "overloaded" if self._recorder.overdue else self._recorder.latest.health

    def status(self) -> Status:
        record = self._recorder.latest
        problems = self.problems.messages()
        storage_ok, unsaved = not self.problems.messages(STORAGE), self.history.unsaved_records
        if storage_ok and unsaved > _MOST_UNSAVED:
            storage_ok = False
            problems.append("Records are waiting for a disk that does not answer. Check the card.")
        if self.health == "overloaded":
            problems.append("The CPU cannot keep up. Stop other programs, use fewer mics, or run `edge-bss bench`.")
        if self.engine.counting:
            problems += self.engine.remedies
        return Status(
            name=self.config.name,
            board_id=self.board_id,
            version=__version__,
            run_id=self.history.run_id,
            uptime_s=round(time.monotonic() - self._started, 3),
            unix_s=round(time.time(), 3),
            health=self.health,
            problems=problems,
            count=record.count if record and self.engine.counting and not self._recorder.overdue else None,
            last_seq=self.history.last_seq,
            revision=self.thresholds.current.revision,
            rule=str(self.thresholds.current.thresholds["rule"]),
            separator=self.config.processing.separator,
            record=record,
            channels=self._channels(record.mic_health if record else []),
            capture=self.engine.capture,
            load=self.engine.measured.load,
            storage=StorageStatus(storage_ok, self.history.used_bytes, unsaved),
            output=self.engine.output,
            meeting=self._meeting.status(),
        )

    def _channels(self, mic_health: list[str]) -> list[ChannelStatus]:
        opened, levels = self.engine.opened, self.engine.measured.levels_dbfs
        if not opened or not levels:
            return []
        mic_health = mic_health or ["unknown"] * len(opened.mics)
        mics = zip(opened.mics, levels, mic_health, strict=False)
        references = zip(opened.references, levels[len(opened.mics) :], strict=True)
        return [ChannelStatus(channel, "mic", level, health) for channel, level, health in mics] + [
            reference_status(channel, level) for channel, level in references
        ]
