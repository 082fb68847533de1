"""Puts the supervisor process together. It owns the network and the disk, and imports neither NumPy nor IREE."""

import asyncio
import logging
import signal
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress

from aiohttp import web

from edge_bss.daemon.calibration.route import add_calibration_route
from edge_bss.daemon.config.address import ADDRESS_FILE, Address
from edge_bss.daemon.config.file import state_dir_of
from edge_bss.daemon.config.model import Config
from edge_bss.daemon.fifo import hold_open
from edge_bss.daemon.http.access import Tokens
from edge_bss.daemon.http.certificate import server_context
from edge_bss.daemon.http.listener import Listener
from edge_bss.daemon.http.metrics import add_metrics_route
from edge_bss.daemon.http.middleware import MAX_BODY_BYTES, guard
from edge_bss.daemon.http.routes import add_api_routes
from edge_bss.daemon.problems import Problems, log
from edge_bss.daemon.store.history import SAVE_EVERY_S
from edge_bss.daemon.store.state import StateFolder
from edge_bss.daemon.supervisor import systemd
from edge_bss.daemon.supervisor.board import Board

PROGRESS_S = 5  # The engine manager ticks several times a second, array or no array.


def supervise(config: Config, engine_command: Sequence[str]) -> None:
    """Run until SIGTERM or SIGINT."""
    logging.getLogger("aiohttp").setLevel(logging.CRITICAL)  # It quotes malformed requests, tokens and all.
    problems = Problems()
    state = StateFolder(state_dir_of(config), problems)
    with state.claimed():
        listener = Listener(Address.parse(config.listen))
        asyncio.run(_serve(Board(config, state, problems, engine_command), state, listener))


def _add_features(app: web.Application, board: Board) -> None:
    add_api_routes(app, board)
    add_metrics_route(app, board)
    add_calibration_route(app, board)
    if board.config.mqtt:
        from edge_bss.daemon.mqtt.publisher import add_publisher  # Only a board with a broker pays for paho.

        add_publisher(app, board, board.config.mqtt)


async def _serve(board: Board, state: StateFolder, listener: Listener) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    address = listener.address
    tls = None if address.ip.is_loopback else server_context(state, address)
    app = web.Application(middlewares=[guard(Tokens(state)), listener.middleware], client_max_size=MAX_BODY_BYTES)
    _add_features(app, board)
    runner = web.AppRunner(app, access_log=None, auto_decompress=False, handler_cancellation=True)
    await runner.setup()
    if state.read(ADDRESS_FILE, bytes) != (line := f"{address}\n".encode()):
        state.write_when_possible(ADDRESS_FILE, line)
    log.info("Listening on %s. The token is in %s.", address.url, state.path / "token")
    try:
        await _run_until(stop, board, state, listener, runner, tls)
    finally:
        systemd.notify("STOPPING=1")
        await board.history.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(runner.cleanup(), 0.7)


async def _run_until(
    stop: asyncio.Event,
    board: Board,
    state: StateFolder,
    listener: Listener,
    runner: web.AppRunner,
    tls: ssl.SSLContext | None,
) -> None:
    """A job that fails ends the daemon, for systemd to start again, rather than leave it half alive."""
    assert runner.server
    jobs = [
        board.engine.run(),
        listener.serve(runner.server, tls),
        _maintain(board, state, listener),
        _tell_systemd(board),
    ]
    if board.config.output and board.config.output.path not in (None, "-"):
        jobs.append(hold_open(str(board.config.output.path)))
    tasks = [asyncio.ensure_future(job) for job in (*jobs, stop.wait())]
    done, running = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    for task in running:
        task.cancel()
    await asyncio.wait(running)
    for task in done:
        task.result()


async def _maintain(board: Board, state: StateFolder, listener: Listener) -> None:
    while True:
        await asyncio.sleep(SAVE_EVERY_S)
        await board.history.save()
        await board.thresholds.retry_saving()
        await asyncio.to_thread(state.retry_writes)
        await board.history.restore_some()
        await board.history.summarise_some()
        listener.close_idle()


async def _tell_systemd(board: Board) -> None:
    """Ready once the API listens: a missing array is a state to report, which a restart would not cure."""
    systemd.notify("READY=1")
    interval_s = min(systemd.watchdog_interval_s() or PROGRESS_S, PROGRESS_S)
    while True:
        if time.monotonic() - board.engine.last_tick < PROGRESS_S:
            summary = " ".join((board.engine.capture.message or "Counting.").splitlines())
            systemd.notify(f"WATCHDOG=1\nSTATUS={summary}")
        await asyncio.sleep(interval_s)
