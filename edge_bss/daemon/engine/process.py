"""The process that owns the audio. It keeps no state worth saving, and ends by being killed."""

import ctypes
import faulthandler
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NoReturn

import msgspec

from edge_bss.audio.capture.cards import CaptureFault
from edge_bss.audio.capture.devices import SoundSystem, silence_libraries, wire_up
from edge_bss.daemon.config.file import channel_choice
from edge_bss.daemon.messages import Fault, Loading, Report, Start, framed, read_frame
from edge_bss.errors import EdgeBssError
from edge_bss.wire.pushes import Revision

if TYPE_CHECKING:
    from edge_bss.runtime.machine.kernel import KernelKey, Kernels

KernelLoader = Callable[[Iterable["KernelKey"], str | None], "Kernels"]

_PR_SET_PDEATHSIG = 1


class Link:
    """The engine's end of the socket to the supervisor."""

    def __init__(self) -> None:
        self._socket = socket.socket(fileno=0)
        self._incoming = self._socket.makefile("rb")
        self._sending = threading.Lock()
        self.start = msgspec.msgpack.decode(self._receive(), type=Start)
        self.revision = self.start.revision
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, report: Report) -> None:
        with self._sending:
            self._socket.sendall(framed(report))

    def _listen(self) -> None:
        while True:
            self.revision = msgspec.msgpack.decode(self._receive(), type=Revision)

    def _receive(self) -> bytes:
        return read_frame(self._incoming) or os._exit(0)


def serve(load_kernels: KernelLoader, real_time: bool = True) -> NoReturn:
    """Without `real_time`, a file is fed as fast as it can be processed, and nothing is shed."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # Even a hung engine must not outlive the supervisor.
    silence_libraries()
    faulthandler.enable(sys.stderr)
    link = Link()
    threading.excepthook = lambda failure: _give_up(link, failure.exc_value)
    try:
        _run(link, load_kernels, real_time)
    except Exception as error:
        _give_up(link, error)


def _run(link: Link, load_kernels: KernelLoader, real_time: bool) -> NoReturn:
    start = link.start
    capture, choice = start.capture, channel_choice(start.capture)
    system = SoundSystem() if not capture.input or (start.output and start.output.device) else None
    wiring = wire_up(system, capture.device, capture.reference_device, choice) if system and not capture.input else None
    link.send(Loading())

    # Looking for an absent array happens every few seconds, so NumPy and IREE wait until it has been found.
    from edge_bss.audio.capture.source import DeviceSource, FileSource, Source
    from edge_bss.daemon.engine.loop import AudioLoop

    block_s = (capture.block_ms or (32 if start.output else 128)) / 1000
    source: Source
    if system and wiring:
        source = DeviceSource(system, wiring, block_s)
    else:
        source = FileSource(str(capture.input), choice, block_s, real_time)
    AudioLoop(link, source, choice.array, load_kernels, real_time).run(system)


def _give_up(link: Link, error: BaseException | None) -> NoReturn:
    try:
        if isinstance(error, CaptureFault):
            link.send(Fault(error.state, str(error)))
        elif isinstance(error, EdgeBssError):
            link.send(Fault("failed", str(error), bad_setup=True))
        else:
            link.send(Fault("failed", f"The audio engine failed, and is being restarted: {error!r}"))
    finally:
        os._exit(1)  # PortAudio's own clean-up can hang.
