"""Publishes to an MQTT broker, and takes thresholds from it where the configuration allows.

paho's own thread connects, reconnects and writes. Its callbacks hand everything over to the event loop.
"""

import asyncio
import ssl
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import msgspec
from aiohttp import web
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edge_bss.daemon.config.mqtt import MqttConfig
from edge_bss.daemon.mqtt.discovery import Topics, discovery_messages
from edge_bss.daemon.supervisor.board import Board
from edge_bss.errors import EdgeBssError
from edge_bss.wire.counts import DaemonRecord
from edge_bss.wire.meetings import MeetingStatus
from edge_bss.wire.pushes import Push
from edge_bss.wire.refusals import ErrorBody, Refusal
from edge_bss.wire.thresholds import parse_assignments

KEEPALIVE_S = 20  # The broker sends the last will after one and a half of these.
MAX_RECONNECT_DELAY_S = 15
MAX_PUSH_BYTES = 4096
_WAITING_PUSHES = 16
_PROBLEM = "mqtt"


class _Publisher:
    """Everything goes at QoS 0, so that nothing piles up while the broker is away; a connection begins by resending."""

    def __init__(self, board: Board, config: MqttConfig) -> None:
        self._board, self._config = board, config
        self._topics = Topics(config, board.config.name)
        self._port = config.port or (8883 if config.tls else 1883)
        self._loop = asyncio.get_running_loop()
        self._pushes: asyncio.Queue[bytes] = asyncio.Queue(_WAITING_PUSHES)
        self._state: dict[str, Any] | None = None
        self._refused = False
        self._closed = threading.Event()
        # A lasting id makes the broker settle a dead connection, and its will, before the new one says `online`.
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"edge-bss-{self._topics.node}")
        client.will_set(self._topics.availability, "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, MAX_RECONNECT_DELAY_S)
        if config.username:
            client.username_pw_set(config.username, config.password)
        if config.tls:
            client.tls_set_context(tls_context(config))
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._on_loop(self._connected, reason)
        client.on_connect_fail = lambda *_: self._on_loop(self._not_connected, sys.exception())
        client.on_disconnect = lambda *_: self._on_loop(self._disconnected)
        client.on_message = lambda _client, _data, message: self._on_loop(self._received, message)

    async def run(self, app: web.Application) -> AsyncIterator[None]:
        self._board.subscribe(self._publish_record)
        self._board.thresholds.subscribe(lambda _: self._publish_thresholds())
        self._client.connect_async(self._config.host, self._port, KEEPALIVE_S)
        self._client.loop_start()
        pusher = asyncio.create_task(self._take_pushes())
        yield
        # The process ends without saying goodbye, so the broker sends the will: one path for a stop and for a crash.
        self._closed.set()
        pusher.cancel()

    def _on_loop(self, handler: Callable[..., None], *arguments: object) -> None:
        if not self._closed.is_set():
            self._loop.call_soon_threadsafe(handler, *arguments)

    def _report(self, cause: str) -> None:
        self._board.problems.report(_PROBLEM, f"The MQTT broker at {self._config.host}:{self._port} {cause}")

    def _not_connected(self, error: BaseException | None) -> None:
        if isinstance(error, ssl.SSLCertVerificationError):
            self._report(f"is not trusted ({error.verify_message}). Check mqtt.ca_file, mqtt.host and the clock.")
        else:
            self._report("cannot be reached. Counting goes on; check the broker, and mqtt.host, port and tls.")

    def _disconnected(self) -> None:
        if not self._refused:
            self._report("closed the connection. Check the broker and mqtt.tls, and that no other board has this name.")
        self._refused = False

    def _connected(self, reason: ReasonCode) -> None:
        self._refused = reason.is_failure
        if self._refused:
            self._report(f"refused this board ({reason}). Check mqtt.username and mqtt.password.")
            return
        self._board.problems.clear(_PROBLEM)
        if self._config.accept_thresholds:
            self._client.subscribe(self._topics.push, qos=1)
        if self._config.home_assistant:
            self._client.subscribe(self._topics.home_assistant_status)
        self._announce()

    def _announce(self) -> None:
        if self._config.home_assistant:
            descriptions = self._board.thresholds.view().descriptions
            for topic, payload in discovery_messages(self._config, self._board.config.name, descriptions).items():
                self._publish(topic, payload)
        self._state = None
        self._publish_state()
        self._publish_thresholds()
        self._client.publish(self._topics.availability, "online", retain=True)

    def _publish(self, topic: str, payload: object, retain: bool = True) -> None:
        if self._client.is_connected():
            self._client.publish(topic, None if payload is None else msgspec.json.encode(payload), retain=retain)

    def _publish_record(self, record: DaemonRecord, evidence: bytes) -> None:
        self._publish(self._topics.record, record, retain=False)
        self._loop.call_soon(self._publish_state)  # Once the status has caught up with this record.

    def _publish_state(self) -> None:
        status = self._board.status()
        meeting = status.meeting or MeetingStatus()
        state = {
            "count": status.count,
            "health": status.health,
            "problems": status.problems,
            "meeting": meeting.in_progress,
            "people": meeting.people,
            "total_talk_s": int(meeting.total_talk_s),
        }
        if state != self._state:
            self._state = state
            self._publish(self._topics.state, state)

    def _publish_thresholds(self) -> None:
        current = self._board.thresholds.current
        self._publish(self._topics.thresholds, {"revision": current.revision, "thresholds": current.thresholds})

    def _received(self, message: MQTTMessage) -> None:
        if message.retain:  # An old push would undo newer ones at every reconnection.
            return
        if message.topic == self._topics.home_assistant_status and message.payload == b"online":
            self._announce()
        elif message.topic == self._topics.push and self._config.accept_thresholds and message.payload:
            with suppress(asyncio.QueueFull):
                self._pushes.put_nowait(bytes(message.payload[: MAX_PUSH_BYTES + 1]))

    async def _take_pushes(self) -> None:
        while True:
            payload = await self._pushes.get()
            result: object
            try:
                result = await self._board.thresholds.push(Push(thresholds=_changes(payload), author="MQTT"))
            except EdgeBssError as error:
                result = ErrorBody(error.error if isinstance(error, Refusal) else "rejected", str(error))
            self._publish(self._topics.push_result, result, retain=False)


def _changes(payload: bytes) -> dict[str, Any]:
    if len(payload) > MAX_PUSH_BYTES:
        raise Refusal("too_large", f"a push may hold at most {MAX_PUSH_BYTES} bytes")
    if not payload.lstrip().startswith(b"{"):
        return parse_assignments(payload.decode(errors="replace").split())
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise Refusal("bad_request", f'{error}; send {{"noise_power": 0.02}} or noise_power=0.02') from None


def tls_context(config: MqttConfig) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=config.ca_file)
    except OSError as error:
        raise EdgeBssError(f"mqtt.ca_file: cannot use {config.ca_file} ({error.strerror}); give a PEM file") from None
    # From Python 3.13 the default refuses an authority without a key usage, which is what mosquitto-tls(7) makes.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def add_publisher(app: web.Application, board: Board, config: MqttConfig) -> None:
    app.cleanup_ctx.append(_Publisher(board, config).run)
