"""The engine's start and end. The supervisor holds all that is worth saving, so it ends by being killed."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading
from typing import TYPE_CHECKING, NoReturn

from edge_bss.audio.capture.cards import CaptureFault
from edge_bss.audio.capture.devices import SoundSystem, silence_libraries, wire_up
from edge_bss.daemon.config.file import channel_choice
from edge_bss.daemon.engine.link import Link
from edge_bss.daemon.messages import Fault, Loading
from edge_bss.errors import EdgeBssError

if TYPE_CHECKING:
    from edge_bss.daemon.engine.loop import KernelLoader

_PR_SET_PDEATHSIG = 1


def serve(load_kernels: "KernelLoader", real_time: bool = True) -> NoReturn:
    """Without `real_time`, a file is fed as fast as it can be processed, and nothing is shed."""
    if sys.platform == "linux":  # Even a hung engine must not outlive the supervisor. Elsewhere, `Link` has to do.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    silence_libraries()
    faulthandler.enable(sys.stderr)
    link = Link()
    threading.excepthook = lambda failure: _give_up(link, failure.exc_value)
    try:
        _run(link, load_kernels, real_time)
    except Exception as error:
        _give_up(link, error)


def _run(link: Link, load_kernels: "KernelLoader", real_time: bool) -> NoReturn:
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
